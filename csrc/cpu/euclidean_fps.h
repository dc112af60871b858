// The gaps of sample.cpp by straight distance, squared and at the tree's scale. A new sample skips
// each subtree whose box is no nearer to it than the subtree's widest gap, unless it lies in it.
#pragma once

#include "../common/hashes.h"
#include "max_tree.h"
#include "tree.h"

namespace geodesic {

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
    std::fill_n(farthest_.reserve(2 * tree.groups()), 2 * tree.groups(),
                Farthest<T>{kInfinity<T>, 0});
    int32_t* slot_of = slot_of_.reserve(tree.size);
    for (int slot = 0; slot < tree.size; ++slot) slot_of[tree.rows[slot]] = slot;
    sample_.reserve(tree.dim);
  }

  T gap(int point) const { return gaps_[slot_of_[point]]; }
  Farthest<T> start() const { return {kInfinity<T>, 0}; }

  Farthest<T> add(int sample) {
    const int slot = slot_of_[sample];
    for (int axis = 0; axis < tree_.dim; ++axis)
      sample_[axis] = tree_.columns[axis * tree_.stride + slot];
    gaps_[slot] = kSampleGap;
    group_ = slot / lanes;
    return lower(tree_.root());
  }

 private:
  Farthest<T> lower(Node node) {
    Farthest<T>& farthest = farthest_[node.index];
    auto at = [&](int axis) { return sample_[axis]; };
    const bool holds_sample = node.first <= group_ && group_ < node.last;
    if (!holds_sample && box_distance(at, tree_.box(node), tree_.dim) >= farthest.gap)
      return farthest;
    if (node.groups() > 16) {
      const Farthest<T> a = lower(node.left()), b = lower(node.right());
      return farthest = (a.gap > b.gap || (a.gap == b.gap && a.point < b.point)) ? a : b;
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
    return farthest = {top, int(least(point))};
  }

  Tree<T> tree_{};
  Buffer<T> gaps_;
  Buffer<Farthest<T>> farthest_;
  Buffer<int32_t> slot_of_;
  Buffer<T> sample_;
  int group_ = 0;
};

}  // namespace geodesic
