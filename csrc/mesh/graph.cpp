#include "graph.h"

namespace geodesic::mesh {

// Counting sorts only. Edges are bucketed by their higher end and cleared of repeats. Writing the
// buckets out in order sorts each row's higher columns, and mirroring those sorts its lower ones.
Graph::Graph(int num_nodes, EdgeLists edges) {
  InterruptCounter interrupt;
  rowptr.assign(num_nodes + 1, 0);
  CsrBuilder buckets(num_nodes);
  for (const auto& list : edges) {
    for (const Edge& e : list) buckets.count(std::max(e.a, e.b));
  }
  std::vector<int> low(buckets.scan());
  std::vector<double> shortest(low.size());
  for (auto& list : edges) {
    for (const Edge& e : list) {
      interrupt.add();
      const int64_t i = buckets.place(std::max(e.a, e.b));
      low[i] = std::min(e.a, e.b), shortest[i] = e.length;
    }
    list = std::vector<Edge>();
  }

  std::vector<int64_t> ptr = buckets.finish(), slot(num_nodes, -1), cursor(num_nodes);
  int64_t kept = 0, begin = 0;
  for (int high = 0; high < num_nodes; ++high, interrupt.add()) {
    const int64_t first = kept;
    for (int64_t i = begin; i < ptr[high + 1]; ++i) {
      int64_t& s = slot[low[i]];
      if (s >= first) {
        shortest[s] = std::min(shortest[s], shortest[i]);
      } else if (low[i] != high) {
        s = kept++;
        low[s] = low[i], shortest[s] = shortest[i];
        ++rowptr[low[i] + 1];
      }
    }
    begin = ptr[high + 1], ptr[high + 1] = kept;
    rowptr[high + 1] += cursor[high] = kept - first;
  }
  std::partial_sum(rowptr.begin(), rowptr.end(), rowptr.begin());
  col.resize(2 * kept), length.resize(2 * kept);

  const auto append = [&](int row, int column, double value) {
    col[cursor[row]] = column, length[cursor[row]++] = value;
  };
  for (int v = 0; v < num_nodes; ++v) cursor[v] += rowptr[v];
  for (int64_t high = 0, i = 0; high < num_nodes; ++high, interrupt.add()) {
    for (; i < ptr[high + 1]; ++i) append(low[i], int(high), shortest[i]);
  }
  std::copy(rowptr.begin(), rowptr.end() - 1, cursor.begin());
  for (int v = 0; v < num_nodes; ++v, interrupt.add()) {
    for (int64_t i = cursor[v]; i < rowptr[v + 1]; ++i) append(col[i], v, length[i]);
  }
}

}  // namespace geodesic::mesh
