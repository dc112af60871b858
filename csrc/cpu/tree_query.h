// Radius and kNN queries on a k-d tree, for a group of nearby queries at once. Call `start`, then
// one `find_*`. That collects the points that any lane may want, with their squared distances, and
// `selector` then chooses among them for each lane.
#pragma once

#include "select.h"
#include "top_k.h"
#include "tree.h"

namespace geodesic {

template <class T>
class TreeQuery {
  using V = Vec<T>;
  using Entry = typename NeighborSelector<T>::Entry;

 public:
  // Returns the group's coordinates.
  const V* start(const Tree<T>& queries, int group) {
    queries.load_group(group, query_.reserve(queries.dim));
    size_ = 0;
    return query_.data();
  }

  // Collects each slot with `distances(slot) <= slot_bound(slot)` in some lane. `node_bound(node)`
  // is at least the bound of every slot below it. Lanes over their bound become NaN.
  template <class Distances, class NodeBound, class SlotBound>
  void find_within(const Tree<T>& tree, Distances distances, NodeBound node_bound,
                   SlotBound slot_bound) {
    const V* query = query_.data();
    tree.walk(
        query,
        [&](auto node) { return at_most(tree.box_distances(query, node), node_bound(node)); },
        [&](int begin, int end) { add_leaf(tree, begin, end, distances, slot_bound); });
  }

  // Returns each lane's k-th lowest distance, or `limit` if that is lower, having collected at
  // least the slots within it.
  template <class Distances>
  V find_nearest(const Tree<T>& tree, int k, T limit, Distances distances) {
    top_k_.reset(k);
    return narrow(tree, limit, distances, [&](int known) {
      for (int i = known; i < size_; ++i) top_k_.offer(distances_[i]);
      return top_k_.kth();
    });
  }

  // For a large k. The bound is taken again whenever half as many more slots were collected, and
  // so ends above the k-th distance.
  template <class Distances>
  V find_many_nearest(const Tree<T>& tree, int k, T limit, Distances distances) {
    int64_t due = k;
    return narrow(tree, limit, distances, [&](int) {
      if (size_ < due) return splat(limit);
      due = int64_t(size_) + size_ / 2;
      return bound_on_kth<T>(k, size_, [&](int i) { return distances_[i]; });
    });
  }

  // Forgets what was collected before the bound had come down to this.
  void keep_within(V bound) {
    int kept = 0;
    for (int i = 0; i < size_; ++i) {
      entries_[kept] = entries_[i];
      kept += at_most(distances_[i], bound) != 0;
    }
    size_ = kept;
  }

  // What was collected, from an example with that many rows.
  NeighborSelector<T>& selector(int rows) {
    selector_.assign(entries_.data(), size_, rows, distances_.data());
    return selector_;
  }

 private:
  // Collects within a bound that falls to `tighten(first)` after each leaf, whose entries start at
  // `first`. Returns the last bound.
  template <class Distances, class Tighten>
  GEODESIC_INLINE V narrow(const Tree<T>& tree, T limit, Distances distances, Tighten tighten) {
    const V* query = query_.data();
    V bound = splat(limit);
    tree.walk(
        query, [&](auto node) { return at_most(tree.box_distances(query, node), bound); },
        [&](int begin, int end) {
          const int first = size_;
          add_leaf(tree, begin, end, distances, [&](int) { return bound; });
          bound = lesser(tighten(first), bound);
        });
    return bound;
  }

  template <class Distances, class SlotBound>
  __attribute__((noinline)) void add_leaf(const Tree<T>& tree, int begin, int end,
                                          Distances distances, SlotBound slot_bound) {
    interrupt_.add();
    int size = size_;
    Entry* entries = entries_.reserve(size + end - begin, size);
    V* found = distances_.reserve(size + end - begin, size);
    const Int<T>* rows = tree.rows;
    for (int slot = begin; slot < end; ++slot) {
      const V distance = distances(slot), bound = slot_bound(slot);
      found[size] = distance <= bound ? distance : splat(T(NAN));
      entries[size] = {int32_t(rows[slot]), size};
      size += at_most(distance, bound) != 0;
    }
    size_ = size;
  }

  Buffer<V> query_, distances_;
  Buffer<Entry> entries_;
  int size_ = 0;
  InterruptCounter interrupt_;
  TopK<T> top_k_;
  NeighborSelector<T> selector_;
};

}  // namespace geodesic
