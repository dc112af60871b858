#include "frame.h"

#include "topology.h"

namespace geodesic::mesh {

Frame::Frame(const Mesh& mesh) {
  const std::vector<int> used = used_vertices(mesh);
  if (used.empty()) return;
  // A first frame from the box keeps the products below in range at any scale.
  Box box;
  for (int v : used) box.add(mesh.pos[v]);
  centre = box.centre();
  const double size = box.half_size()[longest_axis(box.half_size())];
  if (size == 0) return;
  if (size > 1e300) throw std::invalid_argument("the mesh is too large to measure; scale it down");
  radius = size;

  Vec3 moment{0, 0, 0};
  double area = 0, farthest2 = 0;
  for (int face = 0; face < mesh.num_faces(); ++face) {
    Triangle t = mesh.triangle(face);
    for (Vec3& p : t) p = to_unit(p);
    const double weight = norm(area_vector(t));
    moment = moment + weight * (t[0] + t[1] + t[2]), area += weight;
  }
  const Vec3 mean = area > 0 ? moment / (3 * area) : moment;
  for (int v : used) farthest2 = std::max(farthest2, norm2(to_unit(mesh.pos[v]) - mean));
  centre = centre + size * mean, radius = size * std::sqrt(farthest2);
}

}  // namespace geodesic::mesh
