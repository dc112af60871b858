// A hash table of a cloud's rows by their exact position, in which -0 equals 0. It borrows the
// coordinates, and holds at most the `size` rows that it was reset for.
#pragma once

#include "../common/buffer.h"
#include "../common/hashes.h"

namespace geodesic {

template <class T>
class PositionTable {
 public:
  void reset(const T* pos, int size, int dim) {
    pos_ = pos;
    dim_ = dim;
    // Mostly empty while it fits in the cache, so that the first probe is easy to predict.
    const int64_t wanted = int64_t(size) * (size <= 1 << 14 ? 8 : 2);
    for (mask_ = 15; mask_ < wanted - 1;) mask_ = mask_ * 2 + 1;
    std::fill_n(cells_.reserve(mask_ + 1), mask_ + 1, -1);
  }

  // The first row added at the position of `row`, which is `row` itself if there was none.
  int add(int row) {
    int32_t& cell = probe(pos_ + int64_t(row) * dim_);
    return cell = cell < 0 ? row : cell;
  }

  // The first row added at `point`, or -1.
  int find(const T* point) const { return probe(point); }

 private:
  GEODESIC_INLINE int32_t& probe(const T* point) const {
    return dim_ == 3 ? probe(point, 3) : probe(point, dim_);
  }

  GEODESIC_INLINE int32_t& probe(const T* point, int dim) const {
    for (int64_t at = position_hash(point, dim);; ++at) {
      int32_t& cell = cells_[at & mask_];
      if (cell < 0 || coincide(point, pos_ + int64_t(cell) * dim, dim)) return cell;
    }
  }

  const T* pos_ = nullptr;
  int dim_ = 0;
  int64_t mask_ = 0;
  Buffer<int32_t> cells_;
};

// Whether an example has the same points in the same order in both clouds.
template <class T>
bool same_points(const Cloud<T>& a, const Cloud<T>& b, int64_t example) {
  if (a.size(example) != b.size(example)) return false;
  const T *first = a.point(a.ptr[example]), *other = b.point(b.ptr[example]);
  const int64_t values = int64_t(a.size(example)) * a.dim;
  return values == 0 || first == other || memcmp(first, other, values * sizeof(T)) == 0 ||
         std::equal(first, first + values, other);  // Slower, but takes -0 for 0.
}

}  // namespace geodesic
