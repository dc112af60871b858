// A point on a scan line, in a clump of near-copies or amid noise spends its candidates on that
// line, clump or noise. Such a narrow point widens its ball until the points in it form a plane and
// other narrow points surround it there. It then also chooses the nearest in each direction. A wire
// or the rim of a sheet is never surrounded, and stays as it is.
//
// These functions read a back end's tree through a `Space`:
//   visit(bound, body)  calls `body(slot, offset, squared)`, in any order, for at least the points
//                       with `squared < bound`. The body may lower the bound. `squared` may be NaN.
//   any(mask)           whether the mask holds for any of the points being handled
//   is_narrow(slot)     that point's `Traits::narrow`
//   size                the number of distinct points in the example
#pragma once

#include "tangent_rule.h"

namespace geodesic {

constexpr int kSectors = 16;  // Four in each quadrant.
constexpr int kLargestClump = 96;

// A clump that holds all of a point's candidates shows in having little else within this bound.
// A surface has 300 points there.
template <class V>
GEODESIC_INLINE V clump_bound(V reach) {
  return reach * 12;
}

// `seen` is a count of points within `clump_bound` that the caller has at hand, or zero.
template <class T, class V, class Space>
GEODESIC_INLINE Mask<V> is_isolated(const Space& space, V reach, V seen) {
  V bound = seen < T(kLargestClump) ? clump_bound(reach) : V{}, count{};
  if (space.size <= 2 * kLargestClump || !space.any(bound > 0)) return reach < 0;
  space.visit(bound, [&](int, const Vector3<V>&, V squared) {
    count = squared < bound ? count + 1 : count;
    bound = count < T(kLargestClump) ? bound : V{};
  });
  return bound > 0;
}

// Of a covariance with unit trace: 0 on a line and 1/4 on a disc.
template <class V>
GEODESIC_INLINE V area_of(const Symmetric3<V>& covariance) {
  return covariance.adjugate().trace();
}

// Likewise: 0 on a plane and 1 in a ball.
template <class V>
GEODESIC_INLINE V volume_of(const Symmetric3<V>& covariance) {
  return 27 * covariance.determinant();
}

constexpr double kLineArea = 0.1;

template <class T, class V>
GEODESIC_INLINE Traits<V> traits_of(const Fit<V>& fit, Mask<V> isolated) {
  const auto on_line = smaller(area_of(fit.near), area_of(fit.all)) < T(kLineArea);
  const auto in_clump = isolated | (fit.near_weight > 7);  // On a surface it is about 4.
  const auto in_noise = volume_of(fit.near) > T(0.06) + T(1.2) * volume_of(fit.all);
  return {on_line | in_clump | in_noise ? V{} + 1 : V{}, on_line ? V{} : fit.fullness};
}

// Finds the nearest narrow point in each sector of a ring in the plane of `along` and `across`.
// Returns whether those within `bound` surround the centre.
template <class T, class V, class Index, class Space>
GEODESIC_INLINE Mask<V> fill_sectors(const Space& space, V bound, const Vector3<V>& along,
                                     const Vector3<V>& across, Index* slot) {
  // The squared tangents of 15, 28, 48 and 70 degrees from `along`, which follows a scan line. The
  // line itself is below the first, and the others let a path leave it at a shallow angle.
  constexpr T kFirst = T(0.072), kSecond = T(0.283), kThird = T(1.233), kFourth = T(7.55);
  // The ring leaves out the point's own clump or noise.
  const V inner = bound * T(0.1), outer = bound * T(2.5);
  V nearest[kSectors];
  for (int i = 0; i < kSectors; ++i) nearest[i] = outer, slot[i] = Index{} - 1;
  space.visit(outer, [&](int other, const Vector3<V>& offset, V squared) {
    if (!space.is_narrow(other)) return;
    const V x = offset.dot(along), y = offset.dot(across), xx = x * x, yy = y * y;
    const auto in_plane = xx + yy > squared * T(0.85);
    const auto counts = (squared > inner) & (squared < outer) & in_plane & (yy > xx * kFirst);
    if (!space.any(counts)) return;
    Index sector = (x < 0 ? Index{} + 4 : Index{}) + (y < 0 ? Index{} + 8 : Index{});
    sector = yy > xx * kSecond ? sector + 1 : sector;
    sector = yy > xx * kThird ? sector + 1 : sector;
    sector = yy > xx * kFourth ? sector + 1 : sector;
    sector = counts ? sector : Index{} - 1;
    for (int i = 0; i < kSectors; ++i) {
      // Two that tie exactly cancel, since the order of the points must not choose between them.
      const auto wins = (sector == i) & (squared <= nearest[i]);
      slot[i] = wins ? (squared < nearest[i] ? Index{} + other : Index{} - 1) : slot[i];
      nearest[i] = wins ? squared : nearest[i];
    }
  });
  // A quadrant's first sector does not count, since a curved line strays into it.
  V farthest{};
  for (int i = 0; i < kSectors; i += 4)
    farthest = larger(farthest, smaller(nearest[i + 1], smaller(nearest[i + 2], nearest[i + 3])));
  return farthest < bound;
}

// No two scaled points are as far apart, squared.
template <class T>
constexpr T kDiameter = sizeof(T) == 4 ? T(0x1p90) : T(0x1p688);

template <class V, class Index>
struct Widened {
  V reach;  // Zero for a point that was never surrounded.
  Symmetric3<V> height;
  Index slot[kSectors];  // The point chosen in each sector, or -1.
};

// `found` starts as zeros.
template <class T, class V, class Index, class Space>
GEODESIC_INLINE void widen(const Space& space, V reach, const Fit<V>& fit,
                           Widened<V, Index>& found) {
  const Vector3<V> axis =
      where(area_of(fit.near) < area_of(fit.all), fit.near, fit.all).principal_axis();
  // The most points in a ball. That is enough for scan lines 50 of their steps apart.
  V most = V{} + 320, points{};
  for (V bound = reach * 2; space.any(bound > 0);) {
    const V unit = 1 / square_root(bound);
    Moments<V, 2048> moments;
    space.visit(bound, [&](int, const Vector3<V>& offset, V squared) {
      const auto inside = squared < bound;
      if (!space.any(inside)) return;
      moments.add(where(inside, offset * unit, Vector3<V>{}), inside);
      bound = moments.weight > most ? V{} : bound;
    });
    // A ball that gained nothing holds one clump, and it takes about 20 to surround that.
    const auto is_clump = (moments.weight == points) & (points <= T(kLargestClump));
    most = is_clump ? larger(most, points * 20) : most;
    points = moments.weight;

    const Symmetric3<V> covariance = moments.scatter().with_unit_trace();
    const V area = area_of(covariance), volume = volume_of(covariance);
    const auto is_plane = (bound > 0) & (area > T(kLineArea)) & (volume < 5 * area * area);
    if (space.any(is_plane)) {
      const Vector3<V> normal = covariance.adjugate().principal_axis();
      const Vector3<V> across = normal.cross(axis).unit();
      Index slot[kSectors];
      const auto done =
          fill_sectors<T>(space, is_plane ? bound : V{}, across.cross(normal), across, slot);
      for (int i = 0; i < kSectors; ++i) found.slot[i] = done ? slot[i] : found.slot[i];
      found.height = where(done, height_from<T>(covariance), found.height);
      found.reach = done ? bound : found.reach;
      bound = done ? V{} : bound;
    }
    // A thick ball, unless it is a clump, will not flatten by growing. Points that normals hide are
    // never counted, so the bound itself must end the search too.
    const auto is_thick = (volume > T(0.2)) & (points > 56) & (is_clump == 0);
    const auto is_all = (points >= T(space.size)) | (bound > kDiameter<T>);
    bound = is_thick | is_all ? V{} : bound * 2;
  }
}

}  // namespace geodesic
