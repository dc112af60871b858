// The heap and the distances of Dijkstra's algorithm. The caller owns the graph and the loop: it
// offers the sources, and then the neighbours of each node that it takes, for as long as it likes.
// One object serves many small searches, since `reset` costs only as much as the last one did.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "interrupt.h"
#include "lengths.h"

namespace geodesic {

template <class T>
class Dijkstra {
 public:
  void reset(int nodes) {
    for (const int node : visited_) distance_[node] = kInfinity<T>;
    distance_.resize(nodes, kInfinity<T>);
    visited_.clear();
    heap_.clear();
  }

  T distance(int node) const { return distance_[node]; }
  const std::vector<int32_t>& visited() const { return visited_; }  // Those with a distance.
  bool is_idle() const { return heap_.empty(); }
  int64_t taken() const { return taken_; }  // In all searches so far.

  // Records the distance if it is an improvement, and returns whether it is. The search goes on
  // from the node only if `expands` is set.
  GEODESIC_INLINE bool offer(int node, T distance, bool expands = true) {
    if (!(distance < distance_[node])) return false;
    if (std::exchange(distance_[node], distance) == kInfinity<T>) visited_.push_back(node);
    if (!expands) return true;
    heap_.push_back({distance, node});
    std::push_heap(heap_.begin(), heap_.end());
    return true;
  }

  // The nearest node that has not been taken, or -1.
  GEODESIC_INLINE int take() {
    while (!heap_.empty()) {
      interrupt_.add();
      const auto [distance, node] = heap_.front();
      std::pop_heap(heap_.begin(), heap_.end());
      heap_.pop_back();
      if (distance == distance_[node]) return ++taken_, node;
    }
    return -1;
  }

 private:
  struct Entry {
    T distance;
    int32_t node;
    bool operator<(const Entry& other) const { return distance > other.distance; }
  };

  std::vector<Entry> heap_;
  std::vector<T> distance_;
  std::vector<int32_t> visited_;
  InterruptCounter interrupt_;
  int64_t taken_ = 0;
};

}  // namespace geodesic
