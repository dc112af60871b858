#include "bridges.h"

#include "topology.h"

namespace geodesic::mesh {
namespace {

struct Bridge {
  double length2;
  Contact ends{{-1, {}}, {-1, {}}};
  bool found() const { return ends.a.face >= 0; }
};

// Whether all of `other` is at least sqrt(distance2) to one side of the plane of `t`.
bool beyond_plane(const Triangle& t, const Triangle& other, double distance2) {
  const Vec3 normal = area_vector(t);
  const auto height = [&](int i) { return dot(other[i] - t[0], normal); };
  const auto [low, high] = std::minmax({height(0), height(1), height(2)});
  const double gap = std::max(low, -high);
  return gap > 0 && gap * gap >= distance2 * norm2(normal);
}

// Replaces `best` by the closest points of faces f and g, if they are closer.
void shorten(const Mesh& mesh, int f, int g, Bridge& best) {
  const Triangle s = mesh.triangle(f), t = mesh.triangle(g);
  if (beyond_plane(s, t, best.length2) || beyond_plane(t, s, best.length2)) return;
  const auto offer = [&](const Weights& on_f, const Weights& on_g) {
    const double length2 = norm2(at(s, on_f) - at(t, on_g));
    if (length2 < best.length2) best = {length2, {{f, on_f}, {g, on_g}}};
  };
  for (int i = 0; i < 3; ++i) {
    offer(on_side(i, 0), closest_on_triangle(t, s[i]).weights);
    offer(closest_on_triangle(s, t[i]).weights, on_side(i, 0));
    // That leaves the closest points that are inside a side of each.
    for (int j = 0; j < 3; ++j) {
      const Vec3 u = s[next(i)] - s[i], v = t[next(j)] - t[j], normal = cross(u, v);
      if (norm2(normal) == 0) continue;
      const Vec3 lever = cross(normal, t[j] - s[i]) / norm2(normal);
      const double a = dot(lever, v), b = dot(lever, u);
      if (a > 0 && a < 1 && b > 0 && b < 1) offer(on_side(i, a), on_side(j, b));
    }
  }
}

// Boruvka's algorithm: in each round, every piece finds its nearest other piece.
std::vector<Bridge> spanning_bridges(const Mesh& mesh, const BoxTree& tree,
                                     const std::vector<bool>& redundant, DisjointSets pieces,
                                     double max_gap) {
  std::vector<Bridge> bridges;
  std::vector<bool> alone(mesh.num_vertices());
  for (bool merged = true; merged;) {
    std::vector<int> piece(mesh.num_faces()), size(mesh.num_vertices());
    for (int f = 0; f < mesh.num_faces(); ++f) {
      ++size[piece[f] = pieces.find(mesh.faces[f].vertex[0])];
    }
    // The largest need not search: whatever is near it will find it.
    const int largest = int(std::max_element(size.begin(), size.end()) - size.begin());
    const std::vector<int> label = tree.labels([&](int f) { return piece[f]; });
    std::vector<Bridge> nearest;
    std::vector<int> slot(mesh.num_vertices(), -1);
    for (int f = 0; f < mesh.num_faces(); ++f) {
      const int own = piece[f];
      if (own == largest || alone[own] || redundant[f]) continue;
      if (slot[own] < 0) slot[own] = int(nearest.size()), nearest.push_back({max_gap * max_gap});
      Bridge& best = nearest[slot[own]];
      tree.search(
          bounds(mesh.triangle(f)), best.length2,
          [&](int node) { return label[node] == own || best.length2 == 0; },
          [&](int g) { shorten(mesh, f, g, best); });
    }
    for (int v = 0; v < mesh.num_vertices(); ++v) {
      if (slot[v] >= 0 && !nearest[slot[v]].found()) alone[v] = true;
    }
    merged = false;
    for (const Bridge& bridge : nearest) {
      if (bridge.found() &&
          pieces.unite(mesh.vertex_of(bridge.ends.a), mesh.vertex_of(bridge.ends.b))) {
        bridges.push_back(bridge);
        merged = true;
      }
    }
  }
  return bridges;
}

}  // namespace

std::vector<Contact> shortest_bridges(const Mesh& mesh, const BoxTree& tree,
                                      const std::vector<bool>& redundant,
                                      const std::vector<Contact>& contacts,
                                      const std::vector<int>& objects, double max_gap) {
  DisjointSets pieces = connected_vertices(mesh);
  for (const auto& [a, b] : contacts) pieces.unite(mesh.vertex_of(a), mesh.vertex_of(b));
  // The tree takes the objects for one piece, so it has no path from one to another.
  DisjointSets spanned = pieces;
  for (int v : objects) spanned.unite(objects[0], v);
  std::vector<Bridge> waiting =
      spanning_bridges(mesh, tree, redundant, std::move(spanned), max_gap);
  if (waiting.empty()) return {};

  std::vector<Box> box(mesh.num_vertices());
  for (int f = 0; f < mesh.num_faces(); ++f) {
    box[pieces.find(mesh.faces[f].vertex[0])].add(bounds(mesh.triangle(f)));
  }
  // A bridge too long for two small pieces is tried again once either has joined a larger one.
  std::vector<Contact> accepted;
  for (size_t before = 0; before != waiting.size();) {
    before = waiting.size();
    std::vector<Bridge> too_long;
    for (const Bridge& bridge : waiting) {
      const int a = pieces.find(mesh.vertex_of(bridge.ends.a));
      const int b = pieces.find(mesh.vertex_of(bridge.ends.b));
      const double radius2 = std::max(norm2(box[a].half_size()), norm2(box[b].half_size()));
      if (bridge.length2 > max_gap * max_gap * radius2) {
        too_long.push_back(bridge);
        continue;
      }
      pieces.unite(a, b);
      box[std::min(a, b)].add(box[std::max(a, b)]);
      accepted.push_back(bridge.ends);
    }
    // Backwards next time: a chain of pieces then joins in two passes, from whichever end.
    waiting.assign(too_long.rbegin(), too_long.rend());
  }
  return accepted;
}

void add_all_bridges(const Mesh& mesh, double max_gap, std::vector<Edge>& links) {
  DisjointSets pieces = connected_vertices(mesh);
  for (const Edge& link : links) pieces.unite(link.a, link.b);
  const std::vector<int> used = used_vertices(mesh);
  const BoxTree tree = BoxTree::of_vertices(mesh, used);
  tree.pairs(tree.labels([&](int i) { return pieces.find(used[i]); }), max_gap * max_gap,
             [&](int i, int j) {
               links.push_back(mesh.edge(used[i], used[j]));
               require_room(links.size(), "bridges", "lower 'max_gap' or pass bridge='shortest'");
             });
}

}  // namespace geodesic::mesh
