#include "tree.h"

namespace geodesic {
namespace {

template <class T>
class Splitter {
  using Node = typename Tree<T>::Node;
  static constexpr int lanes = kLanes<T>;

 public:
  // Sets the node's box and, unless it is one group, halves its points along the longest side.
  void split(const Tree<T>& tree, Node node) {
    const int64_t begin = int64_t(node.first) * lanes;
    const int groups = node.groups();
    T *low = tree.box(node), *high = low + tree.dim;
    int longest = 0;
    for (int axis = 0; axis < tree.dim; ++axis) {
      const T* column = tree.columns + axis * tree.stride + begin;
      Vec<T> lows = splat(kInfinity<T>), highs = -lows;
      for (int64_t group = 0; group < groups; ++group) {
        lows = lesser(load(column + group * lanes), lows);
        highs = greater(load(column + group * lanes), highs);
      }
      low[axis] = least(lows);
      high[axis] = most(highs);
      longest = high[axis] - low[axis] > high[longest] - low[longest] ? axis : longest;
    }
    if (groups == 1) return;
    tree.axes[node.index] = longest;
    mark_lowest(tree.columns + longest * tree.stride + begin, groups,
                (node.middle() - node.first) * lanes, low[longest], high[longest]);
    for (int axis = 0; axis < tree.dim; ++axis)
      partition(tree.columns + axis * tree.stride + begin, groups);
    partition(tree.rows + begin, groups);
  }

  void split_down(const Tree<T>& tree, Node node) {
    split(tree, node);
    if (node.groups() == 1) return;
    split_down(tree, node.left());
    split_down(tree, node.right());
  }

 private:
  // Marks exactly `wanted` of the lowest keys. Counting passes narrow in on the cut without moving
  // anything or branching on data. Keys that a few passes cannot tell apart are shared out as they
  // come, since the boxes are taken from the points and any cut is correct.
  void mark_lowest(const T* keys, int groups, int wanted, T low, T high) {
    auto count_below = [&](T cut) {
      int count = 0;
      for (int64_t group = 0; group < groups; ++group)
        count += count_bits(below(load(keys + group * lanes), splat(cut)));
      return count;
    };
    // Invariant: `under` keys are below `low`, and at least `wanted` are at most `high`.
    int under = 0;
    for (int pass = 0; pass < 64 && under < wanted; ++pass) {
      const T cut = (low + high) / 2;
      if (!(low < cut && cut < high)) break;
      const int count = count_below(cut);
      const bool fits = count <= wanted;
      under = fits ? count : under;
      low = fits ? cut : low;
      high = fits ? high : cut;
    }
    unsigned* marks = marks_.reserve(groups);
    int spare = wanted - under;
    for (int64_t group = 0; group < groups; ++group) {
      const Vec<T> key = load(keys + group * lanes);
      unsigned mark = below(key, splat(low));
      if (spare > 0)
        for (unsigned tied = at_most(key, splat(high)) & ~mark; tied && spare > 0; --spare) {
          mark |= tied & -tied;
          tied &= tied - 1;
        }
      marks[group] = mark;
    }
  }

  // Stable, so the padding stays at the end.
  template <class Item>
  void partition(Item* items, int groups) {
    Item* const spill = reinterpret_cast<Item*>(spill_.reserve(groups + 1));
    Item *left = items, *right = spill;
    for (int64_t group = 0; group < groups; ++group) {
      const Vec<Item> vector = load(items + group * lanes);
      const unsigned mark = marks_[group];
      left = pack(left, vector, mark);
      right = pack(right, vector, mark ^ ((1u << lanes) - 1));
    }
    for (const Item* from = spill; from < right; from += lanes, left += lanes)
      store(left, load(from));
  }

