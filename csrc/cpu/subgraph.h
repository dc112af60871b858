// One example of a batch's graph. Its nodes count from 0, and it borrows the batch's arrays.
#pragma once

#include "tree.h"

namespace geodesic {

template <class T>
struct Subgraph {
  const int64_t* rowptr = nullptr;
  const int32_t* col = nullptr;  // Counts from `first_node`.
  const T* length = nullptr;
  int64_t first_node = 0;
  int nodes = 0;

  // Calls `body(neighbor, length)`.
  template <class Body>
  GEODESIC_INLINE void for_each_edge(int node, Body body) const {
    for (int64_t edge = rowptr[node], end = rowptr[node + 1]; edge < end; ++edge)
      body(int(col[edge] - first_node), length[edge]);
  }

  GEODESIC_INLINE void prefetch_edges(int node) const {
    for (const int64_t edge : {rowptr[node], rowptr[node + 1]}) {
      __builtin_prefetch(col + edge);
      __builtin_prefetch(length + edge);
    }
  }
};

template <class T>
Subgraph<T> subgraph(const Graph<T>& graph, int64_t example) {
  const int64_t first = graph.nodes.ptr[example];
  return {graph.rowptr + first, graph.col, graph.length, first, graph.nodes.size(example)};
}

// Copies a subgraph that is too large for the cache, with its nodes in spatial order. A search that
// comes back to each node many times then misses the cache far less.
template <class T>
class Reordering {
 public:
  // Valid until the next call. Unless it is large and `revisited`, it is the subgraph as it was.
  Subgraph<T> apply(const Graph<T>& graph, int64_t example, bool revisited) {
    const Subgraph<T> old = subgraph(graph, example);
    const int size = old.nodes;
    is_copy_ = revisited && size > 1 << 17;
    if (!is_copy_) return old;
    original_ = spatial_order(graph.nodes, example);
    int32_t* const number = number_.reserve(size);
    for (int node = 0; node < size; ++node) number[original_[node]] = node;

    int64_t* const rowptr = rowptr_.reserve(size + 1);
    int32_t* const col = col_.reserve(old.rowptr[size] - old.rowptr[0]);
    T* const length = length_.reserve(old.rowptr[size] - old.rowptr[0]);
    InterruptCounter interrupt;
    for (int64_t node = 0, edge = rowptr[0] = 0; node < size; rowptr[++node] = edge) {
      interrupt.add();
      __builtin_prefetch(old.rowptr + original_[std::min<int64_t>(node + 16, size - 1)]);
      old.prefetch_edges(original_[std::min<int64_t>(node + 8, size - 1)]);
      old.for_each_edge(original_[node], [&](int to, T each) {
        col[edge] = number[to];
        length[edge++] = each;
      });
    }
    return {rowptr, col, length, 0, size};
  }

  int original(int node) const { return is_copy_ ? original_[node] : node; }
  int number(int original) const { return is_copy_ ? number_[original] : original; }

 private:
  bool is_copy_ = false;
  std::vector<int32_t> original_;
  Buffer<int32_t> number_, col_;
  Buffer<int64_t> rowptr_;
  Buffer<T> length_;
};

}  // namespace geodesic
