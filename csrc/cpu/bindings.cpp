// The CPU extension. It is built once for each instruction set, as the module GEODESIC_MODULE.
#include "../arrays.h"
#include "../lengths.h"
#include "kernels.h"
#include "parallel.h"

namespace geodesic {

void bind_fused_linear(nb::module_& module);

namespace {

using nb::literals::operator""_a;

// `allocate(size)` is Python's, and keeps the tensors that it makes alive.
template <class Arrays>
Arrays call(const nb::handle& allocate, int64_t size) {
  nb::gil_scoped_acquire acquire;
  return nb::cast<Arrays>(allocate(size));
}

// Returns the first row of the dense side that is off the surface, or -1.
template <class Body>
int64_t on_surface(const std::optional<GraphArrays>& arrays, const Array& pos, Body body) {
  return with_scalar(pos, [&](auto zero) -> int64_t {
    using T = decltype(zero);
    const Graph<T> graph = arrays ? graph_of<T>(*arrays) : Graph<T>{};
    try {
      body(zero, arrays ? &graph : nullptr);
      return -1;
    } catch (const OffSurface& off) {
      return off.row;
    }
  });
}

void bind(nb::module_& module) {
  bind_fused_linear(module);

  module.def(
      "inspect",
      [](Array pos, OptionalArray batch, int threads) {
        return with_scalar(pos, [&](auto zero) {
          return inspect(data<decltype(zero)>(pos), data<int64_t>(batch), pos.shape(0),
                         int(pos.shape(1)), threads);
        });
      },
      "pos"_a, "batch"_a.none(), "threads"_a);

  module.def("chords", [](Array pos, Array from, Array to, Array out, int threads) {
    with_scalar(pos, [&](auto zero) {
      using T = decltype(zero);
      const Cloud<T> cloud{data<T>(pos), nullptr, 0, int(pos.shape(1))};
      const int64_t *a = data<int64_t>(from), *b = data<int64_t>(to);
      T* length = data<T>(out);
      parallel_ranges(out.size(), 4096, threads, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          length[i] = chord(cloud.point(a[i]), cloud.point(b[i]), cloud.dim);
      });
    });
  });

  module.def(
      "neighbor_graph",
      [](CloudArrays cloud, OptionalArray normal, int k, double max_length, Array rowptr,
         nb::handle allocate, int threads) {
        with_scalar(std::get<0>(cloud), [&](auto zero) {
          using T = decltype(zero);
          auto edges = [&](int64_t size) {
            const auto [col, length] = call<std::tuple<Array, Array>>(allocate, size);
            return EdgeOutput<T>{data<int32_t>(col), data<T>(length)};
          };
          neighbor_graph<T>(cloud_of<T>(cloud), data<T>(normal), k, max_length,
                            data<int64_t>(rowptr), edges, threads);
        });
      },
      "cloud"_a, "normal"_a.none(), "k"_a, "max_length"_a, "rowptr"_a, "allocate"_a, "threads"_a);

  module.def(
      "search",
      [](std::optional<GraphArrays> arrays, CloudArrays points, CloudArrays queries,
         SearchFields fields, bool with_distance, nb::handle allocate, int threads) {
        return on_surface(arrays, std::get<0>(points), [&](auto zero, auto* graph) {
          using T = decltype(zero);
          auto pairs = [&](int64_t size) {
            const auto [query, point, distance] =
                call<std::tuple<Array, Array, Array>>(allocate, size);
            return PairOutput<T>{data<int64_t>(query), data<int64_t>(point), data<T>(distance)};
          };
          search<T>(graph, cloud_of<T>(points), cloud_of<T>(queries), search_of(fields),
                    with_distance, pairs, threads);
        });
      },
      "graph"_a.none(), "points"_a, "queries"_a, "search"_a, "with_distance"_a, "allocate"_a,
      "threads"_a);

  module.def(
      "sample",
      [](std::optional<GraphArrays> arrays, CloudArrays points, SamplingFields fields, Array out,
         int threads) {
        return on_surface(arrays, std::get<0>(points), [&](auto zero, auto* graph) {
          using T = decltype(zero);
          sample<T>(graph, cloud_of<T>(points), sampling_of(fields), data<int64_t>(out), threads);
        });
      },
      "graph"_a.none(), "points"_a, "sampling"_a, "out"_a, "threads"_a);

  module.def("distance", [](GraphArrays graph, Array source, double limit, Array out, int threads) {
    with_scalar(out, [&](auto zero) {
      using T = decltype(zero);
      distance(graph_of<T>(graph), data<int64_t>(source), source.size(), limit, data<T>(out),
               out.shape(1), threads);
    });
  });
}

}  // namespace
}  // namespace geodesic

#define GEODESIC_DEFINE_MODULE(name) \
  NB_MODULE(name, module) { geodesic::bind(module); }
GEODESIC_DEFINE_MODULE(GEODESIC_MODULE)
