// Straight segments across unfolded triangles.
#pragma once

#include "graph.h"

namespace geodesic::mesh {

// Choices that keep the bound on the error, and change its mean, the degree and the time.
struct Tuning {
  // A vertex gets no segment if going by a bound takes less than this share of that bound's slack;
  // it inherits the rest. That gives fewer edges, and wedges that take longer to end.
  double skip_share;
  // The share of its slack that a bound keeps among thin triangles.
  double least_slack;
  // Whether a vertex also gives up the long segments that its delegate has too.
  bool drops_delegated;
};
// For a graph that is the result, and for one that is searched a few times and dropped.
constexpr Tuning kLean{0.15, 0.25, false}, kQuick{0, 1, true};

// Enough straight segments between vertices that a shortest path over them is at most
// 1 + tolerance times the geodesic. Each is a real path, so none is too short.
//
// From each vertex s a wedge of directions is followed through every face around it, unfolding the
// faces into one plane. A vertex inside the wedge gets a segment and splits the wedge in two.
// A wedge ends when every path through it may as well go by one of the vertices a that bound it:
//
//     |sa| + |ax| - |sx| <= slack(a) = |sa| * tolerance / (1 + tolerance)
//
// for all x on the edge that it is about to cross. The detour is paid for by the exact step to a,
// so the bound follows by induction on the distance. No depth is fixed: even triangles end a wedge
// after two or three, and long thin ones are crossed by the hundred. Where they come by the
// thousand, a vertex leaves its longest paths to its delegate (`delegates.h`).
EdgeLists unfold(const Mesh& mesh, double tolerance, Tuning tuning, int threads);

}  // namespace geodesic::mesh
