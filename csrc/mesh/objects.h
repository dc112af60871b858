// Tells a scene of separate objects from one object that is made of parts.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// Returns a vertex of each object, or nothing if the mesh is one, and drops the contacts that would
// connect two of them. An object is a closed piece that is a large share of the mesh, and together
// they are nearly all of it. Parts are one piece if they meet at an angle, as a leg meets a table,
// and not if they merely graze, as two balls do.
std::vector<int> separate_objects(const Mesh& mesh, std::vector<Contact>& contacts);

}  // namespace geodesic::mesh
