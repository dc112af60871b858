// The graph on a bare cloud, in two walks of its tree: one finds each point's reach, and one lists
// the pairs within the reach of either end. That is symmetric with no sorting or merging.
#include "../reach.h"
#include "coincident.h"
#include "gatherer.h"
#include "kernels.h"
#include "uneven.h"

namespace geodesic {
namespace {

template <class T>
class Builder {
  using V = Vec<T>;
  using Node = typename Tree<T>::Node;
  static constexpr int lanes = kLanes<T>;

 public:
  Builder(const Cloud<T>& cloud, const T* normal, int k, double max_length,
          const std::function<int64_t()>& most, int threads)
      : cloud_(cloud),
        normal_(normal),
        k_(k),
        max_length_(max_length),
        threads_(threads),
        original_(cloud.total()),
        distinct_(cloud.total()),
        forest_(cloud, safe_scales(cloud, cloud, threads), find_distinct(), threads),
        tasks_(forest_.tasks()),
        reach_(forest_.slots()),
        node_reach_(forest_.slots() / lanes * 2),
        suspects_(forest_.slots() / lanes),
        gatherers_(threads),
        rows_(cloud.total(), true, most, threads) {}

  void build(int64_t* rowptr, const Allocate<EdgeOutput<T>>& allocate) {
    for_each_group(
        [&](int64_t example, int group, int thread) { find_reach(example, group, thread); });
    if (any_suspect_) widen_reach();
    list_all_edges();
    write(rowptr, allocate);
  }

 private:
  const uint8_t* find_distinct() {
    PerThread<PositionTable<T>> tables(threads_);
    parallel_for(cloud_.examples, threads_, [&](int64_t example, int thread) {
      const int64_t first = cloud_.ptr[example];
      const int size = cloud_.size(example);
      PositionTable<T>& table = tables[thread];
      table.reset(cloud_.point(first), size, cloud_.dim);
      for (int row = 0; row < size; ++row) original_[first + row] = table.add(row);
      for (int row = 0; row < size; ++row) distinct_[first + row] = original_[first + row] == row;
    });
    return distinct_.data();
  }

  template <class Body>
  void for_each_group(Body body) {
    parallel_for(tasks_.size(), threads_, [&](int64_t task, int thread) {
      for (int group = tasks_[task].first; group < tasks_[task].last; ++group)
        body(tasks_[task].example, group, thread);
    });
  }

  T* reach(int64_t example) const { return reach_.data() + forest_.first_slot(example); }
  T* node_reach(int64_t example) const {
    return node_reach_.data() + forest_.first_slot(example) / lanes * 2;
  }

  // Calls `body(distances)` with the group's distance function: NaN for pairs that may not join.
  template <class Body>
  void with_distances(int64_t example, int group, Gatherer<T>& gatherer, Body body) const {
    const Tree<T> tree = forest_[example];
    const V* query = gatherer.start(tree, group);
    if (!normal_) return body([=](int slot) { return tree.distances(query, slot); });
    const T* normals = normal_ + cloud_.ptr[example] * tree.dim;
    const IntVec<T> row = tree.group_rows(group);
    std::vector<V> facing(tree.dim);
    for (int axis = 0; axis < tree.dim; ++axis)
      for (int lane = 0; lane < lanes && row[lane] >= 0; ++lane)
        facing[axis][lane] = normals[int64_t(row[lane]) * tree.dim + axis];
    body([&](int slot) {
      const T* other = normals + int64_t(tree.rows[slot]) * tree.dim;
      return opposed<T>(facing.data(), other, tree.dim) ? splat(T(NAN))
                                                        : tree.distances(query, slot);
    });
  }