  Buffer<unsigned> marks_;
  Buffer<Vec<T>> spill_;
};

template <class T>
void fill(Tree<T>& tree, const T* pos, int rows, const uint8_t* keep) {
  int size = 0;
  for (int row = 0; row < rows; ++row) {
    tree.rows[size] = row;
    size += !keep || keep[row];
  }
  tree.size = size;
  const int64_t padded = int64_t(tree.groups()) * kLanes<T>, dim = tree.dim;
  const T scale = tree.scale;
  for (int axis = 0; axis < dim; ++axis) {
    T* column = tree.columns + axis * tree.stride;
    for (int slot = 0; slot < size; ++slot)
      column[slot] = pos[tree.rows[slot] * dim + axis] * scale;
    std::fill(column + size, column + padded, T(NAN));
  }
  std::fill(tree.rows + size, tree.rows + padded, -1);
}

}  // namespace

template <class T>
std::vector<T> safe_scales(const Cloud<T>& a, const Cloud<T>& b, int threads) {
  std::vector<T> scales(a.examples);
  parallel_for(a.examples, threads, [&](int64_t example, int) {
    Int<T> largest = 0;  // Compared as bits, which the compiler may vectorise.
    for (const Cloud<T>* cloud : {&a, &b}) {
      const T* end = cloud->point(cloud->ptr[example + 1]);
      for (const T* value = cloud->point(cloud->ptr[example]); value < end; ++value)
        largest = std::max(largest, bit_cast<Int<T>>(std::fabs(*value)));
      if (&a == &b) break;
    }
    scales[example] = safe_scale(bit_cast<T>(largest));
  });
  return scales;
}

template <class T>
TreeBatch<T>::TreeBatch(const Cloud<T>& cloud, const std::vector<T>& scales, const uint8_t* keep,
                        int threads)
    : trees_(cloud.examples) {
  constexpr int lanes = kLanes<T>;
  const int dim = cloud.dim;
  for (int64_t example = 0; example < cloud.examples; ++example)
    slots_ += vectors_for<T>(cloud.size(example)) * lanes;
  columns_.reserve(slots_ * dim);
  rows_.reserve(slots_);
  boxes_.reserve(slots_ / lanes * 4 * dim);
  axes_.reserve(slots_ / lanes * 2);
  for (int64_t example = 0, slot = 0; example < cloud.examples; ++example) {
    const int64_t stride = vectors_for<T>(cloud.size(example)) * lanes, node = slot / lanes * 2;
    trees_[example] = {0,
                       dim,
                       scales[example],
                       stride,
                       columns_.data() + slot * dim,
                       rows_.data() + slot,
                       boxes_.data() + node * 2 * dim,
                       axes_.data() + node};
    slot += stride;
  }

  // A large node is split once and its halves wait for the next round, so that threads share it.
  using Node = typename Tree<T>::Node;
  auto is_large = [](Node node) { return node.groups() > 4096 / lanes; };
  PerThread<Splitter<T>> splitters(threads);
  parallel_for(cloud.examples, threads, [&](int64_t example, int thread) {
    Tree<T>& tree = trees_[example];
    const int64_t first = cloud.ptr[example];
    fill(tree, cloud.point(first), cloud.size(example), keep ? keep + first : nullptr);
    if (tree.size > 0 && !is_large(tree.root())) splitters[thread].split_down(tree, tree.root());
  });
  std::vector<std::pair<const Tree<T>*, Node>> round, next;
  for (const Tree<T>& tree : trees_)
    if (is_large(tree.root())) round.emplace_back(&tree, tree.root());
  for (; !round.empty(); round.swap(next)) {
    parallel_for(round.size(), threads, [&](int64_t job, int thread) {
      const auto [tree, node] = round[job];
      is_large(node) ? splitters[thread].split(*tree, node)
                     : splitters[thread].split_down(*tree, node);
    });
    next.clear();
    for (const auto& [tree, node] : round)
      if (is_large(node)) next.insert(next.end(), {{tree, node.left()}, {tree, node.right()}});
  }
}

template std::vector<float> safe_scales(const Cloud<float>&, const Cloud<float>&, int);
template std::vector<double> safe_scales(const Cloud<double>&, const Cloud<double>&, int);
template class TreeBatch<float>;
template class TreeBatch<double>;

}  // namespace geodesic
