// The graph on a bare cloud, with a thread for each point. Neighbouring threads have neighbouring
// points, so they walk the tree much alike.
#include "../reach.h"
#include "tree.cuh"

namespace geodesic {
namespace {

// The `Space` of reach.h, for the example of one slot.
template <class T>
struct TreeSpace {
  const Tree<T>& tree;
  const T *normals, *reaches;
  int dim, begin, end, top, highest;
  T scale;

  __device__ TreeSpace(const Tree<T>& tree, const T* normals, const T* reaches, int64_t slot)
      : tree(tree), normals(normals), reaches(reaches), dim(tree.cloud.dim) {
    const int64_t example = tree.cloud.example_of(slot);
    begin = int(tree.cloud.ptr[example]);
    end = int(tree.cloud.ptr[example + 1]);
    top = level_for(tree.rows);
    highest = level_for(end - begin);
    scale = scale_of<T>(tree.extents, example);
  }

  __device__ T coordinate(int slot, int axis) const {
    return tree.coordinates[int64_t(slot) * dim + axis];
  }
  __device__ T reach(int slot) const { return reaches[slot]; }
  __device__ bool is_repeat(int slot) const { return coordinate(slot, 0) != coordinate(slot, 0); }

  template <class Body>
  __device__ bool visit_slots(int center, int first, int last, const T& bound, Body& body) const {
    auto at = [&](int axis) { return coordinate(center, axis); };
    auto normal = [&](int slot) { return normals + tree.order[slot] * dim; };
    for (int slot = first; slot < last; ++slot) {
      const T squared = distance_to(tree, at, slot);
      if (!(squared <= bound) || (normals && opposed<T>(normal(center), normal(slot), dim)))
        continue;
      if (!body(slot, squared)) return false;
    }
    return true;
  }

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

// The squared distance to the k-th nearest other point, or `limit` if that is lower. It bisects on
// the bits of the distance, and so needs no memory for any k.
template <class T>
__device__ T kth_nearest(const TreeSpace<T>& space, int center, int k, T limit) {
  Int<T> too_near = -1, enough = bit_cast<Int<T>>(limit);
  while (enough - too_near > 1) {
    const Int<T> middle = too_near + (enough - too_near) / 2;
    const Ball<T> found = ball(space, center, bit_cast<T>(middle), k + 2);
    if (found.points == k + 1) return found.farthest;
    (found.points <= k ? too_near : enough) = middle;
  }
  return bit_cast<T>(enough);
}

constexpr int kShortlist = 16;

// `kth_nearest` in one walk, with the nearest in registers. The slots beside the point's own give
// the walk its first bound.
template <class T>
__device__ T kth_nearest_of_few(const TreeSpace<T>& space, int center, int k, T limit) {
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

}  // namespace

template <class T>
void Kernels<T>::find_reach(const Queue& queue, Tree<T> tree, const T* normal, int k,
                            double max_length, T* reach) {
  T* plain = reinterpret_cast<T*>(queue.scratch(tree.rows * sizeof(T)));
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const TreeSpace<T> space(tree, normal, nullptr, slot);
    if (space.is_repeat(int(slot))) return;
    const T limit = reach_limit(max_length, space.scale);
    plain[slot] = k < kShortlist ? kth_nearest_of_few(space, int(slot), k, limit)
                                 : kth_nearest(space, int(slot), k, limit);
  });
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const TreeSpace<T> space(tree, normal, plain, slot);
    if (space.is_repeat(int(slot))) return;
    reach[slot] = widened_reach(space, int(slot), k, reach_limit(max_length, space.scale));
  });
}

template <class T>
void Kernels<T>::list_edges(const Queue& queue, Tree<T> tree, const T* normal, const T* reach,
                            const int32_t* original, int64_t* counts, int64_t* edges) {
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const TreeSpace<T> space(tree, normal, reach, slot);
    const int64_t row = tree.order[slot];
    int64_t at = edges && slot > 0 ? counts[slot - 1] : 0;
    auto add = [&](int64_t from, int64_t to) {
      if (edges) edges[at] = from << 32 | to;
      ++at;
    };
    if (space.is_repeat(int(slot))) {
      add(row, original[row]);
      add(original[row], row);
    } else {
      space.visit(int(slot), reach[slot], [&](int other, T squared) {
        if (other != slot) add(row, tree.order[other]);
        if (squared > reach[other]) add(tree.order[other], row);  // It will not add this itself.
        return true;
      });
    }
    if (!edges) counts[slot] = at;
  });
}

template <class T>
void Kernels<T>::unpack_edges(const Queue& queue, Tree<T> tree, const int64_t* edges, int64_t count,
                              int64_t* rowptr, int32_t* col, T* length) {
  for_each(queue, std::max(count, tree.rows + 1), [=] __device__(int64_t i) {
    if (i <= tree.rows)
      rowptr[i] = partition_point(count, [&](int64_t edge) { return edges[edge] >> 32 < i; });
    if (i >= count) return;
    const Cloud<T>& cloud = tree.cloud;
    const T *a = cloud.point(edges[i] >> 32), *b = cloud.point(col[i] = int32_t(edges[i]));
    const T scale = scale_of<T>(tree.extents, cloud.example_of(edges[i] >> 32));
    auto step = [&](int axis) { return a[axis] * scale - b[axis] * scale; };
    length[i] = std::sqrt(sum_of_squares(cloud.dim, step)) * (1 / scale);
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
