// The fused linear layer's part of the CPU extension. Tuples are in the order of the structs.
#include "../arrays.h"
#include "fused_linear.h"

namespace geodesic {
namespace {

using Maybe = OptionalArray;
using LayerArrays = std::tuple<Array, Maybe, Array, Maybe, Maybe, Maybe, Maybe>;
using OutputArrays = std::tuple<Maybe, Maybe, Maybe, Maybe>;
using GradientArrays = std::tuple<Maybe, Maybe, Array, Array, Maybe>;

template <class T>
FusedLinear<T> layer_of(const LayerArrays& arrays) {
  const auto& [x, activation, weight, bias, table, index, ptr] = arrays;
  return {int64_t(x.shape(0)), int64_t(x.shape(1)), int64_t(weight.shape(0)),
          table ? int64_t(table->shape(0)) : 0, ptr ? int64_t(ptr->size()) - 1 : 0,
          data<T>(x), data<T>(activation), data<T>(weight), data<T>(bias), data<T>(table),
          data<int64_t>(index), data<int64_t>(ptr)};
}

template <class T>
FusedOutputs<T> outputs_of(const OutputArrays& arrays) {
  const auto& [y, moments, pooled, winner] = arrays;
  return {data<T>(y), data<T>(moments), data<T>(pooled), data<int32_t>(winner)};
}

template <class T>
FusedGradients<T> gradients_of(const GradientArrays& arrays) {
  const auto& [x, activation, weight, bias, table] = arrays;
  return {data<T>(x), data<T>(activation), data<T>(weight), data<T>(bias), data<T>(table)};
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
