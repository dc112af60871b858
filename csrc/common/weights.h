// How interpolation weighs a target's sources, on either device.
#pragma once

#include "views.h"

namespace geodesic {

// Turns distances, nearest first, into shares in proportion to one over their squares. Taken
// relative to the nearest they lie between 0 and 1 at any scale, and a source at the target gets
// all.
template <class T>
GEODESIC_INLINE void distances_to_weights(T* values, int64_t count) {
  if (count == 0) return;
  const T nearest = values[0];
  T total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const T ratio = values[i] == nearest ? T(1) : nearest / values[i];
    total += values[i] = ratio * ratio;
  }
  for (int64_t i = 0; i < count; ++i) values[i] /= total;
}

}  // namespace geodesic
