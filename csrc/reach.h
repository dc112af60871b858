// Which points of a bare cloud are joined. Every distinct point has a reach, the distance to its
// k-th nearest, and two points are joined if either reaches the other. Points tied for k-th are all
// reached, so the graph does not depend on the order of the points.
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

}  // namespace geodesic
