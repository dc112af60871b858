// Collects the points of a tree that are near any query of a group, with their squared distances.
#pragma once

#include "candidates.h"
#include "shortlist.h"
#include "tree.h"

namespace geodesic {

template <class T>
class Gatherer {
  using V = Vec<T>;
  using Entry = typename Candidates<T>::Entry;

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
  void gather(const Tree<T>& tree, Distances distances, NodeBound node_bound,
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
  V gather_nearest(const Tree<T>& tree, int k, T limit, Distances distances) {
    const V* query = query_.data();
    V bound = splat(limit);
    shortlist_.reset(k);
    tree.walk(
        query, [&](auto node) { return at_most(tree.box_distances(query, node), bound); },
        [&](int begin, int end) {
          const int known = size_;
          add_leaf(tree, begin, end, distances, [&](int) { return bound; });
          for (int i = known; i < size_; ++i) shortlist_.offer(distances_[i]);
          bound = lesser(shortlist_.kth(), bound);
        });
    return bound;
  }

  // For a large k. The bound is taken again whenever half as many more slots were collected, and
  // so ends above the k-th distance.
  template <class Distances>
  V gather_many_nearest(const Tree<T>& tree, int k, T limit, Distances distances) {
    const V* query = query_.data();
    V bound = splat(limit);
    int64_t due = k;
    tree.walk(
        query, [&](auto node) { return at_most(tree.box_distances(query, node), bound); },
        [&](int begin, int end) {
          add_leaf(tree, begin, end, distances, [&](int) { return bound; });
          if (size_ < due) return;
          due = int64_t(size_) + size_ / 2;
          bound = lesser(bound_on_kth<T>(k, size_, [&](int i) { return distances_[i]; }), bound);
        });
    return bound;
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

  const V* query() const { return query_.data(); }
  const Shortlist<T>& shortlist() const { return shortlist_; }

  // Calls `body(row, distances)` for what was collected, until it returns false.
  template <class Body>
  GEODESIC_INLINE void for_each(Body body) const {
    for (int i = 0; i < size_ && body(entries_[i].point, distances_[entries_[i].slot]);) ++i;
  }

  // What was collected, from an example with that many rows.
  Candidates<T>& candidates(int rows) {
    candidates_.assign(entries_.data(), size_, rows, distances_.data());
    return candidates_;
  }

 private:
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
  Shortlist<T> shortlist_;
  Candidates<T> candidates_;
};

}  // namespace geodesic
