// The graph of cloud/knn_rule.h, and the step before either builder.
#include "../cloud/knn_rule.h"
#include "cloud_tree.cuh"

namespace geodesic {
namespace {

// `kth_nearest_of_few` for any k. It bisects on the bits of the distance, and so needs no memory.
template <class T>
__device__ T kth_nearest(const CloudTree<T>& space, int center, int k, T limit) {
  Int<T> too_near = -1, enough = bit_cast<Int<T>>(limit);
  while (enough - too_near > 1) {
    const Int<T> middle = too_near + (enough - too_near) / 2;
    int64_t points = 0;
    T farthest = 0;
    space.visit(center, bit_cast<T>(middle), [&](int, T squared) {
      farthest = larger(squared, farthest);
      return ++points - 2 < k;
    });
    if (points - 1 == k) return farthest;
    (points <= k ? too_near : enough) = middle;
  }
  return bit_cast<T>(enough);
}

}  // namespace

template <class T>
void Kernels<T>::measure_roughness(const Queue& queue, Tree<T> tree, Normals<T> normals) {
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const CloudTree<T> space(tree, {}, slot);
    if (space.is_repeat(int(slot))) return;
    Roughness<T, T> roughness{candidate_reach(space, int(slot))};
    space.visit(int(slot), roughness.reach, [&](int other, T squared) {
      roughness.add(space.compare(normals.normal, int(slot), other), squared);
      return true;
    });
    normals.roughness[slot] = roughness.value();
  });
}

template <class T>
void Kernels<T>::find_reach(const Queue& queue, Tree<T> tree, Normals<T> normals, int k,
                            double max_length, T* reach) {
  const int count = k_or_default(k);
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const CloudTree<T> space(tree, normals, slot);
    if (space.is_repeat(int(slot))) return;
    const T limit = reach_limit(max_length, space.scale);
    reach[slot] = count < 16 ? kth_nearest_of_few<16>(space, int(slot), count, limit)
                             : kth_nearest(space, int(slot), count, limit);
  });
}

template <class T>
void Kernels<T>::list_knn_edges(const Queue& queue, Tree<T> tree, Normals<T> normals,
                                const T* reach, EdgeList<T> out) {
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const CloudTree<T> space(tree, normals, slot);
    list_edges(tree, slot, out, [&](auto add) {
      space.visit(int(slot), reach[slot], [&](int other, T squared) {
        const T length = std::sqrt(squared) * (1 / space.scale);
        if (other != slot) add(slot, other, length);
        if (squared > reach[other]) add(other, slot, length);  // It will not add this itself.
        return true;
      });
    });
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
