// The surface as triangles known only by the lengths of their sides.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// One side of one triangle. Triangles have no winding; `tail < head`.
struct TriangleSide {
  int tail, head;
  int at_tail, at_head;  // the triangle's other two sides
  int ring;              // the next side of the same edge, as in `edge_rings`
  int apex;              // the triangle's third vertex
  double length;
};

// The same surface on the same vertices, with edges flipped towards the intrinsic Delaunay
// triangulation. Its edges are straight paths over the faces of `mesh`. It has few of the long,
// thin triangles that a path would have to cross by the hundred.
std::vector<TriangleSide> intrinsic_triangles(const Mesh& mesh);

// Where the apex lies if the side runs from (0, 0) to (length, 0). y >= 0.
inline Vec2 apex_position(const std::vector<TriangleSide>& sides, const TriangleSide& side) {
  const double a = sides[side.at_tail].length, b = sides[side.at_head].length;
  const double x = 0.5 * (side.length + (a - b) * (a + b) / side.length);
  return {x, std::sqrt(std::max(0.0, (a - x) * (a + x)))};
}

// Unfolding across a shorter edge would magnify rounding, and its ends serve as well.
constexpr double kLeastLength = 1e-9;

}  // namespace geodesic::mesh
