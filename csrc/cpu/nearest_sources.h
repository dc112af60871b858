// Interpolation from sources that are few and far between. A sweep from each target would cross
// the same ground again and again, so all the sources spread at once instead, and each node keeps
// the k nearest that arrive. A source that is not among them is not among any node's beyond it.
#pragma once

#include <limits>
#include <queue>

#include "../hashes.h"
#include "locate.h"
#include "renumbered.h"
#include "rows.h"

namespace geodesic {

template <class T>
class NearestSources {
 public:
  struct Label {
    T distance;
    int32_t source, hops;
    bool operator<(Label other) const {
      return distance < other.distance || (distance == other.distance && source < other.source);
    }
  };

  using Homes = typename Residents<T>::Example;

  // `targets` holds their nodes. A sweep from one passes about k * nodes / sources nodes, unless
  // the sources leave part of the surface bare, which a few probes show.
  static bool pays(const Graph<T>& graph, int64_t example, const Homes& homes, int64_t sources,
                   const int32_t* targets, int64_t count, int k) {
    if (k == 0 || k > 32 || count <= 4096 || 4 * count < graph.nodes.size(example)) return false;
    if (count > 4 * k * sources) return true;
    constexpr int kProbes = 64;
    const int break_even = 4 * k * k, most = 16 * break_even;
    const int64_t first = graph.nodes.ptr[example];
    std::vector<uint8_t> seen_by(graph.nodes.size(example));
    std::vector<int32_t> queue, found;
    int passed = 0;
    for (int probe = 1; probe <= kProbes; ++probe) {
      queue.assign(1, targets[mix64(probe) % count]);
      seen_by[queue[0]] = probe;
      found.clear();
      for (int i = 0; i < std::min<int64_t>(queue.size(), most) && int(found.size()) < k; ++i) {
        if (++passed > kProbes * break_even) return true;
        homes.for_each(queue[i], [&](int source, T) {
          if (int(found.size()) < k && !std::count(found.begin(), found.end(), source))
            found.push_back(source);
        });
        for_edges(graph, first, queue[i], [&](int to, T) {
          if (std::exchange(seen_by[to], probe) != probe) queue.push_back(to);
        });
      }
    }
    return false;
  }

  void spread(const Graph<T>& whole, int64_t example, const Homes& homes, int k) {
    const int nodes = nodes_ = whole.nodes.size(example);
    graph_ = view_.of(whole, example, true);
    homes_ = &homes;
    k_ = k + 1;  // The first that does not make it shows how clearly the last one does.
    std::fill_n(labels_.reserve(int64_t(nodes) * k_), int64_t(nodes) * k_,
                Label{kInfinity<T>, -1, 0});
    front_.clear();
    for (int node = 0; node < nodes; ++node)
      homes.for_each(node,
                     [&](int source, T length) { offer(view_.number(node), {length, source, 1}); });

    for (std::vector<Arrival> round; !front_.empty();) {
      const int64_t waiting =
          hold_back(front_.data(), front_.size(), [](Arrival each) { return each.label.distance; });
      round.assign(front_.begin() + waiting, front_.end());
      front_.resize(waiting);
      for (const Arrival& each : round) {
        interrupt_.add(k_);
        if (const Label label = each.label; still_holds(each.node, label))
          for_edges(graph_, view_.first_node(), each.node, [&](int to, T length) {
            offer(to, {label.distance + length, label.source, label.hops + 1});
          });
      }
    }
  }

  // Gives a target on `node` its row.
  void write(int node, int64_t target, Rows<T>& rows, int thread) {
    interrupt_.add(k_);
    node = view_.number(node);
    const Label* labels = labels_of(node);
    int size = 0, hops = 0;
    for (; size < k_ && labels[size].distance < kInfinity<T>; ++size)
      hops = std::max(hops, labels[size].hops);
    if (size == k_) {
      // A sweep from the target sums each path from the other end, which rounds differently.
      const T last = labels[--size - 1].distance;
      const T rounding = (hops + 2) * std::numeric_limits<T>::epsilon() * last;
      if (labels[size].distance - last <= rounding) labels = settle(node, last, rounding);
    }
    const auto row = rows.make(target, size, thread);
    for (int i = 0; i < size; ++i) {
      row.index[i] = labels[i].source;
      row.distance[i] = labels[i].distance;
    }
  }

