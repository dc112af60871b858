// The second half of every search. It takes the points that a group of queries came near, each with
// its distance in every lane, and writes one row for each query by the rules of `Search`: nearest
// first under `Select::nearest`, else by ascending point. The order of the input does not matter.
#pragma once

#include <limits>

#include "../common/hashes.h"
#include "rows.h"

namespace geodesic {

template <class T>
class NeighborSelector {
  static constexpr int lanes = kLanes<T>;
  using I = Int<T>;
  using V = Vec<T>;
  using IV = IntVec<T>;

 public:
  struct Entry {
    int32_t point, slot;  // The point's distances are `distances[slot]`.
  };

  // What tells the queries of a group apart. Indices count within the example.
  struct Queries {
    int64_t first_row;
    IV row;   // -1 in unused lanes.
    IV node;  // Seeds the uniform choice.
    IV own;   // The query's own point, or -1.
    // No point is a query's own, and rows are in order of preference. See duplicates.h.
    bool anonymous = false;
  };

  // Takes distinct points below `points` in any order. `distances` must outlive the next `write`.
  void assign(const Entry* entries, int size, int points, const V* distances) {
    size_ = size;
    distances_ = distances;
    I* point = points_.reserve(size + lanes);
    int32_t* slot = slots_.reserve(size);
    const int words = points / 64 + 1;
    if (words > 8 * size) {
      Entry* sorted = sorted_.reserve(size);
      std::copy_n(entries, size, sorted);
      std::sort(sorted, sorted + size, [](Entry a, Entry b) { return a.point < b.point; });
      for (int i = 0; i < size; ++i) point[i] = sorted[i].point, slot[i] = sorted[i].slot;
      return;
    }
    // A point's rank is the number of bits before its own in a bitmap of them all.
    uint64_t* bitmap = bitmap_.reserve(words);
    int32_t* before = before_.reserve(words);
    std::fill_n(bitmap, words, 0);
    for (int i = 0; i < size; ++i) bitmap[entries[i].point >> 6] |= 1ull << (entries[i].point & 63);
    for (int word = 0, total = 0; word < words; ++word)
      before[word] = std::exchange(total, total + count_bits(bitmap[word]));
    for (int i = 0; i < size; ++i) {
      const Entry entry = entries[i];
      const int word = entry.point >> 6;
      const int rank = before[word] + count_bits(bitmap[word] & ((1ull << (entry.point & 63)) - 1));
      point[rank] = entry.point;
      slot[rank] = entry.slot;
    }
  }

  int size() const { return size_; }

  // Each lane's nearest point, the lowest of equals.
  IV nearest() const {
    V best = splat(kInfinity<T>);
    IV point = splat<I>(-1);
    for (int i = 0; i < size_; ++i) {
      point = distance(i) < best ? splat(points_[i]) : point;
      best = lesser(distance(i), best);
    }
    return point;
  }

  // Writes the points below `limit` that `search` keeps. Stored distances pass through `finish`.
  template <class Finish>
  void write(const Search& search, T limit, const Queries& queries, Rows<T>& rows, int thread,
             Finish finish) {
    const IV sizes = choose(search, limit, queries);
    const bool by_key = search.select == Select::nearest || queries.anonymous;
    const bool indices_only = !by_key && !rows.with_distance();
    I* const ranks = ranks_.reserve(size_ + lanes);
    const I *const points = points_.data(), *const chosen = chosen_.data();
    const int32_t* const slots = slots_.data();
    const V* const distances = distances_;
    for (int lane = 0; lane < lanes && queries.row[lane] >= 0; ++lane) {
      interrupt_.add(size_);
      const int size = int(sizes[lane]);
      const auto row = rows.make(queries.first_row + queries.row[lane], size, thread);
      I* end = indices_only ? row.index : ranks;
      for (int i = 0, count = size_; i < count; i += lanes) {
        const IV values = indices_only ? load(points + i) : lane_numbers<I>() + i;
        end = pack(end, values, below(load(chosen + i) << (8 * sizeof(I) - 1 - lane), IV{}));
      }
      if (indices_only) continue;
      I* const order = by_key ? sort_by_key(ranks, size, lane) : ranks;
      // Whole vectors at a time, so that the loop's end is predictable.
      store(order + size, IV{});
      for (int first = 0; first < size; first += lanes) {
        for (int i = first; i < first + lanes; ++i) row.index[i] = points[order[i]];
        if (!row.distance) continue;
        V found;
        for (int i = 0; i < lanes; ++i) found[i] = distances[slots[order[first + i]]][lane];
        store(row.distance + first, finish(found));
      }
    }
  }

