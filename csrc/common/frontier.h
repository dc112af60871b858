// Over many hops, label correction expands a node early and then corrects it again and again: a
// hundred times and more on a million points. So in a wide front only the nearer nodes are
// expanded, and the others wait for a later round. That changes the work, never the distances.
#pragma once

#include "views.h"

namespace geodesic {

// The distance beyond which nodes wait: the median of three of the front's own, so some never do.
template <class Distance>
GEODESIC_INLINE auto front_cut(int64_t count, Distance distance) {
  const auto a = distance(count / 6), b = distance(count / 2), c = distance(count - 1 - count / 6);
  return (a < b) == (b < c) ? b : (b < a) == (a < c) ? a : c;
}

}  // namespace geodesic
