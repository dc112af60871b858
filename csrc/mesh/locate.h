// Where a cloud's points are on its mesh.
#pragma once

#include "box_tree.h"

namespace geodesic::mesh {

// The closest place to each point; `tree` holds the faces. Throws if the cloud is not on the mesh.
// `rounding` is how far the precision of the caller's coordinates alone can move a point.
std::vector<SurfacePoint> locate(const Mesh& mesh, const BoxTree& tree,
                                 const std::vector<Vec3>& points, double rounding, int threads);

// The closest vertex with a face to each point.
std::vector<int> nearest_vertices(const Mesh& mesh, const std::vector<Vec3>& points);

}  // namespace geodesic::mesh
