// The two sides of a search on a surface, with crowds of copies made cheap.
#pragma once

#include <numeric>
#include <optional>

#include "copies.h"
#include "locate.h"

namespace geodesic {

template <class T>
class Placement {
 public:
  Placement(const Graph<T>& whole, const Cloud<T>& points, const Cloud<T>& queries,
            const Search& search, int threads)
      : graph_(whole), same_(points.examples, true) {
    const bool bipartite = search.loop == Loop::bipartite;
    Places at = locate(whole.nodes, points, !search.interpolates(), threads);
    if (bipartite) {
      from_ = locate(whole.nodes, queries, search.interpolates(), threads);
      for (int64_t example = 0; example < points.examples; ++example)
        same_[example] = at.identical[example] && from_.identical[example];
    }
    auto copies_in = [&](const Cloud<T>& cloud, const Places* places) {
      Copies copies(cloud, nullptr, threads);
      for (const int64_t example : copies.crowded())
        if (!places || places->identical[example]) copies.follow_edges(whole, example);
      return copies;
    };
    query_copies_ = copies_in(queries, bipartite ? &from_ : &at);
    if (queries.total() >= Copies::kFewQueries) {
      const Copies point_copies = bipartite ? copies_in(points, &at) : query_copies_;
      const Copies node_copies = copies_in(whole.nodes, nullptr);
      if (!node_copies.crowded().empty()) {
        const std::vector<int32_t> home = cut_leaves(whole, node_copies);
        move_home(home, node_copies, points, at);
        if (bipartite) move_home(home, node_copies, queries, from_);
      }
      // In a graph these rows are also queries, but as later copies they are never searched.
      point_copies.for_each_surplus(points.ptr, search, [&](int64_t row) { at.node[row] = -1; });
      for (const int64_t example : point_copies.crowded()) at.identical[example] = false;
    }
    residents_.emplace(graph_, points, at, threads);
    if (!bipartite) from_ = std::move(at);
  }

  // It gives every query and point the distances that the whole surface does.
  const Graph<T>& graph() const { return graph_; }
  const typename Residents<T>::Example& homes(int64_t example) const {
    return (*residents_)[example];
  }
  const int32_t* query_nodes() const { return from_.node.data(); }
  const Copies& query_copies() const { return query_copies_; }
  // For each example, whether the own point of query i is point i.
  const std::vector<uint8_t>& same() const { return same_; }

 private:
  // A leaf is a copy whose one edge leads to the first copy. Every sweep that passed a crowd would
  // visit all its leaves, so they are cut off. Returns the node that stands for each node.
  std::vector<int32_t> cut_leaves(const Graph<T>& whole, const Copies& copies) {
    const int64_t nodes = whole.nodes.total();
    std::vector<int32_t> home(nodes);
    std::iota(home.begin(), home.end(), 0);
    for (const int64_t example : copies.crowded())
      for (int64_t start = whole.nodes.ptr[example], node = start;
           node < whole.nodes.ptr[example + 1]; ++node)
        if (whole.rowptr[node + 1] - whole.rowptr[node] == 1)
          home[node] = int32_t(start + copies.first(example)[node - start]);
    int64_t* const rowptr = rowptr_.reserve(nodes + 1);
    int32_t* const col = col_.reserve(whole.rowptr[nodes]);
    T* const length = length_.reserve(whole.rowptr[nodes]);
    InterruptCounter interrupt;
    for (int64_t node = 0, kept = rowptr[0] = 0; node < nodes; rowptr[++node] = kept) {
      interrupt.add();
      for (int64_t edge = whole.rowptr[node]; edge < whole.rowptr[node + 1]; ++edge) {
        const int32_t to = col[kept] = whole.col[edge];
        length[kept] = whole.length[edge];
        kept += home[node] == node && home[to] == to;
      }
    }
    graph_ = {whole.nodes, rowptr, col, length};
    return home;
  }

  void move_home(const std::vector<int32_t>& home, const Copies& copies, const Cloud<T>& cloud,
                 Places& places) const {
    for (const int64_t example : copies.crowded()) {
      const int64_t start = graph_.nodes.ptr[example];
      places.identical[example] = false;
      for (int64_t row = cloud.ptr[example]; row < cloud.ptr[example + 1]; ++row)
        places.node[row] = int32_t(home[start + places.node[row]] - start);
    }
  }

  Graph<T> graph_;
  Buffer<int64_t> rowptr_;
  Buffer<int32_t> col_;
  Buffer<T> length_;
  Places from_;
  Copies query_copies_;
  std::vector<uint8_t> same_;
  std::optional<Residents<T>> residents_;
};

}  // namespace geodesic
