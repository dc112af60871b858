// From the edges that each point of one example chose to the rows of an undirected graph.
#pragma once

#include <tuple>

#include "../common/csr.h"
#include "rows.h"
#include "tree.h"

namespace geodesic {

template <class T>
class Symmetrizer {
  using I = Int<T>;
  using IV = IntVec<T>;
  using Row = typename Rows<T>::Row;
  static constexpr int lanes = kLanes<T>, kShortRow = 96;
  static constexpr int kUsualRow = std::max(24, 2 * lanes);  // Read whole, whatever a row holds.

 public:
  // `chosen` has under 64 points for each of the example's `size` rows, in any order. The `tree`
  // of its distinct points gives an order that suits the cache.
  Symmetrizer(const Tree<T>& tree, const Rows<T>& chosen, int size, int threads)
      : chosen_(chosen) {
    PerThread<Missing> missing(threads);
    parallel_for(vectors_for<T>(tree.groups()), threads, [&](int64_t task, int thread) {
      const int64_t first = task * lanes * lanes;
      for (int64_t slot = first; slot < std::min<int64_t>(tree.size, first + lanes * lanes); ++slot)
        find_missing(int(tree.rows[slot]), missing[thread]);
    });
    auto for_each_missing = [&](auto body) {
      for (int thread = 0; thread < threads; ++thread)
        std::for_each_n(missing[thread].edges.data(), missing[thread].size, body);
    };
    CsrBuilder added(size);
    for_each_missing([&](const Reverse& edge) { added.count(edge.from); });
    const int64_t room = added.scan() + lanes;
    added_points_.reserve(room);
    added_lengths_.reserve(room);
    for_each_missing([&](const Reverse& edge) {
      const int64_t at = added.place(edge.from);
      added_points_[at] = edge.to;
      added_lengths_[at] = edge.length;
    });
    start_ = added.finish();
  }

  // Gives each of up to `lanes` points its row, in ascending order, from `make(point, size)`.
  template <class Make>
  void write(const I* points, int count, Make make) const {
    // All are joined first, since a load that straddles two recent stores would stall.
    Joined joined[lanes];
    for (int i = 0; i < count; ++i) joined[i].assign(chosen_[points[i]], added(points[i]));
    for (int i = 0; i < count; ++i) {
      const Row out = make(points[i], joined[i].size);
      out.size <= kShortRow ? joined[i].sort_into(out.index, out.distance)
                            : write_long(chosen_[points[i]], added(points[i]), out);
    }
  }

 private:
  struct Reverse {
    int32_t from, to;
    T length;
  };
  struct Missing {
    Buffer<Reverse> edges;
    int64_t size = 0;
  };

  // A short row, padded to whole steps so that the loops' ends are predictable.
  struct Joined {
    static constexpr int kStep = 8;
    I points[kShortRow + 32];
    T lengths[kShortRow + 32];
    int size;

    GEODESIC_INLINE void assign(const Row& own, const Row& added) {
      size = own.size + added.size;
      if (size > kShortRow) return;
      auto append = [&](const Row& part, int at, int least) {
        for (int i = 0; i < least || i < part.size; i += lanes) {
          store(points + at + i, load(part.index + i));
          store(lengths + at + i, load(part.distance + i));
        }
      };
      append(own, 0, kUsualRow);
      append(added, own.size, 1);
      for (int i = 0; i < kStep; i += lanes) store(points + size + i, splat<I>(INT32_MAX));
    }

    // A point's place is the number of lower ones. The padding lands just past the end.
    GEODESIC_INLINE void sort_into(I* index, T* distance) const {
      const int padded = (size + kStep - 1) / kStep * kStep;
      I places[kShortRow + 32];
      for (int i = 0; i < padded; i += 2 * lanes) {
        const IV a = load(points + i), b = load(points + i + lanes);
        IV below_a{}, below_b{};
        for (const I* other = points; other < points + padded; other += kStep)
          for (int j = 0; j < kStep; ++j) {
            below_a = other[j] < a ? below_a + 1 : below_a;
            below_b = other[j] < b ? below_b + 1 : below_b;
          }
        store(places + i, below_a);
        store(places + i + lanes, below_b);
      }
      for (int first = 0; first < padded; first += kStep)
        for (int i = first; i < first + kStep; ++i)
          index[places[i]] = points[i], distance[places[i]] = lengths[i];
    }
  };

  Row added(I point) const {
    const int64_t start = start_[point];
    return {&added_points_[start], &added_lengths_[start], int(start_[point + 1] - start)};
  }

  GEODESIC_INLINE static bool holds(const Row& row, I point) {
    uint64_t found = 0;
    auto compare = [&](int i) { found |= uint64_t(equal(load(row.index + i), splat(point))) << i; };
#pragma GCC unroll 12
    for (int i = 0; i < kUsualRow; i += lanes) compare(i);
    if (__builtin_expect(row.size > kUsualRow, false))
      for (int i = kUsualRow; i < row.size; i += lanes) compare(i);
    return found & ((uint64_t(1) << row.size) - 1);
  }

  GEODESIC_INLINE void find_missing(int point, Missing& missing) const {
    const Row own = chosen_[point];
    const Row* const rows = &chosen_[0];
    Reverse* const edges = missing.edges.reserve(missing.size + own.size, missing.size);
    int64_t size = missing.size;
    for (int i = 0; i < own.size; ++i) {
      const I other = own.index[i];
      edges[size] = {int32_t(other), point, own.distance[i]};
      size += !holds(rows[other], point);
    }
    missing.size = size;
  }

  void write_long(const Row& own, const Row& added, const Row& out) const {
    std::vector<std::pair<I, T>> edges;
    for (const Row& part : {own, added})
      for (int i = 0; i < part.size; ++i) edges.emplace_back(part.index[i], part.distance[i]);
    std::sort(edges.begin(), edges.end());
    for (int i = 0; i < out.size; ++i) std::tie(out.index[i], out.distance[i]) = edges[i];
  }

  const Rows<T>& chosen_;
  // The edges that only their other end chose, by point.
  std::vector<int64_t> start_;
  Buffer<I> added_points_;
  Buffer<T> added_lengths_;
};

}  // namespace geodesic
