// Dropping the edges that others replace.
#pragma once

#include "graph.h"

namespace geodesic::mesh {

// The edges of `graph` less those that two shorter ones replace, with a detour of at most `slack`
// times the first of the two. What was connected stays connected.
EdgeLists prune(const Graph& graph, double slack, int threads);

}  // namespace geodesic::mesh
