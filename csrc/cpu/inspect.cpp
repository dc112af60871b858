#include "../common/lengths.h"
#include "../common/parallel.h"
#include "kernels.h"

namespace geodesic {

template <class T>
int inspect(const T* pos, const int64_t* batch, int64_t rows, int dim, int threads) {
  std::atomic<int> faults{0};
  parallel_ranges(rows, 1 << 14, threads, [&](int64_t begin, int64_t end) {
    int found = 0, unsorted = 0;
    for (int64_t i = begin * dim; i < end * dim; ++i) found |= faults_of(pos[i]);
    if (batch) {
      unsorted = batch[begin] < (begin ? batch[begin - 1] : 0);
      for (int64_t row = begin + 1; row < end; ++row) unsorted |= batch[row] < batch[row - 1];
    }
    faults |= found | unsorted * kUnsorted;
  });
  return faults;
}

template <class T>
void chords(const T* pos, int dim, const int64_t* from, const int64_t* to, int64_t edges, T* out,
            int threads) {
  parallel_ranges(edges, 4096, threads, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      out[i] = chord(pos + from[i] * dim, pos + to[i] * dim, dim);
  });
}

template void chords(const float*, int, const int64_t*, const int64_t*, int64_t, float*, int);
template void chords(const double*, int, const int64_t*, const int64_t*, int64_t, double*, int);
template int inspect(const float*, const int64_t*, int64_t, int, int);
template int inspect(const double*, const int64_t*, int64_t, int, int);

}  // namespace geodesic
