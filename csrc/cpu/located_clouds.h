// The points and the queries of one search, located on its surface. Crowds (see duplicates.h) are
// thinned among the points and cut out of the graph, in ways that change no result.
#pragma once

#include <numeric>

#include "duplicates.h"
#include "locate.h"

namespace geodesic {

template <class T>
class LocatedClouds {
 public:
  LocatedClouds(const Graph<T>& whole, const Cloud<T>& points, const Cloud<T>& queries,
                const Search& search, int threads)
      : graph_(whole), same_(points.examples, true) {
    const bool bipartite = search.loop == Loop::bipartite;
    Locations at = locate(whole.nodes, points, !search.interpolates(), threads);
    if (bipartite) {
      from_ = locate(whole.nodes, queries, search.interpolates(), threads);
      for (int64_t example = 0; example < points.examples; ++example)
        same_[example] = at.identical[example] && from_.identical[example];
    }
    auto copies_in = [&](const Cloud<T>& cloud, const Locations* locations) {
      Duplicates copies(cloud, nullptr, threads);
      for (const int64_t example : copies.crowded())
        if (!locations || locations->identical[example]) copies.follow_edges(whole, example);
      return copies;
    };
    query_copies_ = copies_in(queries, bipartite ? &from_ : &at);
    if (queries.total() >= Duplicates::kFewQueries) {
      const Duplicates point_copies = bipartite ? copies_in(points, &at) : query_copies_;
      const Duplicates node_copies = copies_in(whole.nodes, nullptr);
      if (!node_copies.crowded().empty()) {
        const std::vector<int32_t> stand_in = cut_leaves(whole, node_copies);
        relocate(stand_in, node_copies, points, at);
        if (bipartite) relocate(stand_in, node_copies, queries, from_);
      }
      // In a graph these rows are also queries, but as later copies they are never searched.
      point_copies.for_each_surplus(points.ptr, search, [&](int64_t row) { at.node[row] = -1; });
      for (const int64_t example : point_copies.crowded()) at.identical[example] = false;
    }
    node_points_ = points_by_node(graph_, points, at, threads);
    if (!bipartite) from_ = std::move(at);
  }

  // It gives every query and point the distances that the whole surface does.
  const Graph<T>& graph() const { return graph_; }
  const NodePoints<T>& node_points(int64_t example) const { return node_points_[example]; }
  const int32_t* query_nodes() const { return from_.node.data(); }
  const Duplicates& query_copies() const { return query_copies_; }
  // For each example, whether the own point of query i is point i.
  const std::vector<uint8_t>& same() const { return same_; }

 private:
  // A leaf is a copy whose one edge leads to the first copy. Every sweep that passed a crowd would
  // visit all its leaves, so they are cut off. Returns the node that stands for each node.
  std::vector<int32_t> cut_leaves(const Graph<T>& whole, const Duplicates& copies) {
    const int64_t nodes = whole.nodes.total();
    std::vector<int32_t> stand_in(nodes);
    std::iota(stand_in.begin(), stand_in.end(), 0);
    for (const int64_t example : copies.crowded())
      for (int64_t start = whole.nodes.ptr[example], node = start;
           node < whole.nodes.ptr[example + 1]; ++node)
        if (whole.rowptr[node + 1] - whole.rowptr[node] == 1)
          stand_in[node] = int32_t(start + copies.first(example)[node - start]);
    int64_t* const rowptr = rowptr_.reserve(nodes + 1);
    int32_t* const col = col_.reserve(whole.rowptr[nodes]);
    T* const length = length_.reserve(whole.rowptr[nodes]);
    InterruptCounter interrupt;
    for (int64_t node = 0, kept = rowptr[0] = 0; node < nodes; rowptr[++node] = kept) {
      interrupt.add();
      for (int64_t edge = whole.rowptr[node]; edge < whole.rowptr[node + 1]; ++edge) {
        const int32_t to = col[kept] = whole.col[edge];
        length[kept] = whole.length[edge];
        kept += stand_in[node] == node && stand_in[to] == to;
      }
    }
    graph_ = {whole.nodes, rowptr, col, length};
    return stand_in;
  }

  void relocate(const std::vector<int32_t>& stand_in, const Duplicates& copies,
                const Cloud<T>& cloud, Locations& locations) const {
    for (const int64_t example : copies.crowded()) {
      const int64_t start = graph_.nodes.ptr[example];
      locations.identical[example] = false;
      for (int64_t row = cloud.ptr[example]; row < cloud.ptr[example + 1]; ++row)
        locations.node[row] = int32_t(stand_in[start + locations.node[row]] - start);
    }
  }

  Graph<T> graph_;
  Buffer<int64_t> rowptr_;
  Buffer<int32_t> col_;
  Buffer<T> length_;
  Locations from_;
  Duplicates query_copies_;
  std::vector<uint8_t> same_;
  std::vector<NodePoints<T>> node_points_;
};

}  // namespace geodesic
