// Which points of a bare cloud are joined. Every distinct point has a reach, the distance to its
// k-th nearest, and two points are joined if either reaches the other. Points tied for k-th are all
// reached, so the graph does not depend on the order of the points.
//
// Two kinds of uneven sampling would spend all k neighbours on one spot or one line and shatter the
// graph. `widened_reach` recognises them and reaches farther. It changes nothing on other clouds.
#pragma once

#include "lengths.h"

namespace geodesic {

// The largest squared, scaled reach that keeps edges at most `max_length` long.
template <class T>
GEODESIC_INLINE T reach_limit(double max_length, T scale) {
  if (!(T(max_length) < kInfinity<T>)) return kInfinity<T>;
  const T too_far = squared_bound(double(next_up(T(max_length))), scale);
  return bit_cast<T>(bit_cast<Int<T>>(too_far) - 1);
}

// Whether two unit normals face more than 120 degrees apart. Such points lie on different sheets
// and do not see each other, while the two sides of a square corner still do. `Value` is T or a
// vector of them.
template <class T, class Value>
GEODESIC_INLINE auto opposed(const Value* a, const T* b, int dim) {
  Value cosine{};
  for (int axis = 0; axis < dim; ++axis) cosine += a[axis] * b[axis];
  return cosine < T(-0.5);
}

// The functions below read a back end's tree through a `Space`, which has `dim` and:
//   coordinate(slot, axis)      scaled, as all lengths here are
//   reach(slot)                 squared, before widening
//   visit(center, bound, body)  calls `body(slot, squared)`, until it returns false, for each point
//                               that `center` sees with `squared <= bound`, itself included. The
//                               body may lower the bound. No result may depend on the order.

template <class T>
struct Ball {
  int points;
  T farthest;  // Squared.
};

// Stops counting at `enough`, and `farthest` then means nothing.
template <class T, class Space>
GEODESIC_INLINE Ball<T> ball(const Space& space, int center, T bound, int enough) {
  Ball<T> found{0, 0};
  space.visit(center, bound, [&](int, T squared) {
    found.farthest = squared > found.farthest ? squared : found.farthest;
    return ++found.points < enough;
  });
  return found;
}

// Orders distinct points by their coordinates, which settles ties whatever the storage order.
template <class Space>
GEODESIC_INLINE bool precedes(const Space& space, int a, int b) {
  for (int axis = 0; axis < space.dim; ++axis)
    if (space.coordinate(a, axis) != space.coordinate(b, axis))
      return space.coordinate(a, axis) < space.coordinate(b, axis);
  return false;
}

template <class T>
struct Neighbor {
  int slot;  // -1 if there is none.
  T squared;
};

template <class T, class Space, class Accept>
GEODESIC_INLINE Neighbor<T> nearest_where(const Space& space, int center, T bound, Accept accept) {
  int best = -1;
  space.visit(center, bound, [&](int slot, T squared) {
    if (accept(slot, squared) && (best < 0 || squared < bound || precedes(space, slot, best))) {
      best = slot;
      bound = squared;
    }
    return true;
  });
  return {best, bound};
}

// A clump is a few near-copies of a point: nothing else lies within kClumpGap times its radius.
constexpr int kClumpGap = 12, kLargestClump = 64;

// The clump around a point, or one point if there is none.
template <class T, class Space>
GEODESIC_INLINE Ball<T> clump_at(const Space& space, int center) {
  auto other = [&](int slot, T) { return slot != center; };
  Ball<T> clump{0, nearest_where(space, center, space.reach(center), other).squared};
  for (;;) {
    const Ball<T> wider =
        ball(space, center, clump.farthest * (kClumpGap * kClumpGap), kLargestClump + 1);
    if (wider.points > kLargestClump) return {1, 0};
    if (wider.points == clump.points) return clump;
    clump = wider;
  }
}

// Whether a point comes first among those within `grain`, and so stands for them.
template <class T, class Space>
GEODESIC_INLINE bool leads(const Space& space, int center, T grain) {
  bool first = true;
  space.visit(center, grain, [&](int slot, T) { return first = !precedes(space, slot, center); });
  return first;
}

// Among other clumps, the leader of each reaches the leaders of the k nearest.
template <class T, class Space>
GEODESIC_INLINE T reach_among_clumps(const Space& space, int center, Ball<T> clump, int k,
                                     T limit) {
  if (!leads(space, center, clump.farthest)) return 0;
  // So that neither a chance pair nor a lone fragment counts, the nearest and the last must be
  // clumps of their own.
  auto is_clump = [&](Neighbor<T> other) {
    const Ball<T> theirs = clump_at<T>(space, other.slot);
    return theirs.points > 1 && theirs.farthest < other.squared;
  };
  const Neighbor<T> first =
      nearest_where(space, center, limit, [&](int, T squared) { return squared > clump.farthest; });
  if (first.slot < 0 || !is_clump(first)) return 0;
  const T grain = first.squared / (kClumpGap * kClumpGap);
  Neighbor<T> last{center, clump.farthest};
  for (int found = 0; found < k; ++found) {
    auto is_next = [&](int slot, T squared) {
      const bool later = squared > last.squared ||
                         (found > 0 && squared == last.squared && precedes(space, last.slot, slot));
      return later && leads(space, slot, grain);
    };
    // Most are found close by, which spares asking the far points whether they lead.
    Neighbor<T> next{-1, found ? last.squared : first.squared};
    T bound = next.squared;
    for (int tries = 0; next.slot < 0; ++tries) {
      bound = tries < 8 && 2 * bound < limit ? 2 * bound : limit;
      next = nearest_where(space, center, bound, is_next);
      // A few large clumps are separate objects. Small ones are joined to others in any case.
      if (next.slot < 0 && bound == limit)
        return clump.points > k && limit == kInfinity<T> ? 0 : limit;
    }
    last = next;
  }
  return is_clump(last) ? last.squared : 0;
}

template <class T>
struct Offset {
  T x, y, z;
  GEODESIC_INLINE T dot(Offset other) const { return x * other.x + y * other.y + z * other.z; }
};

// In units of `length`, so that products of four stay in range.
template <class T, class Space>
GEODESIC_INLINE Offset<T> offset(const Space& space, int from, int to, T length) {
  auto step = [&](int axis) {
    return (space.coordinate(to, axis) - space.coordinate(from, axis)) / length;
  };
  return {step(0), step(1), step(2)};
}

// A point is on a line if no neighbour is farther from it than kLineWidth times the reach.
constexpr double kLineWidth = 0.2;

// Fewer neighbours line up by chance. In a plane, curves are the shape rather than a scan of it.
GEODESIC_INLINE bool looks_for_lines(int dim, int k) { return dim == 3 && k >= 6; }

// Finds the line through a point and its farthest neighbour, if all the others are on it.
template <class T, class Space>
GEODESIC_INLINE bool on_line(const Space& space, int center, Offset<T>& along) {
  const T reach = space.reach(center), length = std::sqrt(reach);
  const int end = nearest_where(space, center, reach, [&](int, T d) { return d == reach; }).slot;
  if (end < 0 || reach == 0) return false;
  along = offset(space, center, end, length);
  bool thin = true;
  space.visit(center, reach, [&](int slot, T) {
    const Offset<T> to = offset(space, center, slot, length);
    return thin = to.dot(to) - to.dot(along) * to.dot(along) <= T(kLineWidth * kLineWidth);
  });
  return thin;
}

// What a back end has found out beforehand, which here is nothing.
struct NothingKnown {
  GEODESIC_INLINE bool may_be_in_clump(int) const { return true; }

