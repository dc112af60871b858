#include "workspace.cuh"

namespace geodesic {
namespace {

template <class T>
struct DistanceJob {
  Graph<T> graph;
  const int64_t* source;
  T limit;
  T* out;
  int width;

  __device__ bool operator()(int64_t row, Workspace<T>& workspace) const {
    const int64_t example = graph.nodes.example_of(source[row]);
    const int nodes = graph.nodes.size(example);
    if (threadIdx.x == 0 && limit > 0) workspace.offer(int(source[row]), nodes, 0);
    workspace.spread(graph, nodes, limit, [&] { return limit; });
    strided(workspace.overflowed() ? 0 : workspace.claims.size(), [&](int64_t i) {
      const int slot = workspace.touched[i];
      out[row * width + workspace.node[slot] - graph.nodes.ptr[example]] =
          workspace.sweep.label[slot];
    });
    return true;
  }
};

}  // namespace

template <class T>
void Kernels<T>::distance(const Queue& queue, Graph<T> graph, const int64_t* source,
                          int64_t sources, double limit, T* out, int width) {
  run_queries<T>(queue, sources, width,
                 DistanceJob<T>{graph, source, round_radius<T>(limit), out, width});
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
