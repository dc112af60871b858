// Turns a distance that was summed from a source into the bits that a sweep from the target gives.
// The two differ by rounding, so only the edges that lie on a shortest path to within rounding need
// to be summed again from the other end. Most nodes have one such edge towards each source.
#pragma once

#include <limits>
#include <queue>

#include "../common/lengths.h"
#include "../common/parallel.h"

namespace geodesic {

template <class T>
struct SourceLabel {
  T distance;
  int32_t source, hops;
  bool operator<(SourceLabel other) const {
    return distance < other.distance || (distance == other.distance && source < other.source);
  }
};

// How far two sums over a path of that many edges and that length can differ.
template <class T>
T rounding_of(int hops, T distance) {
  return (hops + 2) * std::numeric_limits<T>::epsilon() * distance;
}

// One example's graph, and for each node the `width` nearest sources in order. Nodes count from 0.
template <class T>
struct LabelledGraph {
  Graph<T> graph;
  int64_t first_node;
  SourceLabel<T>* labels;
  int nodes, width;

  SourceLabel<T>* labels_of(int node) const { return labels + int64_t(node) * width; }

  template <class Body>
  GEODESIC_INLINE void for_edges(int node, Body body) const {
    const int64_t end = graph.rowptr[first_node + node + 1];
    for (int64_t edge = graph.rowptr[first_node + node]; edge < end; ++edge)
      body(int(graph.col[edge] - first_node), graph.length[edge]);
  }
};

// The heap and the distances of Dijkstra's algorithm, cleared in the time that they took to fill.
template <class T>
class Dijkstra {
 public:
  void reset(int nodes) {
    distance_.resize(nodes, kInfinity<T>);
    for (const int node : visited_) distance_[node] = kInfinity<T>;
    visited_.clear();
    while (!heap_.empty()) heap_.pop();
  }

  T distance(int node) const { return distance_[node]; }
  const std::vector<int32_t>& visited() const { return visited_; }
  bool is_idle() const { return heap_.empty(); }
  int64_t taken() const { return taken_; }  // In all searches so far.

  void offer(int node, T distance) {
    if (!(distance < distance_[node])) return;
    if (std::exchange(distance_[node], distance) == kInfinity<T>) visited_.push_back(node);
    heap_.push({distance, node});
  }

  // The nearest node that has not been taken, or -1.
  int take() {
    while (!heap_.empty()) {
      interrupt_.add();
      const auto [distance, node] = heap_.top();
      heap_.pop();
      if (distance == distance_[node]) return ++taken_, node;
    }
    return -1;
  }

 private:
  using Visit = std::pair<T, int32_t>;
  std::priority_queue<Visit, std::vector<Visit>, std::greater<>> heap_;
  std::vector<T> distance_;
  std::vector<int32_t> visited_;
  InterruptCounter interrupt_;
  int64_t taken_ = 0;
};

template <class T>
class Routes {
  using Label = SourceLabel<T>;

 public:
  using Joins = std::vector<std::pair<int32_t, T>>;

  // Every source must be on a node. The last label of each node is only there to compare with.
  Routes(const LabelledGraph<T>& labelled, Dijkstra<T>& search)
      : on_(labelled),
        search_(search),
        steps_(int64_t(on_.nodes) * on_.width),
        rank_at_(on_.nodes) {
    int hops = 0;
    T farthest = 0;
    for (int node = 0; node < on_.nodes; ++node)
      for (int rank = 0; rank < on_.width - 1; ++rank)
        if (const Label label = on_.labels_of(node)[rank]; label.distance < kInfinity<T>) {
          hops = std::max(hops, label.hops);
          farthest = std::max(farthest, label.distance);
        }
    slack_ = 3 * rounding_of(hops, farthest);
  }

  // From a target that `joins` tie to the surface. The label's source must be clearly nearer to it
  // than its last is, so that every node on the way has that source too.
  T measure(const Joins& joins, Label label) {
    const int source = label.source;
    const T limit = label.distance + slack_ + 3 * rounding_of(label.hops, label.distance);
    search_.reset(on_.nodes);
    auto offer = [&](int node, int rank, T distance) {
      search_.offer(node, distance);
      rank_at_[node] = rank;
    };
    for (const auto& [node, length] : joins)
      if (const int rank = rank_of(node, source, limit - length); rank >= 0)
        offer(node, rank, length);
    for (int node; (node = search_.take()) >= 0;) {
      T distance = search_.distance(node);
      Step step = step_from(node, rank_at_[node]);
      // With no other route open, there is nothing to order.
      for (; step.rank >= 0 && search_.is_idle(); step = step_from(step.node, step.rank))
        distance += step.length;
      if (step.rank == kArrived) return distance;
      if (step.rank >= 0) {
        offer(step.node, step.rank, distance + step.length);
      } else {
        for (const Step& each : forks_[step.node])
          offer(each.node, each.rank, distance + each.length);
      }
    }
    return kInfinity<T>;  // The sum overflows from this end.
  }

 private:
  enum { kUnknown = -1, kFork = -2, kArrived = -3 };

  // To the label of that rank at a neighbour. At a fork, `node` is its number in `forks_` instead.
  struct Step {
    int32_t node = 0, rank = kUnknown;
    T length = 0;
  };

  int rank_of(int node, int source, T limit) const {
    const Label* labels = on_.labels_of(node);
    for (int rank = 0; rank < on_.width && labels[rank].distance <= limit; ++rank)
      if (labels[rank].source == source) return rank;
    return -1;
  }

  GEODESIC_INLINE Step step_from(int node, int rank) {
    Step& step = steps_[int64_t(node) * on_.width + rank];
    return step.rank == kUnknown ? step = find_step(node, on_.labels_of(node)[rank]) : step;
  }

  Step find_step(int node, Label label) {
    if (label.distance == 0) return {0, kArrived, 0};
    found_.clear();
    on_.for_edges(node, [&](int to, T length) {
      const int rank = rank_of(to, label.source, label.distance + slack_ - length);
      if (rank >= 0) found_.push_back({to, rank, length});
    });
    if (found_.size() == 1) return found_[0];
    forks_.push_back(found_);
    return {int32_t(forks_.size() - 1), kFork, 0};
  }

  LabelledGraph<T> on_;
  Dijkstra<T>& search_;
  std::vector<Step> steps_, found_;
  std::vector<std::vector<Step>> forks_;
  std::vector<int32_t> rank_at_;  // Of the source being measured, at the nodes offered.
  T slack_ = 0;
};

}  // namespace geodesic
