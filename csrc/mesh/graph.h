// An undirected graph in compressed rows.
#pragma once

#include "../common/csr.h"
#include "mesh.h"

namespace geodesic::mesh {

// Edges as the threads found them. Neither their order nor their direction matters.
using EdgeLists = std::vector<std::vector<Edge>>;

template <class Real>
struct CsrGraph {
  std::vector<int64_t> rowptr{0};
  std::vector<int> col;
  std::vector<Real> length;
};

struct Graph : CsrGraph<double> {
  Graph() = default;
  // Holds each edge in both directions, in rows sorted by column. Of repeated edges it keeps the
  // shortest, and it drops loops.
  Graph(int num_nodes, EdgeLists edges);

  int num_nodes() const { return int(rowptr.size()) - 1; }

  // Calls `body(neighbor, length)`.
  template <class Body>
  void for_each_edge(int node, Body body) const {
    for (int64_t e = rowptr[node], end = rowptr[node + 1]; e < end; ++e) body(col[e], length[e]);
  }

  // The first edge of row `node` whose column is at least `other`, or the end of the row.
  int64_t lower_bound(int node, int other) const {
    return std::lower_bound(col.data() + rowptr[node], col.data() + rowptr[node + 1], other) -
           col.data();
  }
};

}  // namespace geodesic::mesh
