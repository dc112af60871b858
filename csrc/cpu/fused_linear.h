// One linear layer of an MLP, with all that surrounds it done while a tile of rows is in the cache:
//
//   h = relu((x - mean) * scale + shift)       with `activation`, else h = x
//   y = h weight^T + bias + table[index]       `bias` and `table` are optional
//   moments = the mean and variance of y       if asked, per column
//   pooled = the maximum of y per segment      with `ptr`; 0 for an empty segment
//
// `h` is never stored, and the backward pass computes it again. Results do not depend on the number
// of threads, but their rounding does on whether the instruction set has a fused multiply-add.
#pragma once

#include <cstdint>

namespace geodesic {

template <class T>
struct FusedLinear {
  int64_t rows, inputs, outputs, table_rows, segments;
  const T* x;            // [rows, inputs]
  const T* activation;   // [3, inputs]: mean, scale and shift
  const T* weight;       // [outputs, inputs]
  const T* bias;         // [outputs]
  const T* table;        // [table_rows, outputs]
  const int64_t* index;  // [rows]
  const int64_t* ptr;    // [segments + 1], ascending from 0 to `rows`
};

// The results, or their gradients. Any may be null, but the backward pass needs `y` with `moments`.
template <class T>
struct FusedOutputs {
  T* y;             // [rows, outputs]
  T* moments;       // [2, outputs]
  T* pooled;        // [segments, outputs]
  int32_t* winner;  // [segments, outputs]: the first maximal row, counted within its segment
};

// Shaped like the inputs. `x` and `table` may be null, and `activation` is where the input is.
template <class T>
struct FusedGradients {
  T *x, *activation, *weight, *bias, *table;
};

template <class T>
void fused_linear(const FusedLinear<T>& layer, const FusedOutputs<T>& out, int threads);

// `grad` has either `y` or `pooled`.
template <class T>
void fused_linear_backward(const FusedLinear<T>& layer, const FusedOutputs<T>& out,
                           const FusedOutputs<T>& grad, const FusedGradients<T>& result,
                           int threads);

}  // namespace geodesic
