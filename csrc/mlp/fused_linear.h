// One linear layer of an MLP, with all that surrounds it done while a tile of rows is in the cache:
//
//   z = x stem^T + table[index]                z = x without a `stem`; `table` is optional
//   h = drop(relu((z - mean) scale + shift))   h = z without an `activation`
//   y = h weight^T + bias                      either may be absent
//   moments = mean and variance of y           per column, if asked
//   pooled = maximum of y per segment          with `ptr`; 0 for an empty segment
//
// `drop` zeroes each number with probability `dropout`, by a hash of the seed, row and column.
// `z` and `h` are never stored: the backward pass computes them again. Results do not depend on the
// number of threads, but they round differently with and without a fused multiply-add.
#pragma once

#include <cstdint>

namespace geodesic {

template <class T>
struct FusedLinear {
  int64_t rows, columns, inputs, outputs, table_rows, segments;
  const T* x;            // [rows, columns]
  const T* stem;         // [inputs, columns]
  const T* table;        // [table_rows, inputs]
  const T* activation;   // [3, inputs]: mean, scale and shift
  const T* weight;       // [outputs, inputs]
  const T* bias;         // [outputs]
  const int64_t* index;  // [rows]
  const int64_t* ptr;    // [segments + 1], ascending from 0 to `rows`
  const int64_t* seed;   // [1], or null for no dropout
  double dropout;
};

// The results, or their gradients. Any may be null, but the backward pass needs `y` with `moments`.
template <class T>
struct FusedOutputs {
  T* y;             // [rows, outputs]
  T* moments;       // [2, outputs]
  T* pooled;        // [segments, outputs]
  int32_t* winner;  // [segments, outputs]: the first maximal row, counted within its segment
};

// Shaped like the inputs, and null where they are. That of `x` may be null too.
template <class T>
struct FusedGradients {
  T *x, *stem, *table, *activation, *weight, *bias;
};

template <class T>
void fused_linear(const FusedLinear<T>& layer, const FusedOutputs<T>& out, int threads);

// `grad` has either `y` or `pooled`.
template <class T>
void fused_linear_backward(const FusedLinear<T>& layer, const FusedOutputs<T>& out,
                           const FusedOutputs<T>& grad, const FusedGradients<T>& result,
                           int threads);

}  // namespace geodesic
