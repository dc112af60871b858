// The CPU's side of `widened_reach`: its view of a tree, and two quick tests that clear nearly
// every point of an evenly sampled cloud. They may suspect too many points, but never too few.
#pragma once

#include "../reach.h"
#include "gatherer.h"

namespace geodesic {

template <class T>
struct TreeSpace {
  const Tree<T>& tree;
  const T *normals, *reaches;
  int dim;

  T coordinate(int slot, int axis) const { return tree.columns[axis * tree.stride + slot]; }
  T reach(int slot) const { return reaches[slot]; }

  template <class Body>
  void visit(int center, const T& bound, Body body) const {
    descend(tree.root(), center, bound, body);
  }

 private:
  const T* normal(int slot) const { return normals + int64_t(tree.rows[slot]) * dim; }

  template <class Body>
  bool descend(typename Tree<T>::Node node, int center, const T& bound, Body& body) const {
    auto at = [&](int axis) { return coordinate(center, axis); };
    if (box_distance(at, tree.box(node), dim) > bound) return true;
    if (node.groups() > 1) {
      const bool right_first = center >= node.middle() * kLanes<T>;
      return descend(right_first ? node.right() : node.left(), center, bound, body) &&
             descend(right_first ? node.left() : node.right(), center, bound, body);
    }
    const int first = node.first * kLanes<T>;
    const Vec<T> squared = sum_of_squares(
        dim, [&](int axis) { return load(tree.columns + axis * tree.stride + first) - at(axis); });
    for (unsigned near = at_most(squared, splat(bound)); near; near &= near - 1) {
      const int lane = __builtin_ctz(near);
      if (squared[lane] > bound) continue;
      if (normals && opposed<T>(normal(center), normal(first + lane), dim)) continue;
      if (!body(first + lane, squared[lane])) return false;
    }
    return true;
  }
};

// For each group, the lanes that the quick tests below suspect.
struct Suspects {
  unsigned in_clump, on_line;
};

// One example's suspects, once `on_line` has confirmed those on lines and found their directions.
template <class T>
struct KnownLines {
  const Suspects* suspects;
  const Offset<T>* directions;

  bool may_be_in_clump(int slot) const {
    return suspects[slot / kLanes<T>].in_clump >> slot % kLanes<T> & 1;
  }

  bool on_line(const TreeSpace<T>& space, int slot, Offset<T>& along) const {
    // A point at the limit of its reach has not been tested.
    if (!(suspects[slot / kLanes<T>].on_line >> slot % kLanes<T> & 1))
      return geodesic::on_line(space, slot, along);
    along = directions[slot];
    return true;
  }
};

// After `gather_nearest` of k + 1 points. A clump's gap either lies among those, or beyond them,
// and then no more points than the largest clump has can be close by.
template <class T, class Distances>
unsigned may_be_in_clump(const Tree<T>& tree, int group, const Gatherer<T>& gatherer, int k,
                         Distances distances) {
  const Shortlist<T>& nearest = gatherer.shortlist();
  constexpr T gap = kClumpGap * kClumpGap;
  unsigned suspects = 0;
  for (int rank = 1; rank < k; ++rank) suspects |= below(nearest[rank] * gap, nearest[rank + 1]);
  // Slots close in the tree's order are mostly close in space.
  const Vec<T> bound = nearest[k] * gap;
  const IntVec<T> largest = splat<Int<T>>(kLargestClump);
  const int begin = std::max(0, std::min(group * kLanes<T> - 32, tree.size - 80));
  IntVec<T> close{};
  for (int slot = begin; slot < std::min(tree.size, begin + 256) && at_most(close, largest);)
    for (const int end = std::min(tree.size, slot + 40); slot < end; ++slot)
      close = distances(slot) <= bound ? close + 1 : close;
  // Nor is there a gap if the whole example is close.
  return suspects | (at_most(close, largest) & below(close, splat<Int<T>>(tree.size)));
}

// After `gather_nearest`, in three dimensions. All neighbours of a point on a line are within twice
// the line's width of the axis through any of its farthest; the test allows a little more.
template <class T>
unsigned may_be_on_line(const T* pos, T scale, Gatherer<T>& gatherer, Vec<T> reach) {
  using V = Vec<T>;
  const V* center = gatherer.query();
  auto step = [&](int row, int axis) {
    return pos[int64_t(row) * 3 + axis] * scale - center[axis];
  };
  gatherer.keep_within(reach);
  V along[3] = {};
  gatherer.for_each([&](int row, V squared) {
    for (int axis = 0; axis < 3; ++axis)
      along[axis] = squared == reach ? step(row, axis) : along[axis];
    return true;
  });
  const V inverse = 1 / square_root(reach), width = reach * T(4.4 * kLineWidth * kLineWidth);
  unsigned suspects = below(V{}, reach);
  gatherer.for_each([&](int row, V squared) {
    const V ahead =
        (step(row, 0) * along[0] + step(row, 1) * along[1] + step(row, 2) * along[2]) * inverse;
    suspects &= ~(at_most(squared, reach) & below(width, squared - ahead * ahead));
    return suspects != 0;
  });
  return suspects;
}

}  // namespace geodesic
