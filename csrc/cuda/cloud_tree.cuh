// What both builders of a bare cloud's graph share. Each has a thread for each point. Neighbouring
// threads have neighbouring points, so they walk the tree much alike.
#pragma once

#include "../cloud/normals.h"
#include "../cloud/tangent_rule.h"
#include "tree.cuh"

namespace geodesic {

// The distinct points in the example of one slot. With normals, those of other sheets are hidden.
template <class T>
struct CloudTree {
  const Tree<T>& tree;
  const Normals<T> normals;
  int64_t example;
  int dim, begin, end, top, highest;
  T scale;

  __device__ CloudTree(const Tree<T>& tree, Normals<T> normals, int64_t slot)
      : tree(tree), normals(normals), example(tree.cloud.example_of(slot)), dim(tree.cloud.dim) {
    begin = int(tree.cloud.ptr[example]);
    end = int(tree.cloud.ptr[example + 1]);
    top = level_for(tree.rows);
    highest = level_for(end - begin);
    scale = scale_of<T>(tree.bounds, example);
  }

  __device__ T coordinate(int slot, int axis) const {
    return tree.coordinates[int64_t(slot) * dim + axis];
  }
  __device__ bool is_repeat(int slot) const { return coordinate(slot, 0) != coordinate(slot, 0); }

  // Repeats come last in their example.
  __device__ int size() const {
    return int(partition_point(end - begin, [&](int64_t i) { return !is_repeat(begin + int(i)); }));
  }

  __device__ NormalPair<T> compare(const T* normal, int center, int slot) const {
    const T *own = normal + tree.order[center] * dim, *other = normal + tree.order[slot] * dim;
    return compare_normals<T>(
        dim, [&](int axis) { return own[axis]; }, [&](int axis) { return other[axis]; },
        [&](int axis) { return coordinate(slot, axis) - coordinate(center, axis); });
  }

  template <class Body>
  __device__ bool visit_slots(int center, int first, int last, const T& bound, Body& body) const {
    auto at = [&](int axis) { return coordinate(center, axis); };
    for (int slot = first; slot < last; ++slot) {
      const T squared = distance_to(tree, at, slot);
      if (!(squared <= bound)) continue;
      if (normals.normal && on_other_sheet(compare(normals.normal, center, slot),
                                           normals.roughness[center], normals.roughness[slot]))
        continue;
      if (!body(slot, squared)) return false;
    }
    return true;
  }

  // Calls `body(slot, squared)`, until it returns false, for each point with `squared <= bound`.
  // The body may lower the bound.
  // Needs no stack: after a box comes the largest one that starts where it ends.
  template <class Body>
  __device__ void visit(int center, const T& bound, Body body) const {
    auto at = [&](int axis) { return coordinate(center, axis); };
    int level = highest;
    for (int64_t slot = begin; slot < end;) {
      const int64_t index = slot >> span_bits(level), after = (index + 1) << span_bits(level);
      if (box_distance(at, box_of(tree, top, level, index), dim) <= bound) {
        if (level > 0) {
          --level;
          continue;
        }
        if (!visit_slots(center, int(slot), int(after < end ? after : end), bound, body)) return;
      }
      slot = after;
      while (level < highest && slot % (int64_t(1) << span_bits(level + 1)) == 0) ++level;
    }
  }
};

// The squared distance to the k-th nearest other point, or `limit` if that is lower, for k below
// `kShortlist`. The nearest stay in registers, and the slots beside the point's own give the walk
// its first bound.
template <int kShortlist, class T>
__device__ T kth_nearest_of_few(const CloudTree<T>& space, int center, int k, T limit) {
  T nearest[kShortlist], bound = limit;
  auto offer = [&](int, T squared) {
#pragma unroll
    for (int i = kShortlist - 1; i > 0; --i)
      nearest[i] = std::fmin(nearest[i], std::fmax(nearest[i - 1], squared));
    nearest[0] = std::fmin(nearest[0], squared);
    bound = std::fmin(bound, nearest[kShortlist - 1]);
    return true;
  };
  auto clear = [&] {
#pragma unroll
    for (int i = 0; i < kShortlist; ++i) nearest[i] = i < kShortlist - 1 - k ? -1 : kInfinity<T>;
  };
  clear();
  space.visit_slots(center, center - k > space.begin ? center - k : space.begin,
                    center + k < space.end ? center + k + 1 : space.end, bound, offer);
  clear();
  space.visit(center, bound, offer);
  return bound;
}

// The reach of tangent_rule.h.
template <class T>
__device__ T candidate_reach(const CloudTree<T>& space, int center) {
  const T next = kth_nearest_of_few<kCandidates + 2>(space, center, kCandidates + 1, T(INFINITY));
  T farthest = 0;
  if (next == kInfinity<T>)
    space.visit(center, next, [&](int, T squared) {
      farthest = larger(squared, farthest);
      return true;
    });
  return reach_from<T>(next, farthest);
}

// Counts or writes the edges that `list(add)` passes to `add(from, to, length)` for
// each distinct point, by slot. A repeated point has one edge, of length zero, to its original.
template <class T, class List>
__device__ void list_edges(const CloudTree<T>& space, int64_t slot, const EdgeList<T>& out,
                           List list) {
  const int64_t* const order = space.tree.order;
  int64_t at = out.edges && slot > 0 ? out.counts[slot - 1] : 0;
  auto add_rows = [&](int64_t from, int64_t to, T length) {
    if (out.edges) out.edges[at] = from << 32 | to, out.lengths[at] = length;
    ++at;
  };
  if (space.is_repeat(int(slot))) {
    add_rows(order[slot], out.original[order[slot]], 0);
    add_rows(out.original[order[slot]], order[slot], 0);
  } else {
    list([&](int64_t from, int64_t to, T length) { add_rows(order[from], order[to], length); });
  }
  if (!out.edges) out.counts[slot] = at;
}

}  // namespace geodesic
