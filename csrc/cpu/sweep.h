// Shortest paths from one source in each lane at once, by label correction: a node whose distance
// fell in any lane passes all its lanes on to its neighbours, until nothing falls. Float addition
// is monotone, so this ends with Dijkstra's distances, bit for bit, in whatever order it runs.
#pragma once

#include <cstdlib>

#include "parallel.h"
#include "simd.h"

namespace geodesic {

// Labels are kept in slots. In a small example a node's slot is its index. In a large one slots
// are handed out on first contact, so that time and memory follow what is explored.
template <class T>
class Sweep {
  using V = Vec<T>;
  static constexpr int kSmall = 1 << 14;

 public:
  // Starts afresh. Only distances below `limit` are recorded, and it must be the same every time.
  void start(const Graph<T>& graph, int64_t example, T limit) {
    for (int i = 0; i < reached_count_; ++i) {
      labels_[reached_[i]] = splat(limit);
      state_[reached_[i]] = kUntouched;
    }
    for (int slot = 1; slot < handed_out_; ++slot) slot_of_[node_of_[slot]] = 0;
    reached_count_ = queued_ = 0;
    handed_out_ = 1;  // Slot 0 means none.
    limit_ = limit;
    graph_ = graph;
    first_node_ = graph.nodes.ptr[example];
    const int size = graph.nodes.size(example);
    sparse_ = size > kSmall;
    if (!sparse_) return make_room(size);
    if (size > mapped_) {
      // calloc leaves the pages that are never touched unmapped.
      slot_of_.reset(static_cast<int32_t*>(calloc(size, sizeof(int32_t))));
      if (!slot_of_) throw std::bad_alloc();
      mapped_ = size;
    }
  }

  void add_source(int lane, int node, T distance) {
    if (sparse_) make_room(handed_out_ + 1);
    const int slot = sparse_ ? slot_for(node) : node;
    if (!(distance < labels_[slot][lane])) return;
    labels_[slot][lane] = distance;
    if (state_[slot] == kUntouched) reached_[reached_count_++] = slot;
    if (state_[slot] != kQueued) queue_[queued_++] = slot;
    state_[slot] = kQueued;
  }

  bool done() const { return queued_ == 0; }

  // Expands the queued nodes once and returns their number. With `kBounded`, a lane does not
  // spread from where it is past its `bound`.
  template <bool kBounded>
  int advance(V bound = V{}) {
    return sparse_ ? expand<true, kBounded>(bound) : expand<false, kBounded>(bound);
  }

  // The slots with a distance below the limit in some lane.
  int reached_count() const { return reached_count_; }
  int reached(int i) const { return reached_[i]; }
  int node_of(int slot) const { return sparse_ ? node_of_[slot] : slot; }
  const V* labels() const { return labels_.data(); }

 private:
  enum State : uint8_t { kUntouched = 0, kIdle = 1, kQueued = 3 };

  template <bool kSparse, bool kBounded>
  int expand(V bound) {
    const int count = queued_;
    const int64_t first_node = first_node_;
    const int64_t* rowptr = graph_.rowptr + first_node;
    const int32_t* col = graph_.col;
    const T* length = graph_.length;
    if (kSparse) {
      int64_t edges = 0;
      for (int i = 0; i < count; ++i) {
        const int node = node_of_[queue_[i]];
        edges += rowptr[node + 1] - rowptr[node];
        __builtin_prefetch(col + rowptr[node]);
        __builtin_prefetch(length + rowptr[node]);
      }
      make_room(std::min<int64_t>(handed_out_ + edges, int64_t(mapped_) + 1));
    }
    V* const labels = labels_.data();
    State* const state = state_.data();
    const int32_t* const queue = queue_.data();
    int32_t *const next = next_.data(), *tail = next;
    for (int i = 0; i < count; ++i) {
      const int slot = queue[i], node = kSparse ? node_of_[slot] : slot;
      state[slot] = kIdle;
      V from = labels[slot];
      if (kBounded) {
        if (!at_most(from, bound)) continue;
        from = from <= bound ? from : splat(kInfinity<T>);
      }
      // No branch depends on the distances: it would be mispredicted on every third edge.
      for (int64_t edge = rowptr[node], end = rowptr[node + 1]; edge < end; ++edge) {
        const int64_t to = kSparse ? slot_for(int(col[edge] - first_node)) : col[edge] - first_node;
        const V offer = from + length[edge], old = labels[to];
        const unsigned fell = below(offer, old) != 0, was = state[to];
        labels[to] = lesser(offer, old);
        *tail = int32_t(to) | -int32_t(was == kUntouched) << 31;
        tail += fell & ~was >> 1;
        state[to] = State(was | fell * kQueued);
      }
    }
    // The sign bit marks the slots reached for the first time.
    int32_t* reached = reached_.data() + reached_count_;
    for (int32_t* entry = next; entry < tail; ++entry) {
      const bool fresh = *entry < 0;
      *reached = *entry &= INT32_MAX;
      reached += fresh;
    }
    reached_count_ = int(reached - reached_.data());
    queued_ = int(tail - next);
    std::swap(queue_, next_);
    return count;
  }

  GEODESIC_INLINE int slot_for(int node) {
    int32_t& slot = slot_of_[node];
    if (slot == 0) node_of_[slot = handed_out_++] = node;
    return slot;
  }

  void make_room(int64_t slots) {
    if (slots <= capacity_) return;
    const int64_t old = capacity_;
    capacity_ = std::max(slots, 2 * old);
    std::fill_n(labels_.reserve(capacity_, old) + old, capacity_ - old, splat(limit_));
    std::fill_n(state_.reserve(capacity_, old) + old, capacity_ - old, kUntouched);
    for (auto* list : {&reached_, &queue_, &next_, &node_of_}) list->reserve(capacity_ + 1, old);
  }

  struct Free {
    void operator()(int32_t* memory) const { free(memory); }
  };

  Graph<T> graph_{};
  int64_t first_node_ = 0, capacity_ = 0;
  T limit_ = 0;
  bool sparse_ = false;
  Buffer<V> labels_;
  Buffer<State> state_;
  Buffer<int32_t> reached_, queue_, next_, node_of_;
  std::unique_ptr<int32_t[], Free> slot_of_;
  int reached_count_ = 0, queued_ = 0, handed_out_ = 1, mapped_ = 0;
};

}  // namespace geodesic
