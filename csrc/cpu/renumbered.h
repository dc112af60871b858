// One example's graph, copied with its nodes in the order of a k-d tree if it is too large for the
// cache. A search that comes back to each node many times then misses the cache far less.
#pragma once

#include "sweep.h"
#include "tree.h"

namespace geodesic {

template <class T>
class Renumbered {
 public:
  // Valid until the next call. The example's nodes start at `first_node()`; a copy has no
  // positions.
  Graph<T> of(const Graph<T>& graph, int64_t example, bool revisited) {
    is_copy_ = revisited && graph.nodes.size(example) > 1 << 17;
    first_node_ = is_copy_ ? 0 : graph.nodes.ptr[example];
    return is_copy_ ? copy(graph, example) : graph;
  }

  int64_t first_node() const { return first_node_; }
  int original(int node) const { return is_copy_ ? original_[node] : node; }
  int number(int original) const { return is_copy_ ? number_[original] : original; }

 private:
  Graph<T> copy(const Graph<T>& graph, int64_t example) {
    const Cloud<T> nodes{graph.nodes.pos, graph.nodes.ptr + example, 1, graph.nodes.dim};
    const Forest<T> forest(nodes, safe_scales(nodes, nodes, 1), nullptr, 1);
    const int64_t first = nodes.ptr[0], size = nodes.size(0);
    const int64_t* const old_rowptr = graph.rowptr + first;
    int32_t *const original = original_.reserve(size), *const number = number_.reserve(size);
    for (int node = 0; node < size; ++node) number[original[node] = forest[0].rows[node]] = node;

    int64_t* const rowptr = rowptr_.reserve(size + 1);
    int32_t* const col = col_.reserve(old_rowptr[size] - old_rowptr[0]);
    T* const length = length_.reserve(old_rowptr[size] - old_rowptr[0]);
    int64_t to = rowptr[0] = 0;
    InterruptCounter interrupt;
    for (int64_t node = 0; node < size; rowptr[++node] = to) {
      interrupt.add();
      __builtin_prefetch(old_rowptr + original[std::min(node + 16, size - 1)]);
      prefetch_edges(graph, first + original[std::min(node + 8, size - 1)]);
      for (int64_t from = old_rowptr[original[node]]; from < old_rowptr[original[node] + 1];
           ++from) {
        col[to] = number[graph.col[from] - first];
        length[to++] = graph.length[from];
      }
    }
    return {{}, rowptr, col, length};
  }

  bool is_copy_ = false;
  int64_t first_node_ = 0;
  Buffer<int32_t> original_, number_, col_;
  Buffer<int64_t> rowptr_;
  Buffer<T> length_;
};

}  // namespace geodesic
