// The k-th lowest value in each lane, which tells a kNN search how far it must still look. `TopK`
// gives it exactly, and `bound_on_kth` from slightly above. Both ignore NaN.
#pragma once

#include "../common/buffer.h"
#include "../common/interrupt.h"
#include "../common/simd.h"

namespace geodesic {

template <class T>
class TopK {
 public:
  void reset(int k) {
    k_ = k;
    std::fill_n(values_.reserve(k), k, splat(kInfinity<T>));
  }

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

// Each offer costs k, so beyond this `bound_on_kth` is quicker.
constexpr int kLargestTopK = 48;

// In each lane, slightly above the k-th lowest of `value(i)` for i below `size`. NaN does not
// count.
template <class T, class Value>
Vec<T> bound_on_kth(int k, int size, Value value) {
  using V = Vec<T>;
  auto enough = [&](V cut) {
    IntVec<T> count{};
    for (int i = 0; i < size; ++i) count -= value(i) <= cut;
    return count >= k;
  };
  V low{}, high{};
  for (int i = 0; i < size; ++i) high = value(i) < kInfinity<T> ? greater(value(i), high) : high;
  high = enough(high) ? high : kInfinity<T>;
  InterruptCounter interrupt;
  for (int pass = 0; pass < 10; ++pass) {
    interrupt.add(size);
    const V middle = low / 2 + high / 2;
    const auto holds = enough(middle);
    low = holds ? low : middle;
    high = holds ? middle : high;
  }
  return high;
}

}  // namespace geodesic
