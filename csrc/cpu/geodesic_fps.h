// The gaps of sample.cpp along a surface. A new sample spreads only through the nodes that it is
// nearer to than all earlier ones. Every point must be on a node.
#pragma once

#include "../common/hashes.h"
#include "label_correction.h"
#include "locate.h"
#include "max_tree.h"
#include "subgraph.h"

namespace geodesic {

template <class T>
class GeodesicGaps {
 public:
  static constexpr bool kSquared = false;

  void reset(const Graph<T>& graph, int64_t example, int points, int samples,
             const int32_t* node_of, const NodePoints<T>& node_points) {
    const int nodes = graph.nodes.size(example);
    // A node is lowered about ln(samples) times, which must pay for a copy.
    graph_ = order_.apply(graph, example, samples > 32);
    node_of_ = node_of;
    node_points_ = &node_points;
    std::fill_n(labels_.reserve(nodes), nodes, kInfinity<T>);
    std::fill_n(queued_.reserve(nodes), nodes, false);
    queue_.reserve(nodes + 1);
    gaps_.reset(points);
    mark_strays(graph, example);
  }

  T gap(int point) const { return gaps_.gap(point); }
  Farthest<T> start() { return gaps_.farthest(); }

  // Label correction from one source, on top of the earlier labels. Each round first lists the
  // offers that improve a neighbour, reading only, and then takes them.
  __attribute__((noinline)) Farthest<T> add(int sample) {
    const int64_t first_node = graph_.first_node;
    const int64_t* const rowptr = graph_.rowptr;
    const int32_t* const col = graph_.col;
    const T* const length = graph_.length;
    T* const labels = labels_.data();
    bool* const queued = queued_.data();
    int32_t* const queue = queue_.data();
    const T at_sample = gap_at_sample(gap(sample));
    gaps_.lower(sample, kSampleGap);
    T& label = labels[queue[0] = order_.number(node_of_[sample])];
    // A copy of an earlier sample changes nothing, and its node may have thousands more.
    for (int64_t count = std::exchange(label, T(0)) > 0; count > 0;) {
      const int64_t waiting =
          count > kWideFront ? hold_back(queue, count, [=](int node) { return labels[node]; }) : 0;
      interrupt_.add(count);
      int64_t offers = 0;
      for (int64_t i = waiting; i < count; ++i) {
        const int node = queue[i];
        const T from = labels[node];
        const int64_t begin = rowptr[node], end = rowptr[node + 1];
        queued[node] = false;
        node_points_->for_each(order_.original(node),
                               [&](int point, T) { gaps_.lower(point, at_sample + from); });
        const int64_t room = offers + end - begin + kLanes<T>;
        int32_t* const targets = targets_.reserve(room, offers);
        T* const values = values_.reserve(room, offers);
        if constexpr (kMasked<T>) {
          for (int64_t edge = begin; edge < end; edge += kLanes<T>) {
            const int left = int(end - edge);
            const Vec<int32_t> to = load_first(col + edge, left) - int32_t(first_node);
            const Vec<T> offer = from + load_first(length + edge, left);
            const unsigned better = below(offer, gather_first(labels, to, left));
            pack(targets + offers, to, better);
            offers = pack(values + offers, offer, better) - values;
          }
        } else {
          for (int64_t edge = begin; edge < end; ++edge) {
            const int32_t to = targets[offers] = int32_t(col[edge] - first_node);
            const T offer = values[offers] = from + length[edge];
            offers += offer < labels[to];
          }
        }
      }
      count = waiting;
      const int32_t* const targets = targets_.data();
      const T* const values = values_.data();
      for (int64_t i = 0; i < offers; ++i) {
        const int to = queue[count] = targets[i];
        labels[to] = std::min(values[i], labels[to]);
        count += !std::exchange(queued[to], true);
        graph_.prefetch_edges(to);
      }
    }
    return gaps_.farthest();
  }

 private:
  static constexpr int kWideFront = 96;

  // Of the nodes with no edge of positive length, clears those that zero-length edges lead to from
  // other nodes. The rest are stray.
  void mark_strays(const Graph<T>& graph, int64_t example) {
    const Subgraph<T> own = subgraph(graph, example);
    const int nodes = own.nodes;
    std::vector<uint8_t> is_stray;
    for (int node = 0; node < nodes; ++node)
      if (!has_positive_edge(graph, own.first_node + node))
        is_stray.resize(nodes), is_stray[node] = true;
    if (is_stray.empty()) return;
    std::vector<int32_t> stack;
    auto clear = [&](int node, T = 0) {
      if (std::exchange(is_stray[node], false)) stack.push_back(node);
    };
    for (int node = 0; node < nodes; ++node)
      if (is_stray[node])
        own.for_each_edge(node, [&](int to, T) {
          if (!is_stray[to]) clear(node);
        });
    while (!stack.empty()) {
      const int node = stack.back();
      stack.pop_back();
      own.for_each_edge(node, clear);
    }
    for (int node = 0; node < nodes; ++node)
      if (is_stray[node])
        node_points_->for_each(node, [&](int point, T) { gaps_.lower(point, kStrayGap); });
  }

  Subgraph<T> graph_;
  const int32_t* node_of_ = nullptr;
  const NodePoints<T>* node_points_ = nullptr;
  Buffer<T> labels_, values_;
  Buffer<bool> queued_;
  Buffer<int32_t> queue_, targets_;
  MaxTree<T> gaps_;
  Reordering<T> order_;
  InterruptCounter interrupt_;
};

}  // namespace geodesic
