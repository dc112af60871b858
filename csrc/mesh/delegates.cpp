#include "delegates.h"

#include "../common/dijkstra.h"

namespace geodesic::mesh {
namespace {

// A needle's other sides are this many times as long as its base.
constexpr double kNeedle = 8;
// Ends that are closer coincide but for rounding, and may belong to triangles that are far apart.
constexpr double kLeastBase = 1e-6;
// A rim of fewer vertices costs little as it is.
constexpr int kCrowd = 256;
// The way to the delegate and back is a sixth of the tolerance at the end of the range.
constexpr double kRangeFactor = 12;

std::vector<Edge> crowded_rims(const std::vector<TriangleSide>& sides, int num_vertices) {
  std::vector<Edge> bases;
  for (const TriangleSide& side : sides) {
    if (side.length > kLeastBase && kNeedle * side.length < sides[side.at_tail].length) {
      bases.push_back({side.tail, side.head, side.length});
    }
  }
  if (bases.size() < kCrowd) return {};
  DisjointSets rims(num_vertices);
  for (const Edge& base : bases) rims.unite(base.a, base.b);
  std::vector<int> size(num_vertices);
  for (int v = 0; v < num_vertices; ++v) ++size[rims.find(v)];
  const auto is_sparse = [&](const Edge& base) { return size[rims.find(base.a)] < kCrowd; };
  bases.erase(std::remove_if(bases.begin(), bases.end(), is_sparse), bases.end());
  return bases;
}

}  // namespace

std::vector<Delegate> find_delegates(const std::vector<TriangleSide>& sides, int num_vertices,
                                     double tolerance) {
  std::vector<Edge> bases = crowded_rims(sides, num_vertices);
  if (bases.empty()) return {};
  const Graph rims(num_vertices, {std::move(bases)});
  std::vector<Delegate> delegates(num_vertices);
  Dijkstra<double> search;
  // Each search passes about log(n) vertices on average.
  for (int source = 0; source < num_vertices; ++source) {
    search.reset(num_vertices);
    search.offer(source, 0);
    double found = kInfinity;
    for (int v; (v = search.take()) >= 0 && search.distance(v) <= found;) {
      const double from = search.distance(v);
      if (rank(v) >= rank(source)) {
        rims.for_each_edge(v, [&](int w, double length) { search.offer(w, from + length); });
      } else if (v > delegates[source].vertex) {  // The highest of those that are equally near.
        delegates[source] = {v, (found = from) * kRangeFactor / tolerance};
      }
    }
  }
  return delegates;
}

EdgeLists without_delegated(const Graph& graph, const std::vector<Delegate>& delegates) {
  const auto is_delegated = [&](int from, int to, double length) {
    const auto [delegate, range] = delegates[from];
    // Twice the range, since these detours come on top of those of the later steps.
    if (length <= 2 * range) return false;
    const int64_t e = graph.lower_bound(delegate, to);
    // It may lead there by another way round, which is longer.
    return e < graph.rowptr[delegate + 1] && graph.col[e] == to &&
           graph.length[e] <= length + range / kRangeFactor;
  };
  EdgeLists edges(1);
  for (int a = 0; a < graph.num_nodes(); ++a) {
    for (int64_t e = graph.lower_bound(a, a); e < graph.rowptr[a + 1]; ++e) {
      const int b = graph.col[e];
      const double length = graph.length[e];
      if (!is_delegated(a, b, length) && !is_delegated(b, a, length)) {
        edges[0].push_back({a, b, length});
      }
    }
  }
  return edges;
}

}  // namespace geodesic::mesh
