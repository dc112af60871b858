// Farthest point sampling and k-means++. Each metric keeps every point's gap, its distance from the
// samples so far, and lowers only the gaps that a new sample improves.
#include "../common/hashes.h"
#include "kernels.h"
#include "locate.h"
#include "renumbered.h"
#include "sweep.h"
#include "tree.h"

namespace geodesic {
namespace {

template <class T>
struct Widest {
  T gap;
  int point;
};

// The gaps under levels of maxima. Each vector holds the lane-wise maximum of a block of vectors
// below it, so only the top needs a horizontal step.
template <class T>
class Pyramid {
  using V = Vec<T>;
  static constexpr int kFan = 16, lanes = kLanes<T>;

 public:
  void reset(int size) {
    levels_ = 0;
    int64_t total = 0;
    for (int64_t count = vectors_for<T>(size);; count = (count + kFan - 1) / kFan) {
      start_[levels_++] = total;
      total += (count + kFan - 1) / kFan * kFan;
      if (count == 1) break;
    }
    std::fill_n(vectors_.reserve(total), total, splat<T>(-1));
    std::fill_n(is_stale_.reserve(total), total, false);
    stale_.reserve(total + 1);
    stale_count_ = 0;
    std::fill_n(gaps(), size, kInfinity<T>);
    for (int64_t point = 0; point < size; point += lanes) mark(int(point / (lanes * kFan)));
  }

  T gap(int point) const { return gaps()[point]; }

  GEODESIC_INLINE void lower(int point, T gap) {
    const T old = gaps()[point];
    gaps()[point] = std::min(old, gap);
    // Most points do not hold their lane's maximum, and reading a block is slow in a large cloud.
    const int block = unsigned(point) / (lanes * kFan);
    mark(block, levels_ < 4 || old >= vectors_[start_[1] + block][point % lanes]);
  }

  Widest<T> widest() {
    for (int level = 1; level < levels_; ++level) {
      const int count = std::exchange(stale_count_, 0);
      for (int i = 0; i < count; ++i) is_stale_[stale_[i]] = false;
      for (int i = 0; i < count; ++i) {
        const int block = stale_[i];
        const V* from = &vectors_[start_[level - 1] + int64_t(block) * kFan];
        V high[4] = {from[0], from[1], from[2], from[3]};
        for (int j = 4; j < kFan; ++j) high[j % 4] = greater(high[j % 4], from[j]);
        vectors_[start_[level] + block] =
            greater(greater(high[0], high[1]), greater(high[2], high[3]));
        if (level + 1 < levels_) mark(block / kFan);
      }
    }
    const T top = most(vectors_[start_[levels_ - 1]]);
    int64_t at = 0;
    for (int level = levels_ - 2; level >= 0; --level) {
      const V* block = &vectors_[start_[level] + at * kFan];
      unsigned holders = 0;
      for (int j = 0; j < kFan; ++j) holders |= unsigned(at_most(splat(top), block[j]) != 0) << j;
      at = at * kFan + __builtin_ctz(holders);
    }
    return {top, int(at * lanes + __builtin_ctz(at_most(splat(top), vectors_[at])))};
  }

 private:
  T* gaps() const { return reinterpret_cast<T*>(vectors_.data()); }
  GEODESIC_INLINE void mark(int block, bool stale = true) {
    stale_[stale_count_] = block;
    stale_count_ += stale & !is_stale_[block];
    is_stale_[block] |= stale;
  }

  Buffer<V> vectors_;
  Buffer<bool> is_stale_;
  Buffer<int32_t> stale_;
  int64_t start_[10];
  int levels_ = 0, stale_count_ = 0;
};

template <class T>
class GeodesicGaps {
 public:
  static constexpr bool kSquared = false;

  void reset(const Graph<T>& graph, int64_t example, int points, int samples,
             const int32_t* node_of, const typename Residents<T>::Example& homes) {
    const int nodes = graph.nodes.size(example);
    // A node is lowered about ln(samples) times, which must pay for a copy.
    graph_ = view_.of(graph, example, samples > 32);
    node_of_ = node_of;
    homes_ = &homes;
    std::fill_n(labels_.reserve(nodes), nodes, kInfinity<T>);
    std::fill_n(queued_.reserve(nodes), nodes, false);
    queue_.reserve(nodes + 1);
    pyramid_.reset(points);
    mark_strays(graph, example);
  }

  T gap(int point) const { return pyramid_.gap(point); }
  Widest<T> start() { return pyramid_.widest(); }

