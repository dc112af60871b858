// Ties points to a surface. A point at a node's position is that node, the lowest of several. Any
// other is joined to its nearest node and to that one's neighbours, by `for_each_join`.
#pragma once

#include "../common/csr.h"
#include "../common/parallel.h"
#include "../common/views.h"

namespace geodesic {

struct Locations {
  // Each row's node within its example: the one it is on, else the nearest, else -1.
  Buffer<int32_t> node;
  // For each example, whether row i is simply node i.
  std::vector<uint8_t> identical;
};

// With `must_coincide`, throws `OffSurface` for the first row that is not on a node.
template <class T>
Locations locate(const Cloud<T>& nodes, const Cloud<T>& points, bool must_coincide, int threads);

template <class T>
struct PointLink {
  int32_t point;
  T length;
};

// The reverse, for one example: the points tied to each node, in ascending order.
template <class T>
struct NodePoints {
  Csr<PointLink<T>> links;

  bool identical() const { return links.rowptr.empty(); }

  // Calls `body(point, length)`.
  template <class Body>
  GEODESIC_INLINE void for_each(int node, Body body) const {
    if (identical()) return body(node, T(0));
    for (auto link = links.begin(node), end = links.end(node); link < end; ++link)
      body(link->point, link->length);
  }

  // The lowest point at a node, or -1.
  int first(int node) const {
    return identical() ? node : links.begin(node) < links.end(node) ? links.begin(node)->point : -1;
  }
};

// One for each example. Rows whose node is -1 are left out.
template <class T>
std::vector<NodePoints<T>> points_by_node(const Graph<T>& graph, const Cloud<T>& points,
                                          const Locations& locations, int threads);

}  // namespace geodesic
