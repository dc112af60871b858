// Tells a scene of separate objects from one object that is made of parts.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

struct Objects {
  std::vector<int> vertices;  // one of each, or none if the mesh is one object
  // Whether one is put together from parts. Those are placed by eye, so that a touch or a hair's
  // breadth between two such objects is more likely a joint.
  bool assembled = false;
};

// An object is a closed piece that is a large share of the mesh, and together they are nearly all
// of it. Parts are one piece if they meet at an angle, as a leg meets a table, and not if they
// merely graze, as two balls do. Unless the objects are assembled, this drops the contacts that
// would connect two of them.
Objects separate_objects(const Mesh& mesh, std::vector<Contact>& contacts);

}  // namespace geodesic::mesh
