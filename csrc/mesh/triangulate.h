// The Delaunay triangulation of points in one triangle.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// Points lie on an integer grid of barycentric coordinates. Which side of a line they are on is
// then exact, so the result is a valid triangulation however thin the triangle.
constexpr int64_t kGridSize = int64_t{1} << 30;

struct GridPoint {
  int64_t u, v;  // the weights of corners 1 and 2, times kGridSize
  int vertex;
};

// Appends to `out` the faces that cover `face`, whose corners are at `shape`. The points are
// distinct, inside it or on its sides, and none is a corner.
void triangulate(const Face& face, const Triangle& shape, std::vector<GridPoint> points,
                 std::vector<Face>& out);

}  // namespace geodesic::mesh
