#include "unfold.h"

#include "../common/parallel.h"
#include "delegates.h"
#include "intrinsic.h"

namespace geodesic::mesh {
namespace {

// A vertex whose wedges have entered this many triangles, several times the usual need, follows
// only those within its range from then on.
int64_t usual_steps(double tolerance) { return int64_t(std::max(300.0, 60 / tolerance)); }

// One vertex's wedges enter at most this many triangles, 100 times the usual need. They are
// followed breadth first, so the limit cuts off the farthest.
int64_t max_steps(double tolerance) { return int64_t(std::max(16'000.0, 3200 / tolerance)); }
// Wedges multiply at edges with three faces or more, so such steps count for more.
constexpr int kBranchCost = 8;
// The few vertices that rank first on a rim stand in for many, and may take this many plain steps.
double delegate_steps(int vertex) { return std::min(250 / rank(vertex), 4e6); }

// What a wedge needs, beside the `TriangleSide`, to enter a triangle through it.
struct Gate : TriangleSide {
  Vec2 corner;   // the apex, in units of the side
  double width;  // the triangle's shortest side
  int edge;      // one side of the ring, the same for all
};

// A vertex on the boundary of a wedge. The source is at the origin.
struct Bound {
  Vec2 at;
  double distance, slack;
  double detour(Vec2 x, double straight) const { return distance + norm(x - at) - straight; }
  // Whether the detour is within a share of the slack, without the root.
  bool covers(Vec2 x, double straight, double share) const {
    const double room = straight + share * slack - distance;
    return (room >= 0) & (norm2(x - at) <= room * room);
  }
};

// A wedge about to leave its face through `side`, whose ends are at `left` and `right`.
struct Wedge {
  Vec2 left, right;
  Bound left_bound, right_bound;
  int side, left_vertex;
  // Where a ray from the source meets that side.
  Vec2 hit(Vec2 ray) const { return cross(left, right - left) / cross(ray, right - left) * ray; }
  // Whether all that the wedge crosses of that side is farther than `range` from the source.
  bool is_beyond(double range) const {
    const Vec2 a = hit(left_bound.at), b = hit(right_bound.at);
    return norm2(lerp(a, b, closest_on_segment(a, b, {0, 0}))) > range * range;
  }
};

// A stretch of an edge that a wedge has crossed, from 0 at its lower vertex to 1 at the other.
struct Crossing {
  double begin, end;
  double distance2[2];  // from the source to the two vertices, as that wedge unfolded them
  int earlier;          // the previous crossing of this edge
  int edge;
};

std::vector<Gate> make_gates(const std::vector<TriangleSide>& sides) {
  std::vector<Gate> gates;
  gates.reserve(sides.size());
  for (const TriangleSide& side : sides) {
    const double width =
        std::min({side.length, sides[side.at_tail].length, sides[side.at_head].length});
    gates.push_back({side, (1 / side.length) * apex_position(sides, side), width, -1});
  }
  for (int i = 0; i < int(gates.size()); ++i) {
    if (gates[i].length < kLeastLength) gates[i].ring = i;
    for (int j = i; gates[j].edge < 0; j = gates[j].ring) gates[j].edge = i;
  }
  return gates;
}

// One for each thread, a cache line apart.
class alignas(128) Unfolder {
 public:
  Unfolder(const std::vector<Gate>& gates, int num_vertices, double tolerance, Tuning tuning)
      : gates_(gates),
        slack_rate_(tolerance / (1 + tolerance)),
        tuning_(tuning),
        usual_steps_(usual_steps(tolerance)),
        max_steps_(max_steps(tolerance)),
        slot_(num_vertices) {}

  // `begin` to `end` are the sides opposite the source in its faces, and `delegates` may be empty.
  void run(int source, const int* begin, const int* end, const std::vector<Delegate>& delegates) {
    source_ = source, first_edge_ = edges.size();
    wedges_.clear(), crossings_.clear();
    for (const int* side = begin; side != end; ++side) start(*side);
    const size_t checked_from = 8 * wedges_.size();
    const double range = delegates.empty() ? kInfinity : delegates[source].range;
    const size_t limited_from = range < kInfinity ? wedges_.size() + usual_steps_ : SIZE_MAX;
    const double plain_cost =
        delegates.empty() ? 1 : std::min(1.0, max_steps_ / delegate_steps(source));
    double steps_left = double(wedges_.size() + max_steps_);
    for (size_t i = 0; i < wedges_.size(); ++i) {
      const Wedge wedge = wedges_[i];
      if (i >= limited_from && wedge.is_beyond(range)) continue;
      const int first = gates_[wedge.side].ring;
      const bool branches = gates_[first].ring != wedge.side;
      // Few wedges over plain edges, the usual case, are not worth the bookkeeping.
      if ((branches || i >= checked_from) && is_beaten(wedge)) continue;
      for (int side = first; side != wedge.side; side = gates_[side].ring) {
        if ((steps_left -= branches ? kBranchCost : plain_cost) < 0) return;
        enter(wedge, side);
      }
    }
  }

  std::vector<Edge> edges;

 private:
  void start(int side) {
    const Gate& gate = gates_[side];
    const double a = gates_[gate.at_tail].length, b = gates_[gate.at_head].length;
    link(gate.tail, a), link(gate.head, b);
    if (std::min(a, b) < kLeastLength) return;
    const Vec2 left = gate.length * Vec2{-gate.corner.x, gate.corner.y};
    const Vec2 right = left + Vec2{gate.length, 0};
    push({left, right, linked(left, a, gate), linked(right, b, gate), side, gate.tail});
  }

  void enter(const Wedge& wedge, int side) {
    const Gate& gate = gates_[side];
    const bool tail_left = gate.tail == wedge.left_vertex;
    const Vec2 base = wedge.right - wedge.left;
    const Vec2 apex = wedge.left + (tail_left ? gate.corner.x : 1 - gate.corner.x) * base +
                      gate.corner.y * turn_left(base);
    const int left_side = tail_left ? gate.at_tail : gate.at_head;
    const int right_side = tail_left ? gate.at_head : gate.at_tail;
    const Bound &left = wedge.left_bound, &right = wedge.right_bound;

    if (cross(apex, left.at) <= 0) {
      push({apex, wedge.right, left, right, right_side, gate.apex});
    } else if (cross(right.at, apex) <= 0) {
      push({wedge.left, apex, left, right, left_side, wedge.left_vertex});
    } else {
      const Bound middle = reach(gate, apex, left, right);
      push({wedge.left, apex, left, middle, left_side, wedge.left_vertex});
      push({apex, wedge.right, middle, right, right_side, gate.apex});
    }
  }

  // A vertex seen between two others becomes a bound, by a segment or by way of one of them.
  Bound reach(const Gate& gate, Vec2 at, const Bound& left, const Bound& right) {
    const double distance = norm(at);
    // Slack must keep some pace with the distance, or a wedge could follow a row of vertices for
    // ever.
    const double least = 0.4 * tuning_.least_slack * slack_rate_ * distance;
    for (const Bound* bound : {&left, &right}) {
      const double detour = bound->detour(at, distance);
      const double slack = bound->slack - detour;
      if (detour < tuning_.skip_share * bound->slack && slack >= least)
        return {at, distance, slack};
    }
    link(gate.apex, distance);
    return linked(at, distance, gate);
  }

  // Among even triangles most paths end far behind a bound and use little of its slack. Among thin
  // ones they end beside it and use all, so a bound many widths away gets less.
  Bound linked(Vec2 at, double distance, const Gate& gate) const {
    const double paid = std::clamp(4 * gate.width, tuning_.least_slack * distance, distance);
    return {at, distance, slack_rate_ * paid};
  }

  void push(const Wedge& wedge) {
    if (gates_[wedge.side].ring != wedge.side && !is_covered(wedge)) wedges_.push_back(wedge);
  }

  // What a bound covers is convex and holds its own ray. So the wedge is covered if both bounds
  // cover one point of the edge, or if one covers the point on the other's ray.
  static bool is_covered(const Wedge& wedge) {
    const Bound &left = wedge.left_bound, &right = wedge.right_bound;
    const Vec2 l = right.distance * left.at, r = left.distance * right.at;
    if (norm2(l - r) <= 1e-16 * norm2(l)) return true;  // no width
    // Both terms point along the bisector; the second still does for a wedge of 180 degrees.
    const Vec2 middle = wedge.hit(l + r + turn_left(r - l));
    const double straight = norm(middle);
    const bool by_left = left.covers(middle, straight, 1),
               by_right = right.covers(middle, straight, 1);
    if (by_left == by_right) return by_left;
    // This ends wedges that run along a row of a lattice. With all of the slack it would end many
    // more, and double the mean error.
    const Vec2 end = wedge.hit(by_left ? right.at : left.at);
    return (by_left ? left : right).covers(end, norm(end), 0.1);
  }

  // Whether an earlier wedge reached all that this one does of its edge, and by no longer a way.
  // This ends wedges that wind round a tube, fold back, or run through a second copy of a sheet.
  bool is_beaten(const Wedge& wedge) {
    const Vec2 base = wedge.right - wedge.left;
    const auto hit = [&](const Bound& b) { return cross(wedge.left, b.at) / cross(b.at, base); };
    const int edge = gates_[wedge.side].edge;
    Crossing own{hit(wedge.left_bound),
                 hit(wedge.right_bound),
                 {norm2(wedge.left), norm2(wedge.right)},
                 -1,
                 edge};
    if (gates_[edge].tail != wedge.left_vertex) {
      own = {1 - own.end, 1 - own.begin, {own.distance2[1], own.distance2[0]}, -1, edge};
    }
    if (last_crossing_.empty()) last_crossing_.resize(gates_.size());
    int& last = last_crossing_[edge];
    if (last < int(crossings_.size()) && crossings_[last].edge == edge) own.earlier = last;

    constexpr double kRounding = 1e-6;
    for (int i = own.earlier, tried = 0; i >= 0 && tried < 16; i = crossings_[i].earlier, ++tried) {
      const Crossing& other = crossings_[i];
      // The difference of two squared distances is linear along the edge, so its ends decide.
      const auto no_longer = [&](double t) {
        return (1 - t) * ((1 - kRounding) * other.distance2[0] - own.distance2[0]) +
                   t * ((1 - kRounding) * other.distance2[1] - own.distance2[1]) <=
               0;
      };
      if (other.begin <= own.begin + kRounding && other.end >= own.end - kRounding &&
          no_longer(own.begin) && no_longer(own.end)) {
        return true;
      }
    }
    last = int(crossings_.size());
    crossings_.push_back(own);
    return false;
  }

  void link(int vertex, double length) {
    size_t& slot = slot_[vertex];
    if (slot >= first_edge_ && slot < edges.size() && edges[slot].b == vertex) {
      edges[slot].length = std::min(edges[slot].length, length);
    } else {
      slot = edges.size();
      edges.push_back({source_, vertex, length});
    }
  }

  const std::vector<Gate>& gates_;
  double slack_rate_;
  Tuning tuning_;
  int64_t usual_steps_, max_steps_;
  int source_ = 0;
  size_t first_edge_ = 0;
  std::vector<Wedge> wedges_;
  std::vector<Crossing> crossings_;
  // Places in `edges` by vertex and in `crossings_` by edge. Checked on use instead of cleared.
  std::vector<size_t> slot_;
  std::vector<int> last_crossing_;
};

}  // namespace

EdgeLists unfold(const Mesh& mesh, double tolerance, Tuning tuning, int threads) {
  std::vector<TriangleSide> sides = intrinsic_triangles(mesh);
  const std::vector<Delegate> delegates = find_delegates(sides, mesh.num_vertices(), tolerance);
  const std::vector<Gate> gates = make_gates(std::exchange(sides, {}));
  const Csr<int> opposite = group_by_row(mesh.num_vertices(), gates.size(), [&](int64_t i) {
    const int side = int(gates.size() - 1 - i);
    return std::pair(gates[side].apex, side);
  });

  std::vector<Unfolder> unfolders(threads, Unfolder(gates, mesh.num_vertices(), tolerance, tuning));
  parallel_for(mesh.num_vertices(), threads, [&](int64_t v, int thread) {
    unfolders[thread].run(int(v), opposite.begin(v), opposite.end(v), delegates);
  });
  EdgeLists edges;
  for (Unfolder& unfolder : unfolders) edges.push_back(std::move(unfolder.edges));
  if (delegates.empty() || !tuning.drops_delegated) return edges;
  return without_delegated(Graph(mesh.num_vertices(), std::move(edges)), delegates);
}

}  // namespace geodesic::mesh
