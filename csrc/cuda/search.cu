// Radius and kNN along a surface.
#include "../common/weights.h"
#include "candidates.cuh"

namespace geodesic {
namespace {

// With `kInterpolate` points may lie off the surface. The other searches save its registers.
template <class T, bool kInterpolate>
struct GeodesicJob {
  Graph<T> graph;
  Cloud<T> points, queries;
  Residents residents;
  const int32_t* query_node;
  Search search;
  Results<T> results;

  __device__ bool operator()(int64_t query, Workspace<T>& workspace) const {
    const int64_t example = queries.example_of(query), first_point = points.ptr[example];
    const int nodes = graph.nodes.size(example);
    if (nodes == 0 || points.size(example) == 0) return false;
    const int node = query_node ? query_node[query] : int(query);
    const T limit = round_radius<T>(search.radius);
    int own = search.loop == Loop::bipartite ? INT32_MAX : int(query - first_point);
    const int seed = search.select == Select::uniform ? int(first_copy(graph, node)) : node;
    auto look_for_own = [&](int at) {
      if (own != INT32_MAX || search.select != Select::uniform) return;
      for_each_resident(residents, at, [&](int row) {
        if (row - first_point < own) own = int(row - first_point);
      });
    };
    look_for_own(node);
    look_for_own(seed);

    // Each point is listed by its own node. For one off the surface, that node is in the table as
    // soon as a neighbour was expanded, since only interpolation has such points and it has no
    // limit.
    auto list_points = [&](Candidates<T>& found, T bound) {
      found = {workspace.sweep.next, workspace.sweep.from};
      return found.collect(workspace, [&](auto add) {
        strided(workspace.claims.size(), [&](int64_t i) {
          const int slot = workspace.touched[i], home = workspace.node[slot];
          for_each_resident(residents, home, [&](int row) {
            T best = workspace.sweep.label[slot];
            if (kInterpolate) {
              best = kInfinity<T>;
              for_each_join(graph, points.point(row), home, [&](int64_t to, T length) {
                best = std::fmin(best, workspace.label_of(int(to), nodes) + length);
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
        if (length < limit) workspace.offer(int(to), nodes, length);
      });
    // Unfinished distances are upper bounds, so the k-th lowest of them is one too. It is taken
    // again whenever the table has grown by a quarter.
    Candidates<T> found{};
    T bound = limit;
    int64_t due = search.select == Select::nearest ? search.nearest_needed() : INT64_MAX;
    workspace.spread(graph, nodes, limit, [&] {
      const int64_t claimed = workspace.claims.size();
      if (claimed < due) return bound;
      due = claimed + claimed / 4 + 1;
      if (!list_points(found, bound)) return bound = -1;
      return bound = found.kth(search.cap ? search.cap : 1, bound);
    });
    if (!workspace.overflowed() && list_points(found, bound))
      found.write(search, int(seed - graph.nodes.ptr[example]), own, query, first_point, results,
                  [](T distance) { return distance; });
    return true;
  }
};

}  // namespace

template <class T>
void Kernels<T>::geodesic_search(const Queue& queue, Graph<T> graph, Cloud<T> points,
                                 Residents residents, Cloud<T> queries, int64_t rows,
                                 const int32_t* query_node, Search search, int largest,
                                 Results<T> results) {
  if (search.interpolates()) {
    run_queries<T>(
        queue, rows, largest,
        GeodesicJob<T, true>{graph, points, queries, residents, query_node, search, results});
  } else {
    run_queries<T>(
        queue, rows, largest,
        GeodesicJob<T, false>{graph, points, queries, residents, query_node, search, results});
  }
}

template <class T>
void Kernels<T>::compact(const Queue& queue, Results<T> results, const int64_t* ends, int64_t rows,
                         int64_t pairs, int64_t* out, T* distance) {
  for_each(queue, pairs, [=] __device__(int64_t pair) {
    const int64_t query = partition_point(rows, [&](int64_t row) { return ends[row] <= pair; });
    const int64_t from =
        results.start ? pair : query * results.stride + pair - (query ? ends[query - 1] : 0);
    out[pair] = query;
    out[pairs + pair] = results.point[from];
    if (results.distance) distance[pair] = results.distance[from];
  });
}

template <class T>
void Kernels<T>::weigh(const Queue& queue, const int64_t* ends, int64_t rows, T* distance) {
  for_each(queue, rows, [=] __device__(int64_t row) {
    const int64_t start = row ? ends[row - 1] : 0;
    distances_to_weights(distance + start, ends[row] - start);
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
