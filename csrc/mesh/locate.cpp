#include "locate.h"

#include <cstdio>

#include "../common/parallel.h"
#include "topology.h"

namespace geodesic::mesh {
namespace {

// How far from the mesh a cloud may be, as a share of its radius: room for jitter and scan noise.
constexpr double kMeanOffset = 0.01, kMaxOffset = 0.1;

void require_on_mesh(const std::vector<Vec3>& points, const std::vector<double>& offset,
                     double rounding) {
  Box box;
  for (Vec3 p : points) box.add(p);
  // A cloud at a far smaller scale can lie close to one face, but not close for its own size.
  const double radius = std::clamp(norm(box.half_size()), 0.01, 1.0);
  const double mean = std::accumulate(offset.begin(), offset.end(), 0.0) / offset.size();
  const double most = *std::max_element(offset.begin(), offset.end());
  if (mean <= kMeanOffset * radius + rounding && most <= kMaxOffset * radius + rounding) return;
  char message[400];
  std::snprintf(message, sizeof message,
                "'points' do not lie on the mesh: they are %.3g%% of the shape's radius from it on "
                "average and up to %.3g%% (at most %g%% and %g%% are accepted); give 'pos' the "
                "scale, centre and axes of 'points', or use Surface.from_points",
                100 * mean / radius, 100 * most / radius, 100 * kMeanOffset, 100 * kMaxOffset);
  throw std::invalid_argument(message);
}

}  // namespace

std::vector<SurfacePoint> locate(const Mesh& mesh, const BoxTree& tree,
                                 const std::vector<Vec3>& points, double rounding, int threads) {
  if (points.empty()) return {};
  if (mesh.faces.empty()) {
    throw std::invalid_argument(
        "'points' do not lie on the mesh: it has no faces; use Surface.from_points for a bare "
        "cloud");
  }
  std::vector<SurfacePoint> locations(points.size());
  std::vector<double> offset(points.size());
  parallel_for(points.size(), threads, [&](int64_t i, int) {
    const Vec3 p = points[i];
    double least = kInfinity, reach2 = kInfinity;
    std::vector<std::pair<int, Closest>> near;
    tree.search({p, p}, reach2, [&](int face) {
      const Closest closest = closest_on_triangle(mesh.triangle(face), p);
      if (closest.distance2 > reach2) return;
      near.emplace_back(face, closest);
      least = std::min(least, std::sqrt(closest.distance2));
      reach2 = (least + kWeldDistance) * (least + kWeldDistance);
    });
    // CAD models often hold a sheet twice. The first face wins a tie, or rounding would deal
    // neighbouring points out to both copies.
    locations[i].face = mesh.num_faces();
    for (const auto& [face, closest] : near) {
      if (closest.distance2 <= reach2 && face < locations[i].face)
        locations[i] = {face, closest.weights};
    }
    offset[i] = least;
  });
  require_on_mesh(points, offset, rounding);
  return locations;
}

std::vector<int> nearest_vertices(const Mesh& mesh, const std::vector<Vec3>& points) {
  const std::vector<int> used = used_vertices(mesh);
  const BoxTree tree = BoxTree::of_vertices(mesh, used);
  std::vector<int> nearest(points.size());
  for (size_t i = 0; i < points.size(); ++i) {
    double least2 = kInfinity;
    tree.search({points[i], points[i]}, least2, [&](int item) {
      least2 = norm2(mesh.pos[used[item]] - points[i]);
      nearest[i] = used[item];
    });
  }
  return nearest;
}

}  // namespace geodesic::mesh
