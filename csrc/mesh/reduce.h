// From a graph on all the builder's vertices to a small one on the caller's.
#pragma once

#include "graph.h"

namespace geodesic::mesh {

// Edges between terminals, each as long as a path of `graph`. `terminal[v]` is the number that node
// v has in the result, or -1 if it is to go.
//
// Dijkstra's search runs from each terminal. It ends at a node whose nearest terminal is closer
// than `reach` times the distance so far, with an edge to that terminal: a path through the node
// may as well go by it. So no distance grows by more than (1 + reach) / (1 - reach), however
// unevenly the terminals are spread, and what was connected stays connected. With evenly spread
// terminals, about 1 / reach^2 searches pass each node.
EdgeLists reduce(const Graph& graph, const std::vector<int>& terminal, double reach, int threads);

}  // namespace geodesic::mesh
