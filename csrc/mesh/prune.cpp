#include "prune.h"

#include "../common/parallel.h"

namespace geodesic::mesh {
namespace {

// One for each thread, a cache line apart.
struct alignas(128) Scratch {
  std::vector<double> direct;  // the length of the node's edge to each other; 0 once replaced
  std::vector<std::pair<double, int>> order;
};

// Takes a node's edges shortest first. Each that is still needed rules out those it leads towards.
void mark_needed(const Graph& graph, int node, double slack, Scratch& scratch,
                 std::vector<char>& needed) {
  auto& [direct, order] = scratch;
  const int64_t begin = graph.rowptr[node], end = graph.rowptr[node + 1];
  order.clear();
  for (int64_t e = begin; e < end; ++e) {
    direct[graph.col[e]] = graph.length[e];
    order.emplace_back(graph.length[e], int(e - begin));
  }
  std::sort(order.begin(), order.end());
  for (const auto& [first, offset] : order) {
    const int via = graph.col[begin + offset];
    needed[begin + offset] = direct[via] == first;
    if (!needed[begin + offset]) continue;
    const auto go_on = [&, first = first, &direct = direct](int64_t e) {
      double& length = direct[graph.col[e]];
      // Both steps must be strictly shorter, or two edges could each replace the other.
      const double second = graph.length[e];
      const bool replaced =
          (std::max(first, second) < length) & ((1 - slack) * first + second <= length);
      length = replaced ? 0 : length;
    };
    const int64_t via_begin = graph.rowptr[via], via_end = graph.rowptr[via + 1];
    if (via_end - via_begin <= 16 * (end - begin)) {
      for (int64_t e = via_begin; e < via_end; ++e) go_on(e);
      continue;
    }
    // The centre of a fan has too many edges for each of its neighbours to read them all.
    for (int64_t own = begin; own < end; ++own) {
      const int64_t e = graph.lower_bound(via, graph.col[own]);
      if (e < via_end) go_on(e);
    }
  }
  for (int64_t e = begin; e < end; ++e) direct[graph.col[e]] = 0;
}

}  // namespace

EdgeLists prune(const Graph& graph, double slack, int threads) {
  std::vector<char> needed(graph.col.size());
  std::vector<Scratch> scratch(threads, {std::vector<double>(graph.num_nodes()), {}});
  parallel_for(graph.num_nodes(), threads, [&](int64_t node, int thread) {
    mark_needed(graph, int(node), slack, scratch[thread], needed);
  });

  // An edge stays if both its ends need it. Rows are sorted, so a cursor finds the way back.
  EdgeLists edges(1);
  std::vector<int64_t> back(graph.rowptr);
  for (int node = 0; node < graph.num_nodes(); ++node) {
    for (int64_t e = back[node]; e < graph.rowptr[node + 1]; ++e) {
      if (needed[back[graph.col[e]]++] & needed[e]) {
        edges[0].push_back({node, graph.col[e], graph.length[e]});
      }
    }
  }
  return edges;
}

}  // namespace geodesic::mesh
