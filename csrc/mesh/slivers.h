// Long, thin faces that lie side by side, as CAD programs cut cylinders and cones into.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// Marks each sliver that has an unmarked one of the same part and direction within about `spacing`
// all along it. The boxes of slivers overlap by the thousand, so a search for where parts meet or
// come closest stays linear only if it leaves out the pairs of two marked ones.
std::vector<bool> redundant_slivers(const Mesh& mesh, double spacing);

}  // namespace geodesic::mesh
