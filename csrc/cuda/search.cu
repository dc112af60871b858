// Radius and kNN along a surface.
#include "../common/weights.h"
#include "select.cuh"

namespace geodesic {
namespace {

// With `kInterpolate` points may lie off the surface. The other searches save its registers.
template <class T, bool kInterpolate>
struct GeodesicJob {
  Graph<T> graph;
  Cloud<T> points, queries;
  PointsAtNodes at_nodes;
  const int32_t* query_node;
  Search search;
  Results<T> results;

  __device__ bool operator()(int64_t query, Workspace<T>& workspace) const {
    const int64_t example = queries.example_of(query), first_point = points.ptr[example];
    const int nodes = graph.nodes.size(example), size = points.size(example);
    const int node = query_node ? query_node[query] : int(query);
    // A query can lack a node only in a first pass, and the host then starts again.
    if (nodes == 0 || size == 0 || node < 0) {
      record_size(results, query, 0, 0);
      record_missing(size, 0);
      return false;
    }
    workspace.expect(nodes);
    const T limit = round_radius<T>(search.radius);
    int own = search.loop == Loop::bipartite ? INT32_MAX : int(query - first_point);
    const int seed = search.select == Select::uniform ? int(first_copy(graph, node)) : node;
    auto look_for_own = [&](int at) {
      if (own != INT32_MAX || search.select != Select::uniform) return;
      for_each_point_at(at_nodes, at, [&](int row) {
        if (row - first_point < own) own = int(row - first_point);
      });
    };
    look_for_own(node);
    if (seed != node) look_for_own(seed);

    // Each point is listed by its own node. For one off the surface, that node is in the table as
    // soon as a neighbour was expanded, since only interpolation has such points and it has no
    // limit.
    Candidates<T> found{workspace, size, nullptr, workspace.distances};
    auto list_points = [&](T bound) {
      found.point = workspace.sweep.next;
      return found.collect([&](auto add) {
        strided(workspace.claims.size(), [&](int i) {
          const int slot = workspace.touched[i], home = workspace.node[slot];
          for_each_point_at(at_nodes, home, [&](int row) {
            T best = workspace.sweep.label[slot];
            if (kInterpolate) {
              best = kInfinity<T>;
              for_each_join(graph, points.point(row), home, [&](int64_t to, T length) {
                best = std::fmin(best, workspace.label_of(int(to)) + length);
              });
            }
            const int point = int(row - first_point);
            if (best < limit && best <= bound && !(search.loop == Loop::drop && point == own))
              add(point, best);
          });
        });
      });
    };

    if (threadIdx.x == 0)
      for_each_join(graph, queries.point(query), node, [&](int64_t to, T length) {
        if (length < limit) workspace.offer(int(to), length);
      });
    // Unfinished distances are upper bounds, so the k-th lowest of them is one too. It is taken
    // again whenever the table has grown by a quarter.
    T bound = limit;
    int64_t due = search.select == Select::nearest ? search.nearest_needed() : INT64_MAX;
    workspace.spread(graph, limit, [&] {
      const int64_t claimed = workspace.claims.size();
      if (claimed < due) return bound;
      due = claimed + claimed / 4 + 1;
      if (!list_points(bound)) return bound = -1;
      return bound = found.kth(search.cap ? search.cap : 1, bound);
    });
    if (workspace.overflowed() || !list_points(bound)) return true;
    record_missing(size, found.write(search, int(seed - graph.nodes.ptr[example]), own, query,
                                     first_point, results, [](T distance) { return distance; }));
    return true;
  }

  __device__ void record_missing(int size, int kept) const {
    const int wanted = search.is_knn() ? search.quota(size) : kInterpolate;
    if (kept < wanted && results.totals && threadIdx.x == 0)
      add_to(&results.totals->missing, wanted - kept);
  }
};

// A warp takes each span of queries, so that no scan of all their sizes is needed.
template <class T>
__global__ void compact_kernel(Results<T> results, int64_t rows, int64_t* queries, int64_t* points,
                               T* distance, bool weighs) {
#pragma unroll 1
  for (int64_t span = blockIdx.x; span << results.span_bits < rows; span += gridDim.x) {
    const int64_t first = span << results.span_bits, end = (span + 1) << results.span_bits;
    const int64_t count = (end < rows ? end : rows) - first;
    if (weighs) {
      strided(count, [&](int64_t i) {
        distances_to_weights(results.distance + results.start_of(first + i),
                             results.sizes[first + i]);
      });
      __syncwarp();
    }
    int64_t at = 0;
    strided(span, [&](int64_t earlier) { at += results.totals->pairs_in_span[earlier]; });
    for (int step = 16; step > 0; step /= 2) at += __shfl_xor_sync(~0u, at, step);
#pragma unroll 1
    for (int64_t query = first; query < first + count; ++query) {
      const int64_t size = results.sizes[query], from = results.start_of(query);
      strided(size, [&](int64_t i) {
        queries[at + i] = query;
        points[at + i] = results.point[from + i];
        if (results.distance) distance[at + i] = results.distance[from + i];
      });
      at += size;
    }
  }
}

}  // namespace

template <class T>
void Kernels<T>::geodesic_search(const Queue& queue, Graph<T> graph, Cloud<T> points,
                                 PointsAtNodes at_nodes, Cloud<T> queries, int64_t rows,
                                 const int32_t* query_node, Search search, int largest,
                                 Results<T> results, Pass pass) {
  if (search.interpolates()) {
    run_queries<T>(
        queue, rows, largest,
        GeodesicJob<T, true>{graph, points, queries, at_nodes, query_node, search, results}, pass);
  } else {
    run_queries<T>(
        queue, rows, largest,
        GeodesicJob<T, false>{graph, points, queries, at_nodes, query_node, search, results}, pass);
  }
}

template <class T>
void Kernels<T>::compact(const Queue& queue, Results<T> results, int64_t rows, int64_t pairs,
                         bool flip, bool weighs, int64_t* out, T* distance) {
  const int64_t spans = pairs ? ((rows - 1) >> results.span_bits) + 1 : 0;
  launch(queue, compact_kernel<T>, {spans, 32, 0}, results, rows, flip ? out + pairs : out,
         flip ? out : out + pairs, distance, weighs);
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
