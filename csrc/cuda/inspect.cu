#include "launch.cuh"

namespace geodesic {

template <class T>
void Kernels<T>::inspect(const Queue& queue, Cloud<T> cloud, int64_t rows, const int64_t* batch,
                         int64_t* report, int64_t* stop) {
  for_each(queue, std::max(rows, cloud.examples + 1), [=] __device__(int64_t i) {
    // Bisection stays in bounds even if `batch` turns out not to be sorted.
    if (i <= cloud.examples)
      const_cast<int64_t*>(cloud.ptr)[i] =
          partition_point(rows, [&](int64_t row) { return (batch ? batch[row] : 0) < i; });
    if (i >= rows) return;
    const int64_t example = batch ? batch[i] : 0;
    int faults = batch && example < (i ? batch[i - 1] : 0) ? kUnsorted : 0;
    for (int axis = 0; axis < cloud.dim; ++axis) faults |= faults_of(cloud.point(i)[axis]);
    if (faults) atomicOr(reinterpret_cast<unsigned long long*>(report + kFaults), faults);
    if (i == rows - 1) report[kExamples] = example < INT32_MAX ? example + 1 : example;
    if (faults & ~kHuge || example >= cloud.examples) raise_to(stop, 1);
  });
}

template <class T>
void Kernels<T>::measure(const Queue& queue, Cloud<T> cloud, int64_t* report) {
  for_each(queue, cloud.examples, [=] __device__(int64_t example) {
    if (cloud.size(example) > 0) raise_to(report + kLargest, cloud.size(example));
  });
}

template <class T>
void Kernels<T>::chords(const Queue& queue, Cloud<T> cloud, const int64_t* from, const int64_t* to,
                        int64_t edges, T* out) {
  for_each(queue, edges, [=] __device__(int64_t edge) {
    out[edge] = chord(cloud.point(from[edge]), cloud.point(to[edge]), cloud.dim);
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
