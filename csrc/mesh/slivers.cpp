#include "slivers.h"

#include <set>

namespace geodesic::mesh {

std::vector<bool> redundant_slivers(const Mesh& mesh, double spacing) {
  const double widest = spacing / 8, shortest = 2 * spacing, cell_size = spacing / 2;
  std::vector<bool> redundant(mesh.num_faces());
  std::set<std::array<uint64_t, 4>> seen;
  for (int face = 0; face < mesh.num_faces(); ++face) {
    const Triangle t = mesh.triangle(face);
    const auto [low, high] =
        std::minmax({norm2(t[1] - t[0]), norm2(t[2] - t[1]), norm2(t[0] - t[2])});
    if (low > widest * widest || high < shortest * shortest) continue;
    std::array<uint64_t, 4> key{};
    for (int corner = 0; corner < 3; ++corner) key[corner] = grid_cell(t[corner], cell_size);
    std::sort(key.begin(), key.begin() + 3);
    key[3] = 6 * uint64_t(mesh.faces[face].part) + direction(area_vector(t));
    redundant[face] = !seen.insert(key).second;
  }
  return redundant;
}

}  // namespace geodesic::mesh