 private:
  static constexpr I kOutside = std::numeric_limits<I>::max();

  V distance(int i) const { return distances_[slots_[i]]; }

  // Sets `chosen_` to the lanes that keep each point, and returns how many each lane keeps.
  IV choose(const Search& search, T limit, const Queries& queries) {
    const IV none = splat<I>(-1), own = queries.anonymous ? none : queries.own;
    const IV dropped = search.loop == Loop::drop ? own : none;
    IV* keys = keys_.reserve(size_);
    IV count{}, highest{};
    auto set_keys = [&](auto key_of) {
      const I* points = points_.data();
      for (int i = 0, size = size_; i < size; ++i) {
        const V d = distance(i);
        const IV key = (d < limit) & (dropped != points[i]) ? key_of(d, points[i]) : kOutside;
        keys[i] = key;
        count = key < kOutside ? count + 1 : count;
        highest = key < kOutside ? greater(highest, key) : highest;
      }
    };
    if (search.select == Select::nearest) {
      const IV first = search.loop == Loop::keep ? own : none;
      set_keys([&](V d, I point) { return nearest_key(IV(d), first, point); });
    } else if (search.select == Select::uniform && (size_ > search.cap || queries.anonymous)) {
      const HashVec<T> salted = salt(__builtin_convertvector(queries.node, HashVec<T>));
      const HashVec<T> first = __builtin_convertvector(own, HashVec<T>);
      set_keys([&](V, I point) {
        return __builtin_convertvector(uniform_key(salted, first, uint32_t(point)), IV);
      });
    } else {
      set_keys([](V, I) { return IV{}; });
    }

    // Bisect for a cut with `taken <= cap` keys below it. Keys equal to it then fill the cap.
    const IV cap = splat<I>(search.cap);
    IV cut = count > cap ? IV{} : kOutside, taken = count > cap ? IV{} : count;
    IV high = count > cap ? highest + 1 : kOutside;
    while (lanes_of((taken < cap) & (high - cut > 1))) {
      interrupt_.add(size_);
      const IV middle = cut + ((high - cut) >> 1);
      IV under[4] = {};
      int i = 0;
      for (; i + 4 <= size_; i += 4)
        for (int j = 0; j < 4; ++j) under[j] = keys[i + j] < middle ? under[j] + 1 : under[j];
      for (; i < size_; ++i) under[0] = keys[i] < middle ? under[0] + 1 : under[0];
      const IV total = under[0] + under[1] + under[2] + under[3];
      cut = total <= cap ? middle : cut;
      taken = total <= cap ? total : taken;
      high = total <= cap ? high : middle;
    }

    I* chosen = chosen_.reserve(size_ + lanes);
    const IV sizes = lesser(count, cap);
    IV spare = sizes - taken;
    if (below(IV{}, spare)) {
      for (int i = 0, size = size_; i < size; ++i) {
        const IV tied = (keys[i] == cut) & (spare > 0);
        spare += tied;
        chosen[i] = below(keys[i], cut - tied);
      }
    } else {
      for (int i = 0, size = size_; i < size; ++i) chosen[i] = below(keys[i], cut);
    }
    store(chosen + size_, IV{});
    return sizes;
  }

  // Stable.
  I* sort_by_key(I* ranks, int size, int lane) {
    if (size > 8 * lanes + 32) {
      std::stable_sort(ranks, ranks + size, [&](I a, I b) {
        if (size > 1 << 16) interrupt_.add();
        return keys_[a][lane] < keys_[b][lane];
      });
      return ranks;
    }
    I *keys = row_keys_.reserve(size + lanes), *order = order_.reserve(size + lanes);
    for (int i = 0; i < size; ++i) keys[i] = keys_[ranks[i]][lane];
    for (int first = 0; first < size; first += lanes) {
      const IV key = load(keys + first), place = lane_numbers<I>() + first;
      IV before{};
      for (int i = 0; i < size; ++i)
        before = keys[i] < (i < place ? key + 1 : key) ? before + 1 : before;
      for (int i = first; i < std::min(size, first + lanes); ++i)
        order[before[i - first]] = ranks[i];
    }
    return order;
  }

  int size_ = 0;
  InterruptCounter interrupt_;
  const V* distances_ = nullptr;
  Buffer<I> points_, chosen_, ranks_, row_keys_, order_;
  Buffer<int32_t> slots_, before_;
  Buffer<uint64_t> bitmap_;
  Buffer<Entry> sorted_;
  Buffer<IV> keys_;
};

}  // namespace geodesic
