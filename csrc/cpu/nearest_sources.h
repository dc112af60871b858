// Interpolation from sources that are few and far between. A sweep from each target would cross
// the same ground again and again, so all the sources spread at once instead, and each node keeps
// the k nearest that arrive. A source that is not among them is not among any node's beyond it.
#pragma once

#include "locate.h"
#include "renumbered.h"

namespace geodesic {

template <class T>
class NearestSources {
 public:
  struct Label {
    T distance;
    int32_t source;
    bool operator<(Label other) const {
      return distance < other.distance || (distance == other.distance && source < other.source);
    }
  };

  // Paths are summed from the other end here, which rounds differently. So it is kept for the cases
  // where it is much quicker.
  static bool pays(int64_t sources, int64_t targets, int64_t k) {
    k = std::min(k, sources);
    return k > 0 && k <= 32 && targets > std::max<int64_t>(4096, 3 * k * sources);
  }

  void spread(const Graph<T>& whole, int64_t example, const typename Residents<T>::Example& homes,
              int k) {
    const int nodes = whole.nodes.size(example);
    const Graph<T> graph = view_.of(whole, example, true);
    const int64_t first = view_.first_node();
    k_ = k;
    std::fill_n(labels_.reserve(int64_t(nodes) * k), int64_t(nodes) * k, Label{kInfinity<T>, -1});
    front_.clear();
    for (int node = 0; node < nodes; ++node)
      homes.for_each(node, [&](int source, T length) {
        offer(view_.number(node), {length, source});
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
          offer(int(graph.col[edge] - first), {label.distance + graph.length[edge], label.source});
      }
    }
  }

  // The k labels of a node, nearest first. Those that no source filled are infinite.
  const Label* operator[](int node) const { return labels_of(view_.number(node)); }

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
