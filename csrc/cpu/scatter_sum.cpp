#include "../common/parallel.h"
#include "../common/simd.h"
#include "kernels.h"

namespace geodesic {

// Threads take columns, so each sum runs in the order of the pairs however many there are.
template <class T>
void scatter_sum(const T* x, int64_t columns, const int64_t* source, const int64_t* target,
                 const T* weight, int64_t pairs, T* out, int threads) {
  const int64_t share = (vectors_for<T>(columns) + threads - 1) / threads * kLanes<T>;
  parallel_ranges(columns, share, threads, [&](int64_t begin, int64_t end) {
    InterruptCounter interrupt;
    for (int64_t pair = 0; pair < pairs; ++pair, interrupt.add()) {
      const T* __restrict from = x + source[pair] * columns;
      T* __restrict to = out + target[pair] * columns;
      const T factor = weight[pair];
      int64_t column = begin;
      for (; column + kLanes<T> <= end; column += kLanes<T>)
        store(to + column, load(to + column) + factor * load(from + column));
      for (; column < end; ++column) to[column] += factor * from[column];
    }
  });
}

template void scatter_sum(const float*, int64_t, const int64_t*, const int64_t*, const float*,
                          int64_t, float*, int);
template void scatter_sum(const double*, int64_t, const int64_t*, const int64_t*, const double*,
                          int64_t, double*, int);

}  // namespace geodesic
