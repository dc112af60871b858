// Results whose size is not known in advance: a list of indices and distances for each row. Threads
// may make different rows at once, in any order. A row starts empty, and its memory never moves.
#pragma once

#include <functional>

#include "../common/parallel.h"
#include "../common/simd.h"

namespace geodesic {

template <class T>
class Rows {
 public:
  static constexpr int kSlack = 32;

  struct Row {
    Int<T>* index;  // Counted within the example.
    T* distance;
    int size;
  };

  // `most`, unless it is empty, limits the entries as in `Allocate`.
  Rows(int64_t rows, bool with_distance, std::function<int64_t()> most, int threads)
      : rows_(rows),
        count_(rows),
        arenas_(threads),
        with_distance_(with_distance),
        ask_(std::move(most)) {
    std::fill_n(rows_.data(), rows, Row{});
  }

  bool with_distance() const { return with_distance_; }
  const Row& operator[](int64_t row) const { return rows_[row]; }

  // Gives `row` room for `size` entries. The caller may overrun it by `kSlack`, a vector or more.
  Row& make(int64_t row, int size, int thread) {
    Arena& arena = arenas_[thread];
    const int64_t columns = with_distance_ ? 2 : 1;
    if (arena.used + size + kSlack > arena.capacity) {
      count_held(arena.used);
      const int64_t doubled = std::clamp<int64_t>(2 * arena.capacity, 1 << 10, 1 << 21);
      arena.capacity = std::max<int64_t>(doubled, size + kSlack);
      arena.blocks.emplace_back(arena.capacity * columns);
      arena.used = 0;
    }
    Int<T>* index = arena.blocks.back().data() + arena.used;
    arena.used += size;
    T* distance = with_distance_ ? reinterpret_cast<T*>(index + arena.capacity) : nullptr;
    return rows_[row] = {index, distance, size};
  }

  // Fills `offsets`, one longer than the rows, with where each would start if laid end to end.
  void scan(int64_t* offsets) const {
    int64_t total = 0;
    for (int64_t row = 0; row < count_; ++row)
      *offsets++ = std::exchange(total, total + rows_[row].size);
    *offsets = total;
  }

  // Calls `body(row, example)` for every row, of which `cloud` has one for each point.
  template <class Body>
  void for_each(const Cloud<T>& cloud, int threads, Body body) const {
    parallel_ranges(count_, 512, threads, [&](int64_t begin, int64_t end) {
      int64_t example = cloud.example_of(begin);
      for (int64_t row = begin; row < end; ++row) {
        while (row >= cloud.ptr[example + 1]) ++example;
        // Rows were made in the order of a tree, so they lie scattered.
        const Row& ahead = rows_[std::min(row + 12, count_ - 1)];
        __builtin_prefetch(ahead.index);
        __builtin_prefetch(ahead.distance);
        body(row, example);
      }
    });
  }

 private:
  __attribute__((noinline)) void count_held(int64_t entries) {
    const int64_t held = held_ += entries;
    if (held < 1 << 22 || !ask_) return;
    if (most_ < 0) most_ = ask_();
    if (held > most_) throw std::bad_alloc();
  }

  struct Arena {
    std::vector<Buffer<Int<T>>> blocks;
    int64_t used = 0, capacity = 0;
  };

  Buffer<Row> rows_;
  int64_t count_;
  PerThread<Arena> arenas_;
  bool with_distance_;
  std::function<int64_t()> ask_;
  std::atomic<int64_t> held_{0}, most_{-1};
};

}  // namespace geodesic
