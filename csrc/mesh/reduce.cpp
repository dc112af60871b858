#include "reduce.h"

#include "../common/dijkstra.h"
#include "../common/parallel.h"

namespace geodesic::mesh {
namespace {

struct Nearest {
  double distance = kInfinity;
  int node = -1;
};

std::vector<Nearest> nearest_terminals(const Graph& graph, const std::vector<int>& terminal) {
  std::vector<Nearest> nearest(graph.num_nodes());
  Dijkstra<double> search;
  search.reset(graph.num_nodes());
  const auto relax = [&](int v) {
    graph.for_each_edge(v, [&, from = nearest[v]](int w, double length) {
      if (search.offer(w, from.distance + length)) nearest[w] = {from.distance + length, from.node};
    });
  };
  for (int v = 0; v < graph.num_nodes(); ++v) {
    if (terminal[v] >= 0) nearest[v] = {0, v}, search.offer(v, 0, false);
  }
  for (int v = 0; v < graph.num_nodes(); ++v) {
    if (terminal[v] >= 0) relax(v);
  }
  for (int v; (v = search.take()) >= 0;) relax(v);
  return nearest;
}

// Leaves in `search` the distances from `source` to the terminals that it gets an edge to.
void search_from(int source, const Graph& graph, const std::vector<Nearest>& nearest, double reach,
                 Dijkstra<double>& search) {
  search.reset(graph.num_nodes());
  search.offer(source, 0);
  for (int v; (v = search.take()) >= 0;) {
    graph.for_each_edge(v, [&, from = search.distance(v)](int w, double length) {
      const double through = from + length;
      if (through < search.distance(w))
        search.offer(w, through, nearest[w].distance > reach * through);
    });
  }
  for (size_t i = 0, count = search.visited().size(); i < count; ++i) {
    const auto [rest, v] = nearest[search.visited()[i]];
    const double distance = search.distance(search.visited()[i]);
    if (rest <= reach * distance) search.offer(v, distance + rest, false);
  }
}

}  // namespace

EdgeLists reduce(const Graph& graph, const std::vector<int>& terminal, double reach, int threads) {
  const std::vector<Nearest> nearest = nearest_terminals(graph, terminal);
  PerThread<Dijkstra<double>> searches(threads);
  PerThread<std::vector<Edge>> found(threads);
  parallel_for(graph.num_nodes(), threads, [&](int64_t source, int thread) {
    if (terminal[source] < 0) return;
    Dijkstra<double>& search = searches[thread];
    search_from(int(source), graph, nearest, reach, search);
    for (int v : search.visited()) {
      if (terminal[v] >= 0)
        found[thread].push_back({terminal[source], terminal[v], search.distance(v)});
    }
  });
  EdgeLists edges;
  for (int thread = 0; thread < threads; ++thread) edges.push_back(std::move(found[thread]));
  return edges;
}

}  // namespace geodesic::mesh
