#include "weld.h"

#include "box_tree.h"
#include "subdivide.h"
#include "topology.h"

namespace geodesic::mesh {
namespace {

// How far each vertex may move: less where the faces are so small that they would collapse.
std::vector<double> weld_distances(const Mesh& mesh) {
  std::vector<double> longest2(mesh.num_vertices(), 0);
  for (int half = 0; half < mesh.num_half_edges(); ++half) {
    const int a = mesh.tail(half), b = mesh.head(half);
    const double length2 = norm2(mesh.pos[a] - mesh.pos[b]);
    for (int v : {a, b}) longest2[v] = std::max(longest2[v], length2);
  }
  for (double& x : longest2)
    x = x > 0 ? std::min(kWeldDistance, 0.01 * std::sqrt(x)) : kWeldDistance;
  return longest2;
}

// Names, for each vertex, one vertex that stands for all those at the same spot.
std::vector<int> find_spots(const Mesh& mesh) {
  // Sorted along a direction that no modeller aligns anything with, only near vertices are close.
  constexpr Vec3 kDirection{0.4172913, 0.6329741, 0.6520824};
  std::vector<std::pair<double, int>> order(mesh.num_vertices()), spots;
  for (int v = 0; v < mesh.num_vertices(); ++v) order[v] = {dot(mesh.pos[v], kDirection), v};
  std::sort(order.begin(), order.end());

  const std::vector<double> reach = weld_distances(mesh);
  std::vector<int> spot(mesh.num_vertices());
  for (const auto& [height, v] : order) {
    spot[v] = v;
    for (auto it = spots.rbegin(); it != spots.rend() && height - it->first <= reach[v]; ++it) {
      const double limit = std::min(reach[v], reach[it->second]);
      if (norm2(mesh.pos[v] - mesh.pos[it->second]) <= limit * limit) {
        spot[v] = it->second;
        break;
      }
    }
    if (spot[v] == v) spots.emplace_back(height, v);
  }
  return spot;
}

void weld_edges(Mesh& mesh, const std::vector<int>& spot, DisjointSets& welded) {
  Mesh by_spot = mesh;
  for (Face& face : by_spot.faces) {
    for (int& v : face.vertex) v = spot[v];
  }
  const std::vector<int> ring = edge_rings(mesh), coincident = edge_rings(by_spot);
  DisjointSets pieces = connected_vertices(mesh);
  std::vector<bool> done(ring.size());
  std::vector<int> group;
  for (int start = 0; start < mesh.num_half_edges(); ++start) {
    group.clear();
    bool one_piece = true;
    for (int half = start; !done[half]; half = coincident[half]) {
      done[half] = true;
      group.push_back(half);
      one_piece &= pieces.find(mesh.tail(half)) == pieces.find(mesh.tail(start));
    }
    int first = -1;
    for (int half : group) {
      if (one_piece && ring[half] != half) continue;
      if (first < 0) first = half;
      const bool aligned = by_spot.tail(half) == by_spot.tail(first);
      welded.unite(mesh.tail(first), aligned ? mesh.tail(half) : mesh.head(half));
      welded.unite(mesh.head(first), aligned ? mesh.head(half) : mesh.tail(half));
    }
  }
  for (Face& face : mesh.faces) {
    for (int& v : face.vertex) v = welded.find(v);
  }
  drop_redundant_faces(mesh);
}

// Where a short open edge runs along a longer one, splits the longer at the other's ends.
// Returns whether there was such a place.
bool split_t_junctions(Mesh& mesh) {
  const std::vector<int> ring = edge_rings(mesh);
  std::vector<int> open;
  for (int half = 0; half < mesh.num_half_edges(); ++half) {
    if (ring[half] == half) open.push_back(half);
  }
  if (open.empty()) return false;
  const BoxTree tree(int(open.size()), [&](int i) {
    const Vec3 a = mesh.pos[mesh.tail(open[i])], b = mesh.pos[mesh.head(open[i])];
    return Box{lower(a, b), upper(a, b)};
  });
  const std::vector<double> reach = weld_distances(mesh);

  std::vector<SurfacePoint> locations;
  std::vector<int> vertices;
  // Heaps of edges on one line would each split all the others. What is left becomes contacts.
  const size_t most = 8 * open.size();
  const auto split = [&](int half, int other) {
    if (locations.size() > most) return;
    const Vec3 a = mesh.pos[mesh.tail(half)], along = mesh.pos[mesh.head(half)] - a;
    const int ends[] = {mesh.tail(other), mesh.head(other)};
    const double length = norm(along), limit = std::min(reach[ends[0]], reach[mesh.tail(half)]);
    for (int v : ends) {
      if (norm(cross(mesh.pos[v] - a, along)) >= limit * length) return;
    }
    for (int v : ends) {
      const double offset = dot(mesh.pos[v] - a, along) / length;
      if (offset <= limit || offset >= length - limit || v == mesh.apex(half)) continue;
      locations.push_back({half / 3, on_side(half % 3, offset / length)});
      vertices.push_back(v);
    }
  };
  tree.pairs(tree.labels([&](int i) { return open[i] / 3; }), kWeldDistance * kWeldDistance,
             [&](int i, int j) { split(open[i], open[j]), split(open[j], open[i]); });
  if (locations.empty()) return false;
  subdivide(mesh, locations, vertices);
  drop_redundant_faces(mesh);
  return true;
}

void merge_parts_along_seams(Mesh& mesh) {
  const std::vector<int> ring = edge_rings(mesh);
  DisjointSets parts(mesh.num_vertices());
  for (int half = 0; half < mesh.num_half_edges(); ++half) {
    if (ring[half] > half && ring[ring[half]] == half) {
      parts.unite(mesh.faces[half / 3].part, mesh.faces[ring[half] / 3].part);
    }
  }
  for (Face& face : mesh.faces) face.part = parts.find(face.part);
}

}  // namespace

std::vector<int> weld(Mesh& mesh) {
  drop_redundant_faces(mesh);
  DisjointSets stored = connected_vertices(mesh), welded(mesh.num_vertices());
  for (Face& face : mesh.faces) face.part = stored.find(face.vertex[0]);

  const std::vector<int> spot = find_spots(mesh);
  bool has_copies = false;
  for (int v = 0; v < mesh.num_vertices(); ++v) has_copies |= spot[v] != v;
  if (has_copies) weld_edges(mesh, spot, welded);
  if (split_t_junctions(mesh) && has_copies) weld_edges(mesh, spot, welded);
  merge_parts_along_seams(mesh);

  // A vertex without a face stands for the used one at its spot, if there is one.
  std::vector<bool> used(mesh.num_vertices());
  std::vector<int> vertex(mesh.num_vertices()), used_at(mesh.num_vertices(), -1);
  for (int v : used_vertices(mesh)) used[v] = true, used_at[spot[v]] = v;
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    vertex[v] = welded.find(v);
    if (!used[vertex[v]] && used_at[spot[v]] >= 0) vertex[v] = used_at[spot[v]];
  }
  return vertex;
}

}  // namespace geodesic::mesh
