#include "reduce.h"

#include <queue>

#include "../common/parallel.h"

namespace geodesic::mesh {
namespace {

struct Waiting {
  double distance;
  int node;
  bool operator<(const Waiting& other) const { return distance > other.distance; }
};

using Heap = std::priority_queue<Waiting>;

struct Nearest {
  double distance = kInfinity;
  int node = -1;
};

std::vector<Nearest> nearest_terminals(const Graph& graph, const std::vector<int>& terminal) {
  std::vector<Nearest> nearest(graph.num_nodes());
  Heap heap;
  const auto relax = [&](int v) {
    const Nearest from = nearest[v];
    for (int64_t e = graph.rowptr[v]; e < graph.rowptr[v + 1]; ++e) {
      const double through = from.distance + graph.length[e];
      if (through >= nearest[graph.col[e]].distance) continue;
      nearest[graph.col[e]] = {through, from.node};
      heap.push({through, graph.col[e]});
    }
  };
  for (int v = 0; v < graph.num_nodes(); ++v) {
    if (terminal[v] >= 0) nearest[v] = {0, v};
  }
  for (int v = 0; v < graph.num_nodes(); ++v) {
    if (terminal[v] >= 0) relax(v);
  }
  while (!heap.empty()) {
    const auto [distance, v] = heap.top();
    heap.pop();
    if (distance == nearest[v].distance) relax(v);
  }
  return nearest;
}

// One for each thread, a cache line apart.
class alignas(128) Reducer {
 public:
  Reducer(const Graph& graph, const std::vector<Nearest>& nearest, double reach)
      : graph_(graph), nearest_(nearest), reach_(reach), distance_(graph.num_nodes(), kInfinity) {}

  void search(int source, const std::vector<int>& terminal) {
    distance_[source] = 0;
    reached_.assign(1, source);
    for (heap_.push({0, source}); !heap_.empty();) {
      const auto [distance, v] = heap_.top();
      heap_.pop();
      if (distance != distance_[v]) continue;
      for (int64_t e = graph_.rowptr[v]; e < graph_.rowptr[v + 1]; ++e) {
        const int w = graph_.col[e];
        const double through = distance + graph_.length[e];
        if (through >= distance_[w]) continue;
        lower_to(w, through);
        if (nearest_[w].distance > reach_ * through) heap_.push({through, w});
      }
    }
    for (size_t i = 0, count = reached_.size(); i < count; ++i) {
      const auto [rest, v] = nearest_[reached_[i]];
      const double distance = distance_[reached_[i]];
      if (rest <= reach_ * distance) lower_to(v, std::min(distance_[v], distance + rest));
    }
    for (int v : reached_) {
      if (terminal[v] >= 0) edges.push_back({terminal[source], terminal[v], distance_[v]});
      distance_[v] = kInfinity;
    }
  }

  std::vector<Edge> edges;

 private:
  void lower_to(int v, double distance) {
    if (distance_[v] == kInfinity) reached_.push_back(v);
    distance_[v] = distance;
  }

  const Graph& graph_;
  const std::vector<Nearest>& nearest_;
  double reach_;
  std::vector<double> distance_;
  std::vector<int> reached_;
  Heap heap_;
};

}  // namespace

EdgeLists reduce(const Graph& graph, const std::vector<int>& terminal, double reach, int threads) {
  const std::vector<Nearest> nearest = nearest_terminals(graph, terminal);
  std::vector<Reducer> reducers(threads, Reducer(graph, nearest, reach));
  parallel_for(graph.num_nodes(), threads, [&](int64_t v, int thread) {
    if (terminal[v] >= 0) reducers[thread].search(int(v), terminal);
  });
  EdgeLists edges;
  for (Reducer& reducer : reducers) edges.push_back(std::move(reducer.edges));
  return edges;
}

}  // namespace geodesic::mesh
