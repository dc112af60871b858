// Interpolation from sources that are few and far between. A sweep from each target would cross
// the same ground again and again, so all the sources spread at once instead, and each node keeps
// the k nearest that arrive. A source that is not among them is not among any node's beyond it.
#pragma once

#include <limits>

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

  static bool pays(int64_t sources, int64_t targets, int64_t nodes, int64_t k) {
    k = std::min(k, sources);
    return k > 0 && k <= 32 && 4 * targets >= nodes &&
           targets > std::max<int64_t>(4096, 4 * k * sources);
  }

  void spread(const Graph<T>& whole, int64_t example, const typename Residents<T>::Example& homes,
              int k) {
    const int nodes = whole.nodes.size(example);
    const Graph<T> graph = view_.of(whole, example, true);
    const int64_t first = view_.first_node();
    k_ = k + 1;  // The first that does not make it shows how clearly the last one does.
    std::fill_n(labels_.reserve(int64_t(nodes) * k_), int64_t(nodes) * k_,
                Label{kInfinity<T>, -1, 0});
    front_.clear();
    for (int node = 0; node < nodes; ++node)
      homes.for_each(node, [&](int source, T length) {
        offer(view_.number(node), {length, source, 1});
      });

    for (std::vector<Arrival> round; !front_.empty();) {
      const int64_t waiting =
          hold_back(front_.data(), front_.size(), [](Arrival each) { return each.label.distance; });
      round.assign(front_.begin() + waiting, front_.end());
      front_.resize(waiting);
      for (const auto& [label, node] : round) {
        if (!still_holds(node, label)) continue;
        for (int64_t edge = graph.rowptr[first + node]; edge < graph.rowptr[first + node + 1];
             ++edge)
          offer(int(graph.col[edge] - first),
                {label.distance + graph.length[edge], label.source, label.hops + 1});
      }
    }
  }

  // Gives a target on `node` its row, unless its last source is too close a call. Paths are summed
  // from the other end here, which rounds differently, so that is left to a sweep from the target.
  bool write(int node, int64_t target, Rows<T>& rows, int thread) const {
    const Label* const labels = labels_of(view_.number(node));
    const Label last = labels[k_ - 2], next = labels[k_ - 1];
    const T rounding = std::max(last.hops, next.hops) * std::numeric_limits<T>::epsilon();
    if (next.distance < kInfinity<T> && next.distance - last.distance <= rounding * next.distance)
      return false;
    int size = 0;
    while (size < k_ - 1 && labels[size].distance < kInfinity<T>) ++size;
    const auto row = rows.make(target, size, thread);
    for (int i = 0; i < size; ++i) {
      row.index[i] = labels[i].source;
      row.distance[i] = labels[i].distance;
    }
    return true;
  }

 private:
  struct Arrival {
    Label label;
    int32_t node;
  };

  Label* labels_of(int node) const { return &labels_[int64_t(node) * k_]; }

  bool still_holds(int node, Label label) const {
    return std::any_of(labels_of(node), labels_of(node) + k_, [&](Label held) {
      return held.source == label.source && held.distance == label.distance;
    });
  }

  // The offer takes the place of its source's earlier label, or else of the last.
  GEODESIC_INLINE void offer(int node, Label label) {
    Label* const held = labels_of(node);
    int at = k_ - 1;
    for (int i = 0; i < k_ - 1; ++i) at = held[i].source == label.source ? i : at;
    if (!(label < held[at])) return;
    for (; at > 0 && label < held[at - 1]; --at) held[at] = held[at - 1];
    held[at] = label;
    front_.push_back({label, node});
  }

  Renumbered<T> view_;
  Buffer<Label> labels_;
  std::vector<Arrival> front_;
  int k_ = 0;
};

}  // namespace geodesic
