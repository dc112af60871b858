// What both builders of a bare cloud's graph share. Each has a thread for each point. Neighbouring
// threads have neighbouring points, so they walk the tree much alike.
#pragma once

#include "../cloud/normals.h"
#include "../cloud/tangent_rule.h"
#include "tree.cuh"

namespace geodesic {

// The distinct points in the example of one slot. With normals, those of other sheets are hidden.
// `kDim` is 3, or 0 for any number of axes.
template <class T, int kDim = 0>
struct CloudTree {
  const Tree<T>& tree;
  const Normals<T> normals;
  int64_t example;
  int begin, end, top;
  T scale;

  __device__ CloudTree(const Tree<T>& tree, Normals<T> normals, int64_t slot)
      : tree(tree), normals(normals), example(tree.cloud.example_of(slot)) {
    begin = int(tree.cloud.ptr[example]);
    end = int(tree.cloud.ptr[example + 1]);
    top = level_for(tree.rows);
    scale = scale_of<T>(tree.bounds, example);
  }

  __device__ int dim() const { return kDim ? kDim : tree.cloud.dim; }
  __device__ T coordinate(int slot, int axis) const {
    return tree.coordinates[int64_t(slot) * dim() + axis];
  }
  __device__ bool is_repeat(int slot) const { return coordinate(slot, 0) != coordinate(slot, 0); }

  // Repeats come last in their example.
  __device__ int size() const {
    return int(partition_point(end - begin, [&](int64_t i) { return !is_repeat(begin + int(i)); }));
  }

  __device__ NormalPair<T> compare(const T* normal, int center, int slot) const {
    const T *own = normal + tree.order[center] * dim(), *other = normal + tree.order[slot] * dim();
    return compare_normals<T>(
        dim(), [&](int axis) { return own[axis]; }, [&](int axis) { return other[axis]; },
        [&](int axis) { return coordinate(slot, axis) - coordinate(center, axis); });
  }

  // Calls `body(slot, squared)`, until it returns false, for each point with `squared <= bound`.
  // The body may lower the bound, so the walk goes outward from the centre's own leaf: step s is at
  // leaf `own ^ s`. It needs no stack, since after a box comes the largest that starts at that
  // step.
  template <class Body>
  __device__ void visit(int center, const T& bound, Body body) const {
    T held[3];
    for (int axis = 0; axis < kDim; ++axis) held[axis] = coordinate(center, axis);
    auto at = [&](int axis) { return kDim ? held[axis] : coordinate(center, axis); };
    const uint32_t own = center >> 3, first = begin >> 3, last = (end - 1) >> 3;
    const uint32_t steps = 1u << ((33 - __clz(first ^ last)) & ~1);
    for (uint32_t step = 0, bits = 0; step < steps;) {
      const uint32_t index = (own ^ step) >> bits;
      if (index >= first >> bits && index <= last >> bits &&
          box_distance(at, box_of(tree, top, bits / 2, index, dim()), dim()) <= bound) {
        if (bits > 0) {
          bits -= 2;
          continue;
        }
        const int from = index == first ? begin : index * 8,
                  to = index == last ? end : index * 8 + 8;
        const T* point = tree.coordinates + int64_t(from) * dim();
#pragma unroll 1
        for (int slot = from; slot < to; ++slot, point += dim()) {
          const T squared = sum_of_squares(dim(), [&](int axis) { return at(axis) - point[axis]; });
          if (squared <= bound && !is_hidden(center, slot) && !body(slot, squared)) return;
        }
      }
      step += 1u << bits;
      bits = (__ffs(step) - 1) & ~1;
    }
  }

 private:
  __device__ bool is_hidden(int center, int slot) const {
    return normals.normal && on_other_sheet(compare(normals.normal, center, slot),
                                            normals.roughness[center], normals.roughness[slot]);
  }
};

// The squared distance to the k-th nearest other point, or `limit` if that is lower, for k below
// `kShortlist`. The nearest stay in registers.
template <int kShortlist, class T, int kDim>
__device__ T kth_nearest_of_few(const CloudTree<T, kDim>& space, int center, int k, T limit) {
  T nearest[kShortlist], bound = limit;
#pragma unroll
  for (int i = 0; i < kShortlist; ++i) nearest[i] = i < kShortlist - 1 - k ? -1 : kInfinity<T>;
  space.visit(center, bound, [&](int, T squared) {
#pragma unroll
    for (int i = kShortlist - 1; i > 0; --i)
      nearest[i] = std::fmin(nearest[i], std::fmax(nearest[i - 1], squared));
    nearest[0] = std::fmin(nearest[0], squared);
    bound = std::fmin(bound, nearest[kShortlist - 1]);
    return true;
  });
  return bound;
}

// The reach of tangent_rule.h.
template <class T, int kDim>
__device__ T candidate_reach(const CloudTree<T, kDim>& space, int center) {
  const T next = kth_nearest_of_few<kCandidates + 2>(space, center, kCandidates + 1, T(INFINITY));
  T farthest = 0;
  if (next == kInfinity<T>)
    space.visit(center, next, [&](int, T squared) {
      farthest = larger(squared, farthest);
      return true;
    });
  return reach_from<T>(next, farthest);
}

// Counts or writes the edges that `list(add)` passes to `add(from, to, length)` for each distinct
// point, by slot. A repeated point has one edge, of length zero, to its original.
template <class T, class List>
__device__ void list_edges(const Tree<T>& tree, int64_t slot, const EdgeList<T>& out, List list) {
  int64_t added = 0;
  auto add_rows = [&](int64_t from, int64_t to, T length) {
    ++added;
    if (!out.rowptr) return void(add_to(out.degrees + from + 1, 1));
    const int64_t edge = out.rowptr[from] + add_to(out.degrees + from + 1, -1) - 1;
    out.col[edge] = int32_t(to), out.length[edge] = length;
  };
  const int64_t row = tree.order[slot];
  if (out.original[row] != row) {
    add_rows(row, out.original[row], 0);
    add_rows(out.original[row], row, 0);
  } else {
    list([&](int64_t from, int64_t to, T length) {
      add_rows(tree.order[from], tree.order[to], length);
    });
  }
  if (!out.rowptr) add_to(&out.status->edges, added);
}

}  // namespace geodesic
