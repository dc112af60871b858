#include "objects.h"

#include <map>

#include "topology.h"

namespace geodesic::mesh {
namespace {

// Faces that meet at over 30 degrees are steep to each other.
constexpr double kSteepCosine2 = 0.75;

// The share of the mesh's area that makes a piece an object. One of four legs or limbs has less.
constexpr double kLargeShare = 0.18;
// A piece with this much of the area of its bounding sphere is too stout for a leg or a limb: a
// cube has 0.64. It is an object unless it is as small beside the largest piece as a knob is.
constexpr double kStoutness = 0.6, kKnobShare = 0.05;
// Where the objects have less of the area than this, they are a trunk and a head among limbs.
constexpr double kSceneShare = 0.8;
// An object whose largest part has less of its area than this is assembled.
constexpr double kWholeShare = 0.9;

struct Piece {
  double area = 0, largest_part = 0, radius2 = 0, rim = 0;  // `rim` is the length of its open edges
  Vec3 moment{0, 0, 0};
};

// Where one part rests flat on another, only the outline of the patch is steep, which is about
// the root of all its contacts. Parts that graze have fewer steep ones than that.
DisjointSets firmly_joined(const Mesh& mesh, const std::vector<Contact>& contacts) {
  struct Count {
    int64_t all = 0, steep = 0;
  };
  DisjointSets pieces = connected_vertices(mesh);
  std::map<std::pair<int, int>, Count> counts;
  for (const auto& [a, b] : contacts) {
    const Vec3 m = area_vector(mesh.triangle(a.face)), n = area_vector(mesh.triangle(b.face));
    const int p = pieces.find(mesh.vertex_of(a)), q = pieces.find(mesh.vertex_of(b));
    Count& count = counts[std::minmax(p, q)];
    ++count.all, count.steep += dot(m, n) * dot(m, n) < kSteepCosine2 * norm2(m) * norm2(n);
  }
  for (const auto& [parts, count] : counts) {
    if (count.steep * count.steep >= count.all) pieces.unite(parts.first, parts.second);
  }
  return pieces;
}

// Names each by its lowest vertex.
Objects find_objects(const Mesh& mesh, DisjointSets& sets) {
  std::vector<Piece> pieces(mesh.num_vertices());
  std::vector<double> part_area(mesh.num_vertices());
  double total = 0, largest = 0;
  for (int face = 0; face < mesh.num_faces(); ++face) {
    const Triangle t = mesh.triangle(face);
    const double area = norm(area_vector(t)) / 2;
    Piece& piece = pieces[sets.find(mesh.faces[face].vertex[0])];
    piece.area += area, piece.moment = piece.moment + area / 3 * (t[0] + t[1] + t[2]);
    piece.largest_part = std::max(piece.largest_part, part_area[mesh.faces[face].part] += area);
    total += area, largest = std::max(largest, piece.area);
  }
  if (largest >= (1 - kKnobShare / 2) * total) return {};  // the usual case, so it ends early

  const std::vector<int> ring = edge_rings(mesh);
  for (int half = 0; half < mesh.num_half_edges(); ++half) {
    Piece& piece = pieces[sets.find(mesh.tail(half))];
    const Vec3 p = mesh.pos[mesh.tail(half)];
    if (piece.area > 0)
      piece.radius2 = std::max(piece.radius2, norm2(p - piece.moment / piece.area));
    if (ring[half] == half) piece.rim += norm(mesh.pos[mesh.head(half)] - p);
  }
  Objects objects;
  double held = 0;
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    const auto& [area, largest_part, radius2, rim, moment] = pieces[v];
    const bool closed = rim * rim < area;  // but for small holes, which most scans have
    const bool stout = area >= kStoutness * 4 * kPi * radius2 && area >= kKnobShare * largest;
    if (!closed || !(stout || area >= kLargeShare * total)) continue;
    objects.vertices.push_back(v), held += area;
    objects.assembled |= largest_part < kWholeShare * area;
  }
  if (objects.vertices.size() < 2 || held < kSceneShare * total) return {};
  return objects;
}

}  // namespace

Objects separate_objects(const Mesh& mesh, std::vector<Contact>& contacts) {
  DisjointSets pieces = firmly_joined(mesh, contacts);
  const Objects objects = find_objects(mesh, pieces);
  if (objects.vertices.empty() || objects.assembled) return objects;
  // A small part that grazes several objects goes to the first.
  std::vector<bool> has_object(mesh.num_vertices());
  for (int v : objects.vertices) has_object[v] = true;
  std::vector<Contact> kept;
  for (const Contact& contact : contacts) {
    const int a = pieces.find(mesh.vertex_of(contact.a)),
              b = pieces.find(mesh.vertex_of(contact.b));
    if (a != b && has_object[a] && has_object[b]) continue;
    pieces.unite(a, b);
    has_object[std::min(a, b)] = has_object[a] || has_object[b];
    kept.push_back(contact);
  }
  contacts = std::move(kept);
  return objects;
}

}  // namespace geodesic::mesh
