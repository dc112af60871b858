// How the caller's normals keep sheets apart, in any dimension. Two points lie on different sheets,
// and do not see each other, if their normals are opposed and one lies above the other. Normals
// with arbitrary signs are opposed within one sheet too, but there the points lie side by side.
#pragma once

#include "algebra.h"

namespace geodesic {

template <class V>
struct NormalPair {
  V cosine;
  V height;  // Of one point above the other, along both normals, so that curvature cancels.
};

// `a`, `b` and `step` give the two unit normals and the offset between their points, by axis.
template <class V, class A, class B, class Step>
GEODESIC_INLINE NormalPair<V> compare_normals(int dim, A a, B b, Step step) {
  V cosine{}, along_a{}, along_b{};
  for (int axis = 0; axis < dim; ++axis) {
    cosine += a(axis) * b(axis);
    along_a += a(axis) * step(axis);
    along_b += b(axis) * step(axis);
  }
  const V sum = cosine < 0 ? along_a - along_b : along_a + along_b;
  return {cosine, magnitude(sum) / 2};
}

// More than 120 degrees apart is opposed, so the two sides of a square corner still meet.
template <class T, class V>
GEODESIC_INLINE auto on_other_sheet(const NormalPair<V>& pair, V roughness, T other_roughness) {
  return (pair.cosine < T(-0.5)) & (pair.height > roughness + other_roughness);
}

// How far noise lifts a point's neighbours on its own sheet, which are those that face its way.
template <class T, class V>
struct Roughness {
  V reach, sum{}, count{};

  GEODESIC_INLINE void add(const NormalPair<V>& pair, V squared) {
    const auto counts = (squared > 0) & (squared < reach) & (pair.cosine > T(0.5));
    sum += summable<32>(counts ? pair.height / square_root(reach) : V{});
    count = counts ? count + 1 : count;
  }

  // The floor is for rounding. The cap is for stacks of sheets that face the same way.
  GEODESIC_INLINE V value() const {
    const V share = T(0.0005) + (count > 0 ? T(1.25) * sum / count : V{});
    return (share < T(0.075) ? share : V{} + T(0.075)) * square_root(reach);
  }
};

}  // namespace geodesic
