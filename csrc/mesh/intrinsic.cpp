#include "intrinsic.h"

#include "topology.h"

namespace geodesic::mesh {
namespace {

// Flips only save time later, so they may stop early. This many for each side is rarely reached.
constexpr int64_t kMaxFlipsPerSide = 30;

// Of the angle opposite the side.
double cosine(const std::vector<TriangleSide>& sides, const TriangleSide& side) {
  const double a = sides[side.at_tail].length, b = sides[side.at_head].length;
  return (a * a + b * b - side.length * side.length) / (2 * a * b);
}

// Makes a triangle of three sides whose ends already match.
void assemble(std::vector<TriangleSide>& sides, const std::array<int, 3>& three) {
  for (int i = 0; i < 3; ++i) {
    TriangleSide& side = sides[three[i]];
    const TriangleSide& after = sides[three[next(i)]];
    const bool meets_tail = after.tail == side.tail || after.head == side.tail;
    side.at_tail = three[meets_tail ? next(i) : previous(i)];
    side.at_head = three[meets_tail ? previous(i) : next(i)];
    side.apex = after.tail + after.head - (meets_tail ? side.tail : side.head);
  }
}

bool flip_if_better(std::vector<TriangleSide>& sides, int i) {
  const int j = sides[i].ring;
  const TriangleSide s = sides[i], t = sides[j];
  if (i == j || t.ring != i || s.apex == t.apex || s.length < kLeastLength) return false;
  // The opposite angles sum to more than pi. Also false for NaN, from a side of no length.
  if (!(cosine(sides, s) + cosine(sides, t) < -1e-6)) return false;
  const Vec2 p = apex_position(sides, s), q = apex_position(sides, t);
  if (p.x * q.y + q.x * p.y < 0 || p.x * q.y + q.x * p.y > s.length * (p.y + q.y)) return false;
  for (int k : {i, j}) {
    sides[k].tail = std::min(s.apex, t.apex), sides[k].head = std::max(s.apex, t.apex);
    sides[k].length = norm(p - Vec2{q.x, -q.y});
  }
  assemble(sides, {i, s.at_tail, t.at_tail});
  assemble(sides, {j, s.at_head, t.at_head});
  return true;
}

}  // namespace

std::vector<TriangleSide> intrinsic_triangles(const Mesh& mesh) {
  const std::vector<int> ring = edge_rings(mesh);
  std::vector<TriangleSide> sides(ring.size());
  std::vector<int> pending;
  for (int half = 0; half < mesh.num_half_edges(); ++half) {
    const int a = mesh.tail(half), b = mesh.head(half);
    sides[half] = {
        std::min(a, b), std::max(a, b), 0, 0, ring[half], 0, norm(mesh.pos[a] - mesh.pos[b])};
    if (half % 3 == 2) assemble(sides, {half - 2, half - 1, half});
    if (ring[half] > half) pending.push_back(half);
  }
  for (int64_t left = kMaxFlipsPerSide * sides.size(); left > 0 && !pending.empty();) {
    const int i = pending.back();
    pending.pop_back();
    if (!flip_if_better(sides, i)) continue;
    check_interrupt();
    for (int k : {i, sides[i].ring})
      pending.insert(pending.end(), {sides[k].at_tail, sides[k].at_head});
    --left;
  }
  return sides;
}

}  // namespace geodesic::mesh
