// The CPU extension. It is built once for each instruction set, as the module GEODESIC_MODULE.
#include "../common/arrays.h"
#include "../common/buffer.h"
#include "as_given.h"
#include "kernels.h"

namespace geodesic {

void bind_fused_linear(nb::module_& module);

namespace {

using nb::literals::operator""_a;

// `allocate` is one of the outputs of `cpu.py`, and keeps the tensors that it makes alive.
template <class Arrays>
Arrays call(const nb::handle& allocate, int64_t size) {
  nb::gil_scoped_acquire acquire;
  return nb::cast<Arrays>(allocate(size));
}

std::function<int64_t()> most_of(const nb::handle& allocate) {
  return [&allocate] {
    nb::gil_scoped_acquire acquire;
    return nb::cast<int64_t>(allocate.attr("most")());
  };
}

template <class T>
T* untouched(const Array& array) {
  prefer_huge_pages(data<T>(array), array.size());
  return data<T>(array);
}

// `allocate` gives the `[2, size]` pairs, and the distances or None.
template <class T>
Allocate<PairOutput<T>> pair_output(const nb::handle& allocate, bool flip) {
  return {[&allocate, flip](int64_t size) {
            const auto [pairs, distance] = call<std::tuple<Array, OptionalArray>>(allocate, size);
            int64_t* const first = untouched<int64_t>(pairs);
            return PairOutput<T>{first + flip * size, first + !flip * size,
                                 distance ? untouched<T>(*distance) : nullptr};
          },
          most_of(allocate)};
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
      chords(data<T>(pos), int(pos.shape(1)), data<int64_t>(from), data<int64_t>(to), out.size(),
             data<T>(out), threads);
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
            return EdgeOutput<T>{untouched<int32_t>(col), untouched<T>(length)};
          };
          neighbor_graph<T>(cloud_of<T>(cloud), data<T>(normal), k, max_length,
                            untouched<int64_t>(rowptr), {edges, most_of(allocate)}, threads);
        });
      },
      "cloud"_a, "normal"_a.none(), "k"_a, "max_length"_a, "rowptr"_a, "allocate"_a, "threads"_a);

  module.def(
      "search",
      [](std::optional<GraphArrays> arrays, CloudArrays points, CloudArrays queries,
         SearchFields fields, bool with_distance, bool flip, nb::handle allocate, int threads) {
        return on_surface(arrays, std::get<0>(points), [&](auto zero, auto* graph) {
          using T = decltype(zero);
          search<T>(graph, cloud_of<T>(points), cloud_of<T>(queries), search_of(fields),
                    with_distance, pair_output<T>(allocate, flip), threads);
        });
      },
      "graph"_a.none(), "points"_a, "queries"_a, "search"_a, "with_distance"_a, "flip"_a,
      "allocate"_a, "threads"_a);

  // Allocates nothing if the arrays need any conversion or have any fault. With `bare`, it
  // measures on a surface that it builds on the dense side.
  module.def(
      "search_as_given",
      [](std::optional<GraphArrays> arrays, bool bare, Array x, OptionalArray batch_x, Array y,
         OptionalArray batch_y, SearchFields fields, bool with_distance, bool flip,
         nb::handle allocate, int threads) {
        const Array& like = arrays ? std::get<0>(*arrays) : x;
        on_surface(arrays, like, [&](auto zero, auto* graph) {
          using T = decltype(zero);
          const Search rule = search_of(fields);
          AsGiven<T> given(graph, x, batch_x, y, batch_y, rule);
          if (!given.is_sound()) return;
          search<T>(bare ? given.build_graph(rule.interpolates(), threads) : graph, given.points(),
                    given.queries(), rule, with_distance, pair_output<T>(allocate, flip), threads);
        });
      },
      "graph"_a.none(), "bare"_a, "x"_a, "batch_x"_a.none(), "y"_a, "batch_y"_a.none(), "search"_a,
      "with_distance"_a, "flip"_a, "allocate"_a, "threads"_a);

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

  module.def("scatter_sum",
             [](Array x, Array source, Array target, Array weight, Array out, int threads) {
               with_scalar(x, [&](auto zero) {
                 using T = decltype(zero);
                 scatter_sum(data<T>(x), x.shape(1), data<int64_t>(source), data<int64_t>(target),
                             data<T>(weight), weight.size(), data<T>(out), threads);
               });
             });

  module.def("distance", [](GraphArrays graph, Array source, double limit, Array out, int threads) {
    with_scalar(out, [&](auto zero) {
      using T = decltype(zero);
      distance(graph_of<T>(graph), data<int64_t>(source), source.size(), limit, untouched<T>(out),
               out.shape(1), threads);
    });
  });
}

}  // namespace
}  // namespace geodesic

#define GEODESIC_DEFINE_MODULE(name) \
  NB_MODULE(name, module) { geodesic::bind(module); }
GEODESIC_DEFINE_MODULE(GEODESIC_MODULE)
