// From a triangle soup to a mesh whose faces share their edges.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// Drops redundant faces, closes seams and T-junctions, and labels the parts. Returns the vertex
// that now stands for each original one; vertices keep their numbers.
//
// It is *edges* that are welded: those with coincident ends that are open or belong to different
// pieces. Coincident vertices alone prove nothing, since a hand may rest exactly on a hip.
// A part is what was connected as stored, or has been welded along an edge with just two faces.
std::vector<int> weld(Mesh& mesh);

}  // namespace geodesic::mesh
