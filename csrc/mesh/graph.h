// An undirected graph in compressed rows.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// Edges as the threads found them. Neither their order nor their direction matters.
using EdgeLists = std::vector<std::vector<Edge>>;

struct Graph {
  std::vector<int64_t> rowptr{0};
  std::vector<int> col;
  std::vector<double> length;

  Graph() = default;
  // Holds each edge in both directions, in rows sorted by column. Of repeated edges it keeps the
  // shortest, and it drops loops.
  Graph(int num_nodes, EdgeLists edges);

  int num_nodes() const { return int(rowptr.size()) - 1; }
};

}  // namespace geodesic::mesh
