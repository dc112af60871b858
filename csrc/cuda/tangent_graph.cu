// The graph of cloud/tangent_rule.h.
#include "../cloud/widen.h"
#include "cloud_tree.cuh"

namespace geodesic {
namespace {

static_assert(kMostChosen == kCandidates + kSectors);

// One point, as the `Space` of widen.h, with its list in `Chosen`.
template <class T>
struct PointSpace {
  const CloudTree<T, 3> cloud;
  const int center, size;
  const Traits<T>* const all_traits;
  int32_t* const list;

  __device__ PointSpace(const Tree<T>& tree, Normals<T> normals, int64_t slot,
                        const Traits<T>* traits, int32_t* lists)
      : cloud(tree, normals, slot),
        center(int(slot)),
        size(cloud.size()),
        all_traits(traits),
        list(lists + slot) {}

  __device__ bool is_repeat() const { return cloud.is_repeat(center); }
  __device__ int32_t& listed(int j) const { return list[j * cloud.tree.rows]; }

  __device__ Vector3<T> offset(int slot) const {
    auto step = [&](int axis) {
      return cloud.coordinate(slot, axis) - cloud.coordinate(center, axis);
    };
    return {step(0), step(1), step(2)};
  }

  __device__ Fit<T> fit(T reach) const {
    return fit_patch<T>(reach, [&](int j) { return offset(listed(j)); });
  }

  template <class Body>
  __device__ void visit(const T& bound, Body body) const {
    cloud.visit(center, bound, [&](int slot, T squared) {
      body(slot, offset(slot), squared);
      return true;
    });
  }
  __device__ bool any(bool holds) const { return holds; }
  __device__ const Traits<T>& traits(int slot) const { return all_traits[slot]; }
};

}  // namespace

template <class T>
void Kernels<T>::choose_tangent_edges(const Queue& queue, Tree<T> tree, Normals<T> normals,
                                      double max_length, Chosen<T> chosen) {
  Patch<T>* const patches = scratch_for<Patch<T>>(queue, tree.rows);
  Traits<T>* const traits = scratch_for<Traits<T>>(queue, tree.rows);
  ReachSum<T>* const reach_sums = scratch_for<ReachSum<T>>(queue, tree.cloud.examples);

  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const PointSpace<T> point(tree, normals, slot, traits, chosen.slots);
    if (point.is_repeat()) return;
    if (slot == point.cloud.begin) reach_sums[point.cloud.example] = {};
    const T reach = candidate_reach(point.cloud, point.center);
    int count = 0;
    point.cloud.visit(point.center, reach, [&](int other, T squared) {
      if (squared > 0 && squared < reach) point.listed(count++) = other;
      return true;
    });
    while (count < kMostChosen) point.listed(count++) = point.center;
    const Fit<T> fit = point.fit(reach);
    patches[slot] = {fit.height, reach};
    traits[slot] = traits_of<T>(fit, find_isolation<T>(point, reach, T(0)));
  });

  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const PointSpace<T> point(tree, normals, slot, traits, chosen.slots);
    if (point.is_repeat()) return;
    Patch<T>& patch = patches[slot];
    const Consensus<T> consensus =
        consult<T>(traits[slot], [&](int j) { return traits[point.listed(j)]; });
    patch.height = patch.height * consensus.height_factor;
    Widened<T, int> found{};
    if (consensus.widens)
      widen<T>(point, patch.reach, point.fit(patch.reach), traits[slot].clump, found);
    ReachSum<T> own{};
    own.add(larger(found.reach, patch.reach));
    add_to(&reach_sums[point.cloud.example].high, own.high);
    add_to(&reach_sums[point.cloud.example].low, own.low);
    if (found.reach == 0) return;
    patch.height = found.height;
    for (int i = 0; i < kSectors; ++i)
      if (found.slot[i] >= 0) point.listed(kCandidates + i) = found.slot[i];
  });

  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const PointSpace<T> point(tree, normals, slot, traits, chosen.slots);
    if (point.is_repeat()) return;
    const T scale = point.cloud.scale;
    int count = 0;  // The chosen move to places in the list that have been read.
    choose_edges<T>(
        patches[slot], kMostChosen, reach_sums[point.cloud.example].typical(point.size),
        T(max_length) * scale,
        [&](int j) {
          return Candidate<T>{point.offset(point.listed(j)), patches[point.listed(j)]};
        },
        [&](int j, bool is_chosen, T length) {
          if (!is_chosen) return;
          point.listed(count) = point.listed(j);
          chosen.lengths[count++ * tree.rows + slot] = length * (1 / scale);
        });
    if (count < kMostChosen) point.listed(count) = -1;
  });
}

template <class T>
void Kernels<T>::list_tangent_edges(const Queue& queue, Tree<T> tree, Chosen<T> chosen,
                                    EdgeList<T> out) {
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    auto chosen_by = [&](int64_t by, int j) {
      return j < kMostChosen ? chosen.slots[j * tree.rows + by] : -1;
    };
    list_edges(tree, slot, out, [&](auto add) {
      for (int j = 0, other; (other = chosen_by(slot, j)) >= 0; ++j) {
        const T length = chosen.lengths[j * tree.rows + slot];
        add(slot, other, length);
        int k = 0, back;
        while ((back = chosen_by(other, k)) >= 0 && back != slot) ++k;
        if (back < 0) add(other, slot, length);  // It will not add this itself.
      }
    });
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