  // Label correction from one source, on top of the earlier labels. Each round first lists the
  // offers that improve a neighbour, reading only, and then takes them.
  __attribute__((noinline)) Widest<T> add(int sample) {
    const int64_t first_node = view_.first_node();
    const int64_t* const rowptr = graph_.rowptr + first_node;
    const int32_t* const col = graph_.col;
    const T* const length = graph_.length;
    T* const labels = labels_.data();
    bool* const queued = queued_.data();
    int32_t* const queue = queue_.data();
    const T at_sample = gap_at_sample(gap(sample));
    pyramid_.lower(sample, kSampleGap);
    T& label = labels[queue[0] = view_.number(node_of_[sample])];
    // A copy of an earlier sample changes nothing, and its node may have thousands more.
    for (int64_t count = std::exchange(label, T(0)) > 0; count > 0;) {
      const int64_t waiting =
          count > kWideFront ? hold_back(queue, count, [=](int node) { return labels[node]; }) : 0;
      interrupt_.add(count);
      int64_t offers = 0;
      for (int64_t i = waiting; i < count; ++i) {
        const int node = queue[i];
        const T from = labels[node];
        const int64_t begin = rowptr[node], end = rowptr[node + 1];
        queued[node] = false;
        homes_->for_each(view_.original(node),
                         [&](int point, T) { pyramid_.lower(point, at_sample + from); });
        const int64_t room = offers + end - begin + kLanes<T>;
        int32_t* const targets = targets_.reserve(room, offers);
        T* const values = values_.reserve(room, offers);
        if constexpr (kMasked<T>) {
          for (int64_t edge = begin; edge < end; edge += kLanes<T>) {
            const int left = int(end - edge);
            const Vec<int32_t> to = load_first(col + edge, left) - int32_t(first_node);
            const Vec<T> offer = from + load_first(length + edge, left);
            const unsigned better = below(offer, gather_first(labels, to, left));
            pack(targets + offers, to, better);
            offers = pack(values + offers, offer, better) - values;
          }
        } else {
          for (int64_t edge = begin; edge < end; ++edge) {
            const int32_t to = targets[offers] = int32_t(col[edge] - first_node);
            const T offer = values[offers] = from + length[edge];
            offers += offer < labels[to];
          }
        }
      }
      count = waiting;
      const int32_t* const targets = targets_.data();
      const T* const values = values_.data();
      for (int64_t i = 0; i < offers; ++i) {
        const int to = queue[count] = targets[i];
        labels[to] = std::min(values[i], labels[to]);
        count += !std::exchange(queued[to], true);
        prefetch_edges(graph_, first_node + to);
      }
    }
    return pyramid_.widest();
  }

 private:
  static constexpr int kWideFront = 96;

  // Of the nodes with no edge of positive length, clears those that zero-length edges lead to from
  // other nodes. The rest are stray.
  void mark_strays(const Graph<T>& graph, int64_t example) {
    const int64_t first = graph.nodes.ptr[example];
    const int nodes = graph.nodes.size(example);
    std::vector<uint8_t> is_stray;
    for (int node = 0; node < nodes; ++node)
      if (!has_positive_edge(graph, first + node)) is_stray.resize(nodes), is_stray[node] = true;
    if (is_stray.empty()) return;
    auto neighbors = [&](int node) {
      return std::pair(graph.col + graph.rowptr[first + node],
                       graph.col + graph.rowptr[first + node + 1]);
    };
    std::vector<int32_t> stack;
    auto clear = [&](int node) {
      if (std::exchange(is_stray[node], false)) stack.push_back(node);
    };
    for (int node = 0; node < nodes; ++node)
      if (const auto [begin, end] = neighbors(node);
          is_stray[node] && std::any_of(begin, end, [&](int to) { return !is_stray[to - first]; }))
        clear(node);
    while (!stack.empty()) {
      const auto [begin, end] = neighbors(stack.back());
      stack.pop_back();
      std::for_each(begin, end, [&](int to) { clear(int(to - first)); });
    }
    for (int node = 0; node < nodes; ++node)
      if (is_stray[node])
        homes_->for_each(node, [&](int point, T) { pyramid_.lower(point, kStrayGap); });
  }

  Graph<T> graph_{};
  const int32_t* node_of_ = nullptr;
  const typename Residents<T>::Example* homes_ = nullptr;
  Buffer<T> labels_, values_;
  Buffer<bool> queued_;
  Buffer<int32_t> queue_, targets_;
  Pyramid<T> pyramid_;
  Renumbered<T> view_;
  InterruptCounter interrupt_;
};

// Skips each subtree whose box is no nearer to the new sample than its widest gap, unless it holds
// the sample.
template <class T>
class EuclideanGaps {
  using V = Vec<T>;
  using Node = typename Tree<T>::Node;
  static constexpr int lanes = kLanes<T>;

 public:
  static constexpr bool kSquared = true;

