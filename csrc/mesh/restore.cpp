#include "restore.h"

namespace geodesic::mesh {

std::optional<Graph> restore(const Stored& stored) {
  const auto& [pos, dim, ptr, low, high, stretch, examples, edges] = stored;
  const int64_t nodes = ptr[examples];
  Graph graph;
  graph.rowptr.assign(nodes + 1, 0);
  for (int64_t e = 0, example = 0; e < edges; ++e) {
    const int64_t a = low[e], b = high[e];
    if (a < 0 || a >= b || b >= nodes) return {};
    if (e > 0 && std::pair(low[e - 1], high[e - 1]) >= std::pair(a, b)) return {};
    while (ptr[example + 1] <= a) ++example;
    if (b >= ptr[example + 1] || !(stretch[e] > 0)) return {};
    ++graph.rowptr[a + 1], ++graph.rowptr[b + 1];
  }
  std::partial_sum(graph.rowptr.begin(), graph.rowptr.end(), graph.rowptr.begin());

  // In this order a row gets its lower columns first, and both halves come out sorted.
  graph.col.resize(2 * edges), graph.length.resize(2 * edges);
  std::vector<int64_t> cursor(graph.rowptr);
  for (int64_t e = 0; e < edges; ++e) {
    const int64_t a = low[e], b = high[e], forth = cursor[a]++, back = cursor[b]++;
    double chord2 = 0;
    for (int64_t axis = 0; axis < dim; ++axis) {
      const double offset = pos[a * dim + axis] - pos[b * dim + axis];
      chord2 += offset * offset;
    }
    graph.col[forth] = int(b), graph.col[back] = int(a);
    graph.length[forth] = graph.length[back] = stretch[e] * std::sqrt(chord2);
  }
  return graph;
}

}  // namespace geodesic::mesh
