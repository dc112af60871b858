// The size of a mesh, to which every tolerance is relative.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

// The ball around the surface's centre of mass that holds the used vertices. A dense cloud sampled
// from the mesh has the same one, however the mesh is turned or tessellated.
struct Frame {
  Vec3 centre{0, 0, 0};
  double radius = 1;

  explicit Frame(const Mesh& mesh);

  // Stray points are held at a distance whose square is still finite.
  Vec3 to_unit(Vec3 p) const {
    constexpr double kFar = 1e100;
    return upper(lower((p - centre) / radius, {kFar, kFar, kFar}), {-kFar, -kFar, -kFar});
  }
};

}  // namespace geodesic::mesh
