// Which faces share an edge, and which vertices are connected.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// For each half-edge, the next one between the same two vertices. Following it visits them all and
// comes back, so `ring[h] == h` marks an *open* edge, which has one face.
std::vector<int> edge_rings(const Mesh& mesh);

// The vertices that faces connect.
DisjointSets connected_vertices(const Mesh& mesh);

// The vertices that have a face, in order.
std::vector<int> used_vertices(const Mesh& mesh);

// Drops the faces that name a vertex twice, and all but the first of those on the same vertices.
void drop_redundant_faces(Mesh& mesh);

}  // namespace geodesic::mesh
