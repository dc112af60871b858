// Puts points on a surface.
#pragma once

#include "../common/parallel.h"
#include "../common/views.h"

namespace geodesic {

struct Places {
  // Each row's node within its example: the one it is on, else the nearest, else -1.
  Buffer<int32_t> node;
  // For each example, whether row i is simply node i.
  std::vector<uint8_t> identical;
};

// With `must_coincide`, throws `OffSurface` for the first row that is not on a node.
template <class T>
Places locate(const Cloud<T>& nodes, const Cloud<T>& points, bool must_coincide, int threads);

// The reverse: for each node, the points tied to it. Indices count within the example.
template <class T>
class Residents {
 public:
  struct Link {
    int32_t point;
    T length;
  };

  Residents(const Graph<T>& graph, const Cloud<T>& points, const Places& places, int threads);

  // The links of one example's nodes, in ascending order of point. Empty if it is `identical`.
  struct Example {
    std::vector<int64_t> start;
    std::vector<Link> links;

    template <class Body>
    GEODESIC_INLINE void for_each(int node, Body body) const {
      if (start.empty()) return body(node, T(0));
      for (int64_t i = start[node]; i < start[node + 1]; ++i) body(links[i].point, links[i].length);
    }

    // The lowest point at a node, or -1.
    int first(int node) const {
      return start.empty() ? node : start[node] < start[node + 1] ? links[start[node]].point : -1;
    }
  };

  const Example& operator[](int64_t example) const { return examples_[example]; }

 private:
  std::vector<Example> examples_;
};

}  // namespace geodesic
