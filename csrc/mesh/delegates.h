// What keeps the work linear where thousands of vertices crowd along a rim, as on a CAD cylinder.
//
// A rim is a chain of the short sides of needle-like triangles. Vertices have pseudo-random ranks,
// and a vertex's delegate is the nearest one along its rim that ranks before it. A path that is far
// longer than the way to the delegate may as well go by it. Half of a rim's vertices then look
// twice as far as all do, a quarter four times as far, and so on. Delegates stay on the rim because
// a vertex behind it would itself leave the long paths to the rim.
#pragma once

#include "../common/hashes.h"
#include "graph.h"
#include "intrinsic.h"

namespace geodesic::mesh {

// From 0 to 1, and different for each vertex.
inline double rank(int vertex) { return (mix32(uint32_t(vertex) + 0x9e3779b9u) + 1.0) / 0x1p32; }

struct Delegate {
  int vertex = -1;
  double range = kInfinity;  // Going by the delegate adds little to a path longer than this.
};

// One for each vertex, or none at all if the mesh has no crowded rim.
std::vector<Delegate> find_delegates(const std::vector<TriangleSide>& sides, int num_vertices,
                                     double tolerance);

// The edges of `graph` less those that are far beyond the range of one end, and that its delegate
// has as well.
EdgeLists without_delegated(const Graph& graph, const std::vector<Delegate>& delegates);

}  // namespace geodesic::mesh
