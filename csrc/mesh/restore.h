// The quick way back from a surface stored on a PyG `Data`, which runs once for every batch.
#pragma once

#include <optional>

#include "graph.h"

namespace geodesic::mesh {

struct Stored {
  const double* pos;  // [ptr[examples], dim]
  int64_t dim;
  const int64_t* ptr;
  const int64_t *low, *high;  // the ends of each edge
  const double* stretch;
  int64_t examples, edges;
};

// Nothing unless the edges are valid and as the package writes them: each once, from its lower
// node, sorted. The caller then takes the general way, which also words the errors.
std::optional<Graph> restore(const Stored& stored);

}  // namespace geodesic::mesh