  void reset(const Tree<T>& tree) {
    tree_ = tree;
    const int64_t padded = int64_t(tree.groups()) * lanes;
    std::fill_n(gaps_.reserve(padded), padded, T(-1));
    std::fill_n(gaps_.data(), tree.size, kInfinity<T>);
    std::fill_n(widest_.reserve(2 * tree.groups()), 2 * tree.groups(), Widest<T>{kInfinity<T>, 0});
    int32_t* slot_of = slot_of_.reserve(tree.size);
    for (int slot = 0; slot < tree.size; ++slot) slot_of[tree.rows[slot]] = slot;
    sample_.reserve(tree.dim);
  }

  T gap(int point) const { return gaps_[slot_of_[point]]; }
  Widest<T> start() const { return {kInfinity<T>, 0}; }

  Widest<T> add(int sample) {
    const int slot = slot_of_[sample];
    for (int axis = 0; axis < tree_.dim; ++axis)
      sample_[axis] = tree_.columns[axis * tree_.stride + slot];
    gaps_[slot] = kSampleGap;
    group_ = slot / lanes;
    return lower(tree_.root());
  }

 private:
  Widest<T> lower(Node node) {
    Widest<T>& widest = widest_[node.index];
    auto at = [&](int axis) { return sample_[axis]; };
    const bool holds_sample = node.first <= group_ && group_ < node.last;
    if (!holds_sample && box_distance(at, tree_.box(node), tree_.dim) >= widest.gap) return widest;
    if (node.groups() > 16) {
      const Widest<T> a = lower(node.left()), b = lower(node.right());
      return widest = (a.gap > b.gap || (a.gap == b.gap && a.point < b.point)) ? a : b;
    }
    const int64_t begin = int64_t(node.first) * lanes, end = int64_t(node.last) * lanes;
    T* gaps = gaps_.data();
    V high = splat<T>(-1);
    for (int64_t slot = begin; slot < end; slot += lanes) {
      const V squared = sum_of_squares(tree_.dim, [&](int axis) {
        return load(tree_.columns + axis * tree_.stride + slot) - sample_[axis];
      });
      const V gap = lesser(squared, load(gaps + slot));
      store(gaps + slot, gap);
      high = greater(gap, high);
    }
    const T top = most(high);
    IntVec<T> point = splat<Int<T>>(INT32_MAX);
    for (int64_t slot = begin; slot < end; slot += lanes)
      point = load(gaps + slot) == top ? lesser(load(tree_.rows + slot), point) : point;
    return widest = {top, int(least(point))};
  }

  Tree<T> tree_{};
  Buffer<T> gaps_;
  Buffer<Widest<T>> widest_;
  Buffer<int32_t> slot_of_;
  Buffer<T> sample_;
  int group_ = 0;
};

// Each sample depends on the one before, so threads take whole examples.
template <class Gaps, class T, class Reset>
void sample_examples(const Cloud<T>& points, const Sampling& sampling, int64_t* out, int threads,
                     Reset reset) {
  PerThread<Gaps> all_gaps(threads);
  parallel_for(points.examples, threads, [&](int64_t example, int thread) {
    const int size = points.size(example);
    const int count = int(sampling.out_ptr[example + 1] - sampling.out_ptr[example]);
    if (count == 0) return;
    Gaps& gaps = all_gaps[thread];
    reset(gaps, example, count);
    int64_t* chosen = out + sampling.out_ptr[example];
    InterruptCounter interrupt;
    for (int step = 0, point = -1; step < count; ++step) {
      interrupt.add(1 + size / 256);  // At worst a step passes over every point.
      const Widest<T> widest = step == 0 ? gaps.start() : gaps.add(point);
      point = widest.point;
      for (uint64_t i = 0; is_drawn(sampling, step); ++i, interrupt.add()) {
        const Attempt attempt(sampling, example, step, i, size);
        point = attempt.point;
        if (attempt.accepts(gaps.gap(point), widest.gap, Gaps::kSquared)) break;
      }
      chosen[step] = points.ptr[example] + point;
    }
  });
}

}  // namespace

template <class T>
void sample(const Graph<T>* graph, const Cloud<T>& points, const Sampling& sampling, int64_t* out,
            int threads) {
  if (!graph) {
    const Forest<T> forest(points, safe_scales(points, points, threads), nullptr, threads);
    return sample_examples<EuclideanGaps<T>>(
        points, sampling, out, threads,
        [&](EuclideanGaps<T>& gaps, int64_t example, int) { gaps.reset(forest[example]); });
  }
  const Places places = locate(graph->nodes, points, true, threads);
  const Residents<T> residents(*graph, points, places, threads);
  sample_examples<GeodesicGaps<T>>(
      points, sampling, out, threads, [&](GeodesicGaps<T>& gaps, int64_t example, int count) {
        gaps.reset(*graph, example, points.size(example), count,
                   places.node.data() + points.ptr[example], residents[example]);
      });
}

template void sample(const Graph<float>*, const Cloud<float>&, const Sampling&, int64_t*, int);
template void sample(const Graph<double>*, const Cloud<double>&, const Sampling&, int64_t*, int);

}  // namespace geodesic
