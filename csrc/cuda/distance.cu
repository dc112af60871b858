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
    workspace.expect(graph.nodes.size(example));
    if (threadIdx.x == 0 && limit > 0) workspace.offer(int(source[row]), 0);
    workspace.spread(graph, limit, [&] { return limit; });
    strided(workspace.overflowed() ? 0 : workspace.claims.size(), [&](int i) {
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

template <class T>
void Kernels<T>::chords(const Queue& queue, Cloud<T> cloud, const int64_t* from, const int64_t* to,
                        int64_t edges, T* out) {
  for_each(queue, edges, [=] __device__(int64_t edge) {
    out[edge] = chord(cloud.point(from[edge]), cloud.point(to[edge]), cloud.dim);
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
