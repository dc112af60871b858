#include "unfold.h"

#include "../cpu/parallel.h"
#include "intrinsic.h"

namespace geodesic::mesh {
namespace {

// Wedges branch at every edge with three faces or more, so one vertex's work needs a limit. They
// are followed breadth first, and the limit cuts off the farthest. It is some 20 times the usual
// need.
size_t max_wedges(double tolerance) { return size_t(std::max(4096.0, 800 / tolerance)); }

// What a wedge needs, beside the `Side`, to enter a triangle through it.
struct Gate : Side {
  Vec2 corner;  // the apex, in units of the side
  int edge;     // one side of the ring, the same for all
};

// A vertex on the boundary of a wedge. The source is at the origin.
struct Bound {
  Vec2 at;
  double distance, slack;
  double detour(Vec2 x, double straight) const { return distance + norm(x - at) - straight; }
};

// A wedge about to leave its face through `side`, whose ends are at `left` and `right`.
struct Wedge {
  Vec2 left, right;
  Bound left_bound, right_bound;
  int side, left_vertex;
};

// A stretch of an edge that a wedge has crossed, from 0 at its lower vertex to 1 at the other.
struct Crossing {
  double begin, end;
  double distance2[2];  // from the source to the two vertices, as that wedge unfolded them
  int earlier;          // the previous crossing of this edge
  int edge;
};

std::vector<Gate> make_gates(const std::vector<Side>& sides) {
  std::vector<Gate> gates;
  gates.reserve(sides.size());
  for (const Side& side : sides) {
    gates.push_back({side, (1 / side.length) * apex_position(sides, side), -1});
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
  Unfolder(const std::vector<Gate>& gates, int num_vertices, double tolerance, double skip_share)
      : gates_(gates),
        slack_rate_(tolerance / (1 + tolerance)),
        skip_share_(skip_share),
        max_wedges_(max_wedges(tolerance)),
        slot_(num_vertices) {}

  // `begin` to `end` are the sides opposite the source in its faces.
  void run(int source, const int* begin, const int* end) {
    source_ = source, first_edge_ = edges.size();
    wedges_.clear(), crossings_.clear();
    for (const int* side = begin; side != end; ++side) start(*side);
    const size_t limit = wedges_.size() + max_wedges_, checked_from = 8 * wedges_.size();
    for (size_t i = 0; i < wedges_.size(); ++i) {
      const Wedge wedge = wedges_[i];
      const int first = gates_[wedge.side].ring;
      // Few wedges over plain edges, the usual case, are not worth the bookkeeping.
      if ((i >= checked_from || gates_[first].ring != wedge.side) && is_beaten(wedge)) continue;
      for (int side = first; side != wedge.side; side = gates_[side].ring) {
        if (wedges_.size() >= limit) return;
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
    push({left, right, {left, a, slack_rate_ * a}, {right, b, slack_rate_ * b}, side, gate.tail});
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
      const Bound middle = reach(gate.apex, apex, left, right);
      push({wedge.left, apex, left, middle, left_side, wedge.left_vertex});
      push({apex, wedge.right, middle, right, right_side, gate.apex});
    }
  }

  // A vertex seen between two others becomes a bound, by a segment or by way of one of them.
  Bound reach(int vertex, Vec2 at, const Bound& left, const Bound& right) {
    const double distance = norm(at);
    for (const Bound* bound : {&left, &right}) {
      const double detour = bound->detour(at, distance);
      if (detour < skip_share_ * bound->slack) return {at, distance, bound->slack - detour};
    }
    link(vertex, distance);
    return {at, distance, slack_rate_ * distance};
  }

  void push(const Wedge& wedge) {
    if (gates_[wedge.side].ring != wedge.side && !is_covered(wedge)) wedges_.push_back(wedge);
  }

  // What a bound covers is convex and holds its own ray. So the wedge is covered if both bounds
  // cover one point of the edge, and the point on the bisector is the one tried.
  static bool is_covered(const Wedge& wedge) {
    const Bound &left = wedge.left_bound, &right = wedge.right_bound;
    const Vec2 l = right.distance * left.at, r = left.distance * right.at;
    if (norm2(l - r) <= 1e-16 * norm2(l)) return true;  // no width
    // Both terms point along the bisector; the second still does for a wedge of 180 degrees.
    const Vec2 direction = l + r + turn_left(r - l), base = wedge.right - wedge.left;
    const double along = cross(wedge.left, base) / cross(direction, base);
    const Vec2 x = along * direction;
    const double straight = along * norm(direction);
    const auto covers = [&](const Bound& bound) {
      const double room = straight + bound.slack - bound.distance;
      return room >= 0 && norm2(x - bound.at) <= room * room;
    };
    return covers(left) && covers(right);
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
  double slack_rate_, skip_share_;
  size_t max_wedges_;
  int source_ = 0;
  size_t first_edge_ = 0;
  std::vector<Wedge> wedges_;
  std::vector<Crossing> crossings_;
  // Places in `edges` by vertex and in `crossings_` by edge. Checked on use instead of cleared.
  std::vector<size_t> slot_;
  std::vector<int> last_crossing_;
};

}  // namespace

EdgeLists unfold(const Mesh& mesh, double tolerance, double skip_share, int threads) {
  const std::vector<Gate> gates = make_gates(intrinsic_triangles(mesh));
  std::vector<int> first(mesh.num_vertices() + 1, 0), opposite(gates.size());
  for (const Gate& gate : gates) ++first[gate.apex];
  std::partial_sum(first.begin(), first.end(), first.begin());
  for (int side = 0; side < int(gates.size()); ++side) opposite[--first[gates[side].apex]] = side;

  std::vector<Unfolder> unfolders(threads,
                                  Unfolder(gates, mesh.num_vertices(), tolerance, skip_share));
  parallel_for(mesh.num_vertices(), threads, [&](int64_t v, int thread) {
    unfolders[thread].run(int(v), opposite.data() + first[v], opposite.data() + first[v + 1]);
  });
  EdgeLists edges;
  for (Unfolder& unfolder : unfolders) edges.push_back(std::move(unfolder.edges));
  return edges;
}

}  // namespace geodesic::mesh
