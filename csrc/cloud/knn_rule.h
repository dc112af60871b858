// The plain graph on a bare cloud. Every distinct point has a reach, the distance to its k-th
// nearest, and two points are joined if either reaches the other. Points tied for k-th are all
// reached, so the graph does not depend on the order of the points.
#pragma once

#include "../common/lengths.h"

namespace geodesic {

// A `k` of 0 asks for the default, which in 3-D is not this graph but that of tangent_rule.h.
GEODESIC_INLINE bool uses_tangent_rule(int k, int dim) { return k == 0 && dim == 3; }
GEODESIC_INLINE int k_or_default(int k) { return k > 0 ? k : 10; }

// The largest squared, scaled reach that keeps edges at most `max_length` long.
template <class T>
GEODESIC_INLINE T reach_limit(double max_length, T scale) {
  if (!(T(max_length) < kInfinity<T>)) return kInfinity<T>;
  const T too_far = squared_bound(double(next_up(T(max_length))), scale);
  return bit_cast<T>(bit_cast<Int<T>>(too_far) - 1);
}

}  // namespace geodesic
