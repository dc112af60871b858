#include "subdivide.h"

#include <tuple>

#include "../common/csr.h"
#include "topology.h"
#include "triangulate.h"

namespace geodesic::mesh {
namespace {

// A location this close to a corner or a side is on it: about the rounding of float32.
constexpr double kSnapDistance = 2e-7;

// On a face's grid. One on an edge has the edge's lowest half-edge and its place along it.
struct GridLocation {
  int face, half;  // half is -1 inside the face
  int64_t u, v;
  int location;
  auto place() const { return std::tie(face, half, u, v); }
};

int64_t to_grid(double weight, int64_t most) {
  return std::clamp<int64_t>(int64_t(weight * kGridSize + 0.5), 1, most);
}

// The same place along another half-edge of the same edge.
int64_t along(const Mesh& mesh, int from, int to, int64_t offset) {
  return mesh.tail(from) == mesh.tail(to) ? offset : kGridSize - offset;
}

GridLocation place(const Mesh& mesh, const std::vector<int>& ring, const SurfacePoint& location,
                   int index) {
  const Triangle t = mesh.triangle(location.face);
  const Weights& w = location.weights;
  const Vec3 p = at(t, w);
  // A location made on a side stays on that side, though a sliver's other sides are as near.
  const int least = int(std::min_element(w.begin(), w.end()) - w.begin());
  for (int side : {next(least), previous(least), least}) {
    const double fraction = closest_on_segment(t[side], t[next(side)], p);
    if (norm2(lerp(t[side], t[next(side)], fraction) - p) > kSnapDistance * kSnapDistance) continue;
    const int half = 3 * location.face + side;
    int lowest = half;
    for (int other = ring[half]; other != half; other = ring[other])
      lowest = std::min(lowest, other);
    return {lowest / 3, lowest, along(mesh, half, lowest, to_grid(fraction, kGridSize - 1)), 0,
            index};
  }
  const int64_t u = to_grid(w[1], kGridSize - 2);
  return {location.face, -1, u, to_grid(w[2], kGridSize - 1 - u), index};
}

GridPoint on_grid_side(int side, int64_t offset, int vertex) {
  if (side == 0) return {offset, 0, vertex};
  if (side == 1) return {kGridSize - offset, offset, vertex};
  return {0, kGridSize - offset, vertex};
}

// Replaces each face that has points by their triangulation, in place, so faces keep their order.
void replace_faces(Mesh& mesh, const std::vector<std::pair<int, GridPoint>>& added) {
  const auto points =
      group_by_row(mesh.num_faces(), added.size(), [&](int64_t i) { return added[i]; });
  std::vector<Face> faces;
  faces.reserve(mesh.faces.size() + 2 * added.size());
  for (int face = 0; face < mesh.num_faces(); ++face) {
    if (points.begin(face) == points.end(face)) {
      faces.push_back(mesh.faces[face]);
    } else {
      triangulate(mesh.faces[face], mesh.triangle(face), {points.begin(face), points.end(face)},
                  faces);
    }
  }
  mesh.faces = std::move(faces);
}

}  // namespace

std::vector<int> subdivide(Mesh& mesh, const std::vector<SurfacePoint>& locations,
                           const std::vector<int>& existing) {
  if (locations.empty()) return {};
  const std::vector<int> ring = edge_rings(mesh);
  std::vector<int> vertex(locations.size(), -1);
  std::vector<GridLocation> placed;
  for (int i = 0; i < int(locations.size()); ++i) {
    const Vec3 p = at(mesh.triangle(locations[i].face), locations[i].weights);
    for (int v : mesh.faces[locations[i].face].vertex) {
      if (norm2(mesh.pos[v] - p) <= kSnapDistance * kSnapDistance) vertex[i] = v;
    }
    if (vertex[i] < 0) placed.push_back(place(mesh, ring, locations[i], i));
  }
  std::stable_sort(placed.begin(), placed.end(), [](const GridLocation& a, const GridLocation& b) {
    return a.place() < b.place();
  });

  std::vector<std::pair<int, GridPoint>> added;
  for (size_t i = 0; i < placed.size(); ++i) {
    const auto [face, first_half, u, v, location] = placed[i];
    if (i > 0 && placed[i - 1].place() == placed[i].place()) {
      vertex[location] = vertex[placed[i - 1].location];
      continue;
    }
    vertex[location] = existing.empty() ? mesh.num_vertices() : existing[location];
    const double s = double(u) / kGridSize, t = double(v) / kGridSize;
    const Weights weights = first_half < 0 ? Weights{1 - s - t, s, t} : on_side(first_half % 3, s);
    if (existing.empty()) mesh.pos.push_back(at(mesh.triangle(face), weights));
    if (first_half < 0) {
      added.push_back({face, {u, v, vertex[location]}});
      continue;
    }
    int half = first_half;
    do {
      const int64_t offset = along(mesh, first_half, half, u);
      added.push_back({half / 3, on_grid_side(half % 3, offset, vertex[location])});
      half = ring[half];
    } while (half != first_half);
    require_room(mesh.faces.size() + 2 * added.size(), "faces", "simplify the mesh");
  }
  replace_faces(mesh, added);
  return vertex;
}

void split_long_edges(Mesh& mesh, double max_length, int64_t most_faces) {
  // Too fine a split is refused before it has taken the memory.
  double expected = 0;
  for (int face = 0; face < mesh.num_faces(); ++face) {
    const Triangle t = mesh.triangle(face);
    expected += (3 * norm(area_vector(t)) / max_length + norm(t[1] - t[0]) + norm(t[2] - t[0])) /
                max_length;
  }
  require_room(expected, "faces", "raise 'max_edge_length'", most_faces);

  for (int before = -1; before != mesh.num_vertices();) {
    before = mesh.num_vertices();
    std::vector<SurfacePoint> middles;
    for (int half = 0; half < mesh.num_half_edges(); ++half) {
      const int a = mesh.tail(half), b = mesh.head(half);
      if (norm(mesh.pos[a] - mesh.pos[b]) > max_length) {
        middles.push_back({half / 3, on_side(half % 3, 0.5)});
      }
    }
    subdivide(mesh, middles);
  }
}

}  // namespace geodesic::mesh
