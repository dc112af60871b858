// The k lowest values that each lane has been offered.
#pragma once

#include "parallel.h"
#include "simd.h"

namespace geodesic {

template <class T>
class Shortlist {
 public:
  void reset(int k) {
    k_ = k;
    std::fill_n(values_.reserve(k), k, splat(kInfinity<T>));
  }

  Vec<T> operator[](int rank) const { return values_[rank]; }

  // Infinite until k values were offered.
  Vec<T> kth() const { return values_[k_ - 1]; }

  // The list stays sorted: each place takes the middle one of itself, the place before it and
  // the offer. No place waits for another. Lanes that offer NaN stay as they are.
  GEODESIC_INLINE void offer(Vec<T> value) {
    Vec<T>* values = values_.data();
    Vec<T> carried = value;
    for (int i = 0, k = k_; i < k; ++i) {
      const Vec<T> old = values[i];
      values[i] = lesser(carried, old);
      carried = greater(old, value);
    }
  }

 private:
  Buffer<Vec<T>> values_;
  int k_ = 0;
};

}  // namespace geodesic
