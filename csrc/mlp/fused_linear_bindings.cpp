// The fused linear layer's part of the CPU extension. Tuples are in the order of the structs.
#include "../common/arrays.h"
#include "fused_linear.h"

namespace geodesic {
namespace {

using Maybe = OptionalArray;
using LayerArrays =
    std::tuple<Array, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, double>;
using OutputArrays = std::tuple<Maybe, Maybe, Maybe, Maybe>;
using GradientArrays = std::tuple<Maybe, Maybe, Maybe, Maybe, Maybe, Maybe>;

template <class T>
FusedLinear<T> layer_of(const LayerArrays& arrays) {
  const auto& [x, stem, table, activation, weight, bias, index, ptr, seed, dropout] = arrays;
  auto length = [](const Maybe& array, int64_t otherwise) -> int64_t {
    return array ? array->shape(0) : otherwise;
  };
  const int64_t columns = x.shape(1), inputs = length(stem, columns);
  return {int64_t(x.shape(0)),
          columns,
          inputs,
          length(weight, inputs),
          length(table, 0),
          length(ptr, 1) - 1,
          data<T>(x),
          data<T>(stem),
          data<T>(table),
          data<T>(activation),
          data<T>(weight),
          data<T>(bias),
          data<int64_t>(index),
          data<int64_t>(ptr),
          data<int64_t>(seed),
          dropout};
}

template <class T>
FusedOutputs<T> outputs_of(const OutputArrays& arrays) {
  const auto& [y, moments, pooled, winner] = arrays;
  return {data<T>(y), data<T>(moments), data<T>(pooled), data<int32_t>(winner)};
}

template <class T>
FusedGradients<T> gradients_of(const GradientArrays& arrays) {
  const auto& [x, stem, table, activation, weight, bias] = arrays;
  return {data<T>(x),          data<T>(stem),   data<T>(table),
          data<T>(activation), data<T>(weight), data<T>(bias)};
}

}  // namespace

void bind_fused_linear(nb::module_& module) {
  module.def("fused_linear", [](LayerArrays layer, OutputArrays out, int threads) {
    with_scalar(std::get<0>(layer), [&](auto zero) {
      using T = decltype(zero);
      fused_linear(layer_of<T>(layer), outputs_of<T>(out), threads);
    });
  });

  module.def("fused_linear_backward", [](LayerArrays layer, OutputArrays out, OutputArrays grad,
                                         GradientArrays result, int threads) {
    with_scalar(std::get<0>(layer), [&](auto zero) {
      using T = decltype(zero);
      fused_linear_backward(layer_of<T>(layer), outputs_of<T>(out), outputs_of<T>(grad),
                            gradients_of<T>(result), threads);
    });
  });
}

}  // namespace geodesic