 private:
  struct Arrival {
    Label label;
    int32_t node;
  };

  // Decides a close call for the `last` place as that sweep would: by Dijkstra's algorithm from the
  // target. The labels tell where no contested source is in reach, so it keeps to a few corridors.
  const Label* settle(int target, T last, T rounding) {
    const Label* const own = labels_of(target);
    const Label* clear_end = own;
    while (clear_end->distance < last - rounding) ++clear_end;
    auto is_contested = [&](int source) {
      return std::none_of(own, clear_end, [&](Label clear) { return clear.source == source; });
    };
    auto visit = [&, limit = last + 3 * rounding](int node, T distance) {
      if (!(distance < from_target_[node])) return;
      const Label* rest = labels_of(node);
      while (!is_contested(rest->source)) ++rest;
      if (distance + rest->distance > limit) return;
      if (std::exchange(from_target_[node], distance) == kInfinity<T>) visited_.push_back(node);
      heap_.push({distance, node});
    };
    from_target_.resize(nodes_, kInfinity<T>);
    for (visit(target, 0); !heap_.empty();) {
      const auto [distance, node] = heap_.top();
      heap_.pop();
      interrupt_.add();
      if (distance > from_target_[node]) continue;
      for_edges(graph_, view_.first_node(), node,
                [&, from = distance](int to, T length) { visit(to, from + length); });
    }

    settled_.assign(own, own + k_);
    for (int i = clear_end - own; i < k_; ++i) settled_[i].distance = kInfinity<T>;
    for (const int node : visited_) {
      const T distance = std::exchange(from_target_[node], kInfinity<T>);
      homes_->for_each(view_.original(node), [&](int source, T length) {
        if (is_contested(source)) insert(settled_.data(), {distance + length, source, 0});
      });
    }
    visited_.clear();
    return settled_.data();
  }

  template <class Body>
  GEODESIC_INLINE static void for_edges(const Graph<T>& graph, int64_t first, int node, Body body) {
    const int64_t end = graph.rowptr[first + node + 1];
    for (int64_t edge = graph.rowptr[first + node]; edge < end; ++edge)
      body(int(graph.col[edge] - first), graph.length[edge]);
  }

  Label* labels_of(int node) const { return &labels_[int64_t(node) * k_]; }

  bool still_holds(int node, Label label) const {
    return std::any_of(labels_of(node), labels_of(node) + k_, [&](Label held) {
      return held.source == label.source && held.distance == label.distance;
    });
  }

  // The label takes the place of its source's earlier one, or else of the last, if it is better.
  GEODESIC_INLINE bool insert(Label* held, Label label) const {
    int at = k_ - 1;
    for (int i = 0; i < k_ - 1; ++i) at = held[i].source == label.source ? i : at;
    if (!(label < held[at])) return false;
    for (; at > 0 && label < held[at - 1]; --at) held[at] = held[at - 1];
    held[at] = label;
    return true;
  }

  GEODESIC_INLINE void offer(int node, Label label) {
    if (insert(labels_of(node), label)) front_.push_back({label, node});
  }

  Renumbered<T> view_;
  Graph<T> graph_{};
  const Homes* homes_ = nullptr;
  Buffer<Label> labels_;
  std::vector<Arrival> front_;

  using Visit = std::pair<T, int32_t>;
  std::priority_queue<Visit, std::vector<Visit>, std::greater<>> heap_;
  std::vector<T> from_target_;
  std::vector<int32_t> visited_;
  std::vector<Label> settled_;
  InterruptCounter interrupt_;
  int nodes_ = 0, k_ = 0;
};

}  // namespace geodesic
