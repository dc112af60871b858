#include "contacts.h"

#include <unordered_map>

namespace geodesic::mesh {
namespace {

// Parts this close touch: modellers place them by eye.
constexpr double kTouchDistance = 1e-3;

struct Segment {
  Vec3 a, b;
};

double snap(double distance) { return std::abs(distance) <= kTouchDistance ? 0 : distance; }

// Cuts a segment that lies in the triangle's plane down to the triangle. False if nothing is left.
bool clip(Segment& segment, const Triangle& t, Vec3 normal) {
  for (int i = 0; i < 3; ++i) {
    const Vec3 inward = cross(normal, t[next(i)] - t[i]);
    const double scale = 1 / norm(inward);
    const double a = snap(scale * dot(segment.a - t[i], inward));
    const double b = snap(scale * dot(segment.b - t[i], inward));
    if (a < 0 && b < 0) return false;
    if (a < 0 || b < 0) (a < 0 ? segment.a : segment.b) = lerp(segment.a, segment.b, a / (a - b));
  }
  return true;
}

// Zero for a face with no area.
std::vector<Vec3> unit_normals(const Mesh& mesh) {
  std::vector<Vec3> normal(mesh.num_faces());
  for (int face = 0; face < mesh.num_faces(); ++face) {
    const Vec3 n = area_vector(mesh.triangle(face));
    normal[face] = norm(n) > 1e-14 ? n / norm(n) : Vec3{0, 0, 0};
  }
  return normal;
}

class ContactFinder {
 public:
  ContactFinder(const Mesh& mesh, const std::vector<Vec3>& normal, const std::vector<int>& body,
                double spacing)
      : mesh_(mesh), normal_(normal), body_(body), spacing_(spacing) {}

  void test(int f, int g) {
    const Weights f_height = heights(f, g), g_height = heights(g, f);
    if (one_side(f_height) || one_side(g_height)) return;
    int shared = 0;
    for (int v : mesh_.faces[f].vertex) {
      for (int w : mesh_.faces[g].vertex) shared += v == w;
    }
    const bool flat = in_plane(f_height) || in_plane(g_height);
    const bool one_part = mesh_.faces[f].part == mesh_.faces[g].part;
    if (shared >= (one_part ? 1 : flat ? 3 : 2)) return;
    // Crossing faces give the same line either way round; overlapping ones give an outline each.
    if (!trace(f, g, f_height) || flat) trace(g, f, g_height);
  }

  std::vector<Contact> contacts;

 private:
  // Of the corners of f above the plane of g.
  Weights heights(int f, int g) const {
    const Triangle t = mesh_.triangle(f);
    const Vec3 origin = mesh_.pos[mesh_.faces[g].vertex[0]];
    const auto height = [&](int i) { return snap(dot(t[i] - origin, normal_[g])); };
    return {height(0), height(1), height(2)};
  }
  static bool one_side(const Weights& h) { return h[0] * h[1] > 0 && h[0] * h[2] > 0; }
  static bool in_plane(const Weights& h) { return h[0] == 0 && h[1] == 0 && h[2] == 0; }

  // Adds contacts along what face f has in face g. False if that is nothing.
  bool trace(int f, int g, const Weights& height) {
    if (norm2(normal_[g]) == 0) return false;
    const Triangle t = mesh_.triangle(f);
    Vec3 cut[3];
    int count = 0;
    for (int i = 0; i < 3; ++i) {
      const double a = height[i], b = height[next(i)];
      if (a == 0) cut[count++] = t[i];
      if (a * b < 0) cut[count++] = lerp(t[i], t[next(i)], a / (a - b));
    }
    bool found = false;
    for (int i = 0; i < (count == 3 ? 3 : 1); ++i) {
      Segment segment{cut[i], cut[(i + 1) % count]};
      if (!clip(segment, mesh_.triangle(g), normal_[g])) continue;
      found = true;
      const int steps = int(std::ceil(norm(segment.b - segment.a) / spacing_));
      add(f, g, segment.a);
      for (int step = 1; step <= steps; ++step) {
        add(f, g, lerp(segment.a, segment.b, double(step) / steps));
      }
    }
    return found;
  }

  // Names the body and the way the face looks, so that both sides of a thin plate get contacts.
  uint64_t sheet(int face) const { return 6 * uint64_t(body_[face]) + direction(normal_[face]); }

  // The number of the patch that a face's sheet has in the cell of a grid around p.
  int patch(int face, Vec3 p) {
    const uint64_t key = sheet(face) << 30 | grid_cell(p, spacing_);
    const auto [entry, is_new] = patches_.try_emplace(key, 0);
    if (is_new) entry->second = joined_.add();
    return entry->second;
  }

  // A cell gets just the contacts that connect its patches, however finely they are meshed.
  void add(int f, int g, Vec3 p) {
    const int a = patch(f, p), b = patch(g, p);
    if (joined_.find(a) == joined_.find(b)) return;
    const Closest on_g = closest_on_triangle(mesh_.triangle(g), p);
    // Snapping lets `clip` overshoot a sharp corner.
    if (on_g.distance2 > 2 * kTouchDistance * kTouchDistance) return;
    joined_.unite(a, b);
    contacts.push_back({{f, closest_on_triangle(mesh_.triangle(f), p).weights}, {g, on_g.weights}});
  }

  const Mesh& mesh_;
  const std::vector<Vec3>& normal_;
  const std::vector<int>& body_;
  double spacing_;
  std::unordered_map<uint64_t, int> patches_;
  DisjointSets joined_{0};
};

}  // namespace

std::vector<Contact> find_contacts(const Mesh& mesh, const BoxTree& tree,
                                   const std::vector<bool>& redundant, double spacing,
                                   bool within_parts) {
  const std::vector<Vec3> normal = unit_normals(mesh);
  // The faces of one body are not joined to each other.
  std::vector<int> body(mesh.num_faces());
  for (int f = 0; f < mesh.num_faces(); ++f) body[f] = within_parts ? f : mesh.faces[f].part;
  // Faces with no area cannot meet each other, so they share a label.
  const auto label =
      tree.labels([&](int f) { return norm2(normal[f]) > 0 ? body[f] : kMaxElements; });
  const auto all_redundant = tree.labels([&](int f) { return int(redundant[f]); });
  const auto skip = [&](int i, int j) { return all_redundant[i] == 1 && all_redundant[j] == 1; };
  // A tangle, with far more contacts than any real model, gets them on a coarser grid. A single
  // cell needs fewer contacts than there are faces, so this ends.
  const size_t most = mesh.faces.size() + size_t(20 / (spacing * spacing));
  for (;; spacing *= 2) {
    ContactFinder finder(mesh, normal, body, spacing);
    tree.pairs(label, kTouchDistance * kTouchDistance, skip, [&](int f, int g) {
      if (finder.contacts.size() <= most) finder.test(f, g);
    });
    if (finder.contacts.size() <= most) return std::move(finder.contacts);
  }
}

}  // namespace geodesic::mesh
