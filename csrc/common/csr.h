// Compressed rows from entries that come in any order: count, scan, fill.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace geodesic {

// Call `count` for every entry, then `scan`, then `place` for every entry, then `finish`. Each row
// holds its entries in the order in which they were placed.
class CsrBuilder {
 public:
  explicit CsrBuilder(int64_t rows) : ptr_(rows + 2) {}

  void count(int64_t row) { ++ptr_[row + 2]; }

  // Returns the number of entries.
  int64_t scan() {
    std::partial_sum(ptr_.begin(), ptr_.end(), ptr_.begin());
    return ptr_.back();
  }

  // Where the row's next entry goes. The cursor ends as the start of the row after it.
  int64_t place(int64_t row) { return ptr_[row + 1]++; }

  // Returns the `rowptr`, which is one longer than the rows.
  std::vector<int64_t> finish() {
    ptr_.pop_back();
    return std::move(ptr_);
  }

 private:
  std::vector<int64_t> ptr_;
};

template <class Item>
struct Csr {
  std::vector<int64_t> rowptr;
  std::vector<Item> items;

  const Item* begin(int64_t row) const { return items.data() + rowptr[row]; }
  const Item* end(int64_t row) const { return begin(row + 1); }
};

// A stable counting sort of the pairs (row, item) that `entry(i)` gives for i below `size`.
template <class Entry>
auto group_by_row(int64_t rows, int64_t size, Entry entry) {
  CsrBuilder builder(rows);
  for (int64_t i = 0; i < size; ++i) builder.count(entry(i).first);
  std::vector<decltype(entry(0).second)> items(builder.scan());
  for (int64_t i = 0; i < size; ++i) {
    const auto [row, item] = entry(i);
    items[builder.place(row)] = item;
  }
  return Csr<decltype(entry(0).second)>{builder.finish(), std::move(items)};
}

}  // namespace geodesic