  void find_reach(int64_t example, int group, int thread) {
    const Tree<T>& tree = forest_[example];
    const T limit = reach_limit(max_length_, tree.scale);
    V found = splat(limit);
    Suspects& suspects = suspects_[forest_.first_slot(example) / lanes + group] = {};
    if (k_ < tree.size - 1) {
      Gatherer<T>& gatherer = gatherers_[thread];
      with_distances(example, group, gatherer, [&](auto distances) {
        found = gatherer.gather_nearest(tree, k_ + 1, limit, distances);  // Each finds itself too.
        suspects.in_clump = may_be_in_clump(tree, group, gatherer, k_, distances);
      });
      if (looks_for_lines(tree.dim, k_))
        suspects.on_line =
            may_be_on_line(cloud_.point(cloud_.ptr[example]), tree.scale, gatherer, found);
      const unsigned may_widen =
          below(found, splat(limit)) & below(splat<Int<T>>(-1), tree.group_rows(group));
      suspects = {suspects.in_clump & may_widen, suspects.on_line & may_widen};
      if (suspects.in_clump | suspects.on_line) any_suspect_.store(true, std::memory_order_relaxed);
    }
    store(reach(example) + int64_t(group) * lanes, tree.group_rows(group) < 0 ? V{} : found);
  }

  TreeSpace<T> space_of(int64_t example) const {
    const T* normals = normal_ ? normal_ + cloud_.ptr[example] * cloud_.dim : nullptr;
    return {forest_[example], normals, reach(example), cloud_.dim};
  }

  void widen_reach() {
    Buffer<Offset<T>> directions(forest_.slots());
    for_each_group([&](int64_t example, int group, int) {
      const int64_t first = forest_.first_slot(example);
      unsigned& lines = suspects_[first / lanes + group].on_line;
      for (unsigned left = lines; left; left &= left - 1) {
        const int lane = __builtin_ctz(left), slot = group * lanes + lane;
        if (!on_line(space_of(example), slot, directions[first + slot])) lines ^= 1u << lane;
      }
    });
    Buffer<T> widened(forest_.slots());
    for_each_group([&](int64_t example, int group, int) {
      const int64_t first = forest_.first_slot(example);
      const KnownLines<T> known{&suspects_[first / lanes], &directions[first]};
      const T limit = reach_limit(max_length_, forest_[example].scale);
      store(&widened[first + group * lanes], load(reach(example) + group * lanes));
      const Suspects suspects = known.suspects[group];
      for (unsigned left = suspects.in_clump | suspects.on_line; left; left &= left - 1) {
        const int slot = group * lanes + __builtin_ctz(left);
        widened[first + slot] = widened_reach(space_of(example), slot, k_, limit, known);
      }
    });
    reach_ = std::move(widened);
  }

  T raise_node_reach(int64_t example, Node node) {
    return node_reach(example)[node.index] =
               node.groups() == 1 ? most(load(reach(example) + int64_t(node.first) * lanes))
                                  : std::max(raise_node_reach(example, node.left()),
                                             raise_node_reach(example, node.right()));
  }

  void list_all_edges() {
    parallel_for(cloud_.examples, threads_, [&](int64_t example, int) {
      if (forest_[example].size > 0) raise_node_reach(example, forest_[example].root());
    });
    for_each_group(
        [&](int64_t example, int group, int thread) { list_edges(example, group, thread); });
  }

  void list_edges(int64_t example, int group, int thread) {
    const Tree<T>& tree = forest_[example];
    const T *slot_reach = reach(example), *subtree_reach = node_reach(example);
    const V own = load(slot_reach + int64_t(group) * lanes);
    Gatherer<T>& gatherer = gatherers_[thread];
    with_distances(example, group, gatherer, [&](auto distances) {
      gatherer.gather(
          tree, distances,
          [=](Node node) { return greater(own, splat(subtree_reach[node.index])); },
          [=](int slot) { return greater(own, splat(slot_reach[slot])); });
    });
    const IntVec<T> row = tree.group_rows(group);
    const Search all{INFINITY, INT32_MAX, Select::first, Loop::drop, Dense::points};
    const T unscale = 1 / tree.scale;
    gatherer.candidates(cloud_.size(example))
        .write(all, kInfinity<T>, {cloud_.ptr[example], row, row, row}, rows_, thread,
               [=](V squared) { return square_root(squared) * unscale; });
  }

