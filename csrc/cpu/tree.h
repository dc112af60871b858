// A k-d tree for each example. It finds what is near a query, and it also puts queries into groups
// of nearby ones, one to a lane, which every search then handles at once.
#pragma once

#include "../common/parallel.h"
#include "../common/simd.h"

namespace geodesic {

template <class T>
struct Tree {
  static constexpr int lanes = kLanes<T>;

  // The groups from `first` to `last`, halved at each level. Nodes are numbered in preorder.
  struct Node {
    int index, first, last;
    int groups() const { return last - first; }
    int middle() const { return (first + last + 1) / 2; }
    Node left() const { return {index + 1, first, middle()}; }
    Node right() const { return {index + 2 * (middle() - first), middle(), last}; }
  };

  int size, dim;
  T scale;         // What the coordinates were multiplied by.
  int64_t stride;  // From one axis to the next.
  T* columns;      // Coordinates in tree order. NaN fills the last group, and fails any comparison.
  Int<T>* rows;    // Each slot's row within the example; -1 in the padding.
  T* boxes;        // For each node, the low corner and then the high one.
  int* axes;       // The axis that each inner node is cut along.

  int groups() const { return int(vectors_for<T>(size)); }
  Node root() const { return {0, 0, groups()}; }
  T* box(Node node) const { return boxes + int64_t(node.index) * 2 * dim; }
  int end_slot(Node node) const { return int(std::min<int64_t>(size, int64_t(node.last) * lanes)); }
  IntVec<T> group_rows(int group) const { return load(rows + int64_t(group) * lanes); }

  void load_group(int group, Vec<T>* query) const {
    for (int axis = 0; axis < dim; ++axis)
      query[axis] = load(columns + axis * stride + int64_t(group) * lanes);
  }

  // Squared, from each lane of `query`, which has a vector for each axis.
  GEODESIC_INLINE Vec<T> distances(const Vec<T>* query, int slot) const {
    return sum_of_squares(dim,
                          [&](int axis) { return query[axis] - columns[axis * stride + slot]; });
  }

  // `box_distance` in each lane.
  GEODESIC_INLINE Vec<T> box_distances(const Vec<T>* query, Node node) const {
    const T *low = box(node), *high = low + dim;
    return sum_of_squares(dim, [&](int axis) {
      return query[axis] - lesser(greater(query[axis], splat(low[axis])), splat(high[axis]));
    });
  }

  // Calls `leaf(begin, end)` with the slots of each leaf whose ancestors all pass `enter(node)`.
  // The side that the first lane of `query` is on comes first.
  template <class Enter, class Leaf>
  GEODESIC_INLINE void walk(const Vec<T>* query, Enter enter, Leaf leaf) const {
    Node stack[32];
    int depth = 0;
    for (Node node = root();;) {
      if (enter(node)) {
        if (node.groups() > 16 / lanes) {
          const int axis = axes[node.index];
          const bool right_first = query[axis][0] >= box(node.right())[axis];
          stack[depth] = node.right();
          stack[depth + 1] = node.left();
          node = stack[depth + !right_first];
          stack[depth] = stack[depth + right_first];
          ++depth;
          continue;
        }
        leaf(node.first * lanes, end_slot(node));
      }
      if (depth == 0) return;
      node = stack[--depth];
    }
  }
};

// For each example, the scale at which squared distances between the two clouds are safe.
template <class T>
std::vector<T> safe_scales(const Cloud<T>& a, const Cloud<T>& b, int threads);

// A run of groups of one example: the unit of parallel work.
struct Task {
  int64_t example;
  int first, last;
};

template <class T>
class TreeBatch {
 public:
  // Example b's tree holds the rows for which `keep` is set, or all if it is null.
  TreeBatch(const Cloud<T>& cloud, const std::vector<T>& scales, const uint8_t* keep, int threads);
  // At the cloud's own safe scale.
  TreeBatch(const Cloud<T>& cloud, const uint8_t* keep, int threads)
      : TreeBatch(cloud, safe_scales(cloud, cloud, threads), keep, threads) {}

  const Tree<T>& operator[](int64_t example) const { return trees_[example]; }

  // Where an example's slots start among all `slots()`. There are under two nodes for each group.
  int64_t first_slot(int64_t example) const { return trees_[example].rows - rows_.data(); }
  int64_t slots() const { return slots_; }

  std::vector<Task> tasks(int run = 64 / kLanes<T>) const {
    std::vector<Task> tasks;
    for (size_t example = 0; example < trees_.size(); ++example)
      for (int first = 0, groups = trees_[example].groups(); first < groups; first += run)
        tasks.push_back({int64_t(example), first, std::min(groups, first + run)});
    return tasks;
  }

 private:
  std::vector<Tree<T>> trees_;
  int64_t slots_ = 0;
  Buffer<T> columns_, boxes_;
  Buffer<Int<T>> rows_;
  Buffer<int> axes_;
};

// The rows of one example, counted from its first, in an order that keeps near points together.
template <class T>
std::vector<int32_t> spatial_order(const Cloud<T>& cloud, int64_t example) {
  const TreeBatch<T> trees({cloud.pos, cloud.ptr + example, 1, cloud.dim}, nullptr, 1);
  return {trees[0].rows, trees[0].rows + trees[0].size};
}

}  // namespace geodesic