  template <class T, class Space>
  GEODESIC_INLINE bool on_line(const Space& space, int center, Offset<T>& along) const {
    return geodesic::on_line(space, center, along);
  }
};

// A scan line has another line on either side, within four reaches. Its points reach somewhat past
// those, so that paths can cross at a slant. One curve or a pair of them is left as it is.
template <class T, class Space, class Known>
GEODESIC_INLINE T reach_across_lines(const Space& space, int center, const Known& known) {
  Offset<T> along, unused, first{};
  if (!known.on_line(space, center, along)) return 0;
  const T reach = space.reach(center), length = std::sqrt(reach);
  T gap = 0;
  for (int side = 0; side < 2; ++side) {
    const Neighbor<T> next = nearest_where(space, center, 16 * reach, [&](int slot, T squared) {
      const Offset<T> to = offset(space, center, slot, length);
      const bool across = 2 * to.dot(along) * to.dot(along) < to.dot(to);
      const T turn = to.dot(first);
      const bool opposite = turn < 0 && 4 * turn * turn > to.dot(to) * first.dot(first);
      return squared > reach && across && (side == 0 || opposite);
    });
    if (next.slot < 0 || !known.on_line(space, next.slot, unused)) return 0;
    first = offset(space, center, next.slot, length);
    gap = next.squared;
  }
  return gap * T(1.35 * 1.35);
}

template <class T, class Space, class Known = NothingKnown>
GEODESIC_INLINE T widened_reach(const Space& space, int center, int k, T limit,
                                const Known& known = {}) {
  const T reach = space.reach(center);
  if (reach == limit) return reach;
  const Ball<T> clump = known.may_be_in_clump(center) ? clump_at<T>(space, center) : Ball<T>{1, 0};
  const T wider = clump.points > 1 ? reach_among_clumps(space, center, clump, k, limit)
                  : looks_for_lines(space.dim, k) ? reach_across_lines<T>(space, center, known)
                                                  : 0;
  return wider < reach ? reach : wider < limit ? wider : limit;
}

}  // namespace geodesic