  // A repeated point has one edge, of length zero, to its first occurrence.
  void attach_repeats(int64_t example, int thread) {
    const int64_t first = cloud_.ptr[example];
    std::vector<std::pair<int32_t, int32_t>> repeats;
    for (int row = 0; row < cloud_.size(example); ++row) {
      if (distinct_[first + row]) continue;
      repeats.emplace_back(original_[first + row], row);
      const auto& edges = rows_.make(first + row, 1, thread);
      edges.index[0] = original_[first + row];
      edges.distance[0] = 0;
    }
    std::sort(repeats.begin(), repeats.end());
    for (auto repeat = repeats.begin(); repeat != repeats.end();) {
      const int original = repeat->first;
      const auto end = std::lower_bound(repeat, repeats.end(), std::pair(original + 1, 0));
      const auto old = rows_[first + original];
      const auto& edges = rows_.make(first + original, old.size + int(end - repeat), thread);
      for (int to = 0, from = 0; to < edges.size; ++to) {
        const bool is_old = repeat == end || (from < old.size && old.index[from] < repeat->second);
        edges.distance[to] = is_old ? old.distance[from] : 0;
        edges.index[to] = is_old ? old.index[from++] : repeat++->second;
      }
    }
  }

  void write(int64_t* rowptr, const Allocate<EdgeOutput<T>>& allocate) {
    parallel_for(cloud_.examples, threads_, [&](int64_t example, int thread) {
      if (forest_[example].size < cloud_.size(example)) attach_repeats(example, thread);
    });
    rows_.scan(rowptr);
    const EdgeOutput<T> out = allocate.make(rowptr[cloud_.total()]);
    rows_.for_each(cloud_, threads_, [&](int64_t node, int64_t example) {
      const auto row = rows_[node];
      const int64_t at = rowptr[node], first = cloud_.ptr[example];
      if constexpr (kMasked<T>) {
        for (int i = 0; i < row.size; i += lanes) {
          store_first(out.col + at + i, load(row.index + i) + int32_t(first), row.size - i);
          store_first(out.length + at + i, load(row.distance + i), row.size - i);
        }
      } else {
        for (int i = 0; i < row.size; ++i) out.col[at + i] = int32_t(first + row.index[i]);
        std::copy_n(row.distance, row.size, out.length + at);
      }
    });
  }

  const Cloud<T> cloud_;
  const T* const normal_;
  const int k_;
  const double max_length_;
  const int threads_;
  Buffer<int32_t> original_;  // The first row at each row's position.
  Buffer<uint8_t> distinct_;
  const Forest<T> forest_;
  const std::vector<Task> tasks_;
  Buffer<T> reach_, node_reach_;  // Squared and scaled: by slot, and the largest below each node.
  Buffer<Suspects> suspects_;
  std::atomic<bool> any_suspect_{false};
  PerThread<Gatherer<T>> gatherers_;
  Rows<T> rows_;
};

}  // namespace

template <class T>
void neighbor_graph(const Cloud<T>& cloud, const T* normal, int k, double max_length,
                    int64_t* rowptr, const Allocate<EdgeOutput<T>>& allocate, int threads) {
  Builder<T>(cloud, normal, k, max_length, allocate.most, threads).build(rowptr, allocate);
}

template void neighbor_graph(const Cloud<float>&, const float*, int, double, int64_t*,
                             const Allocate<EdgeOutput<float>>&, int);
template void neighbor_graph(const Cloud<double>&, const double*, int, double, int64_t*,
                             const Allocate<EdgeOutput<double>>&, int);

}  // namespace geodesic
