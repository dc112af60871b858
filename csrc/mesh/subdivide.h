// Adding vertices to a mesh without changing its shape.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// Makes a vertex of every location and returns its number. Locations at one place share a vertex,
// and a location on an edge splits every face of that edge. `existing`, if given, names the vertex
// to use for each location instead of a new one.
std::vector<int> subdivide(Mesh& mesh, const std::vector<SurfacePoint>& locations,
                           const std::vector<int>& existing = {});

// Halves edges until none is longer than `max_length`.
void split_long_edges(Mesh& mesh, double max_length, int64_t most_faces);

}  // namespace geodesic::mesh
