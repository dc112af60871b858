// The gap of every point, for sampling: gaps start infinite and only fall, and `farthest` gives the
// largest, at the lowest point of equals. Its cost follows the gaps lowered since it was last
// asked.
#pragma once

#include <utility>

#include "../common/buffer.h"
#include "../common/simd.h"

namespace geodesic {

template <class T>
struct Farthest {
  T gap;
  int point;
};

// The gaps under levels of maxima. Each vector holds the lane-wise maximum of a block of vectors
// below it, so only the top needs a horizontal step.
template <class T>
class MaxTree {
  using V = Vec<T>;
  static constexpr int kFan = 16, lanes = kLanes<T>;

 public:
  void reset(int size) {
    levels_ = 0;
    int64_t total = 0;
    for (int64_t count = vectors_for<T>(size);; count = (count + kFan - 1) / kFan) {
      start_[levels_++] = total;
      total += (count + kFan - 1) / kFan * kFan;
      if (count == 1) break;
    }
    std::fill_n(vectors_.reserve(total), total, splat<T>(-1));
    std::fill_n(is_stale_.reserve(total), total, false);
    stale_.reserve(total + 1);
    stale_count_ = 0;
    std::fill_n(gaps(), size, kInfinity<T>);
    for (int64_t point = 0; point < size; point += lanes) mark(int(point / (lanes * kFan)));
  }

  T gap(int point) const { return gaps()[point]; }

  GEODESIC_INLINE void lower(int point, T gap) {
    const T old = gaps()[point];
    gaps()[point] = std::min(old, gap);
    // Most points do not hold their lane's maximum, and reading a block is slow in a large cloud.
    const int block = unsigned(point) / (lanes * kFan);
    mark(block, levels_ < 4 || old >= vectors_[start_[1] + block][point % lanes]);
  }

  Farthest<T> farthest() {
    for (int level = 1; level < levels_; ++level) {
      const int count = std::exchange(stale_count_, 0);
      for (int i = 0; i < count; ++i) is_stale_[stale_[i]] = false;
      for (int i = 0; i < count; ++i) {
        const int block = stale_[i];
        const V* from = &vectors_[start_[level - 1] + int64_t(block) * kFan];
        V high[4] = {from[0], from[1], from[2], from[3]};
        for (int j = 4; j < kFan; ++j) high[j % 4] = greater(high[j % 4], from[j]);
        vectors_[start_[level] + block] =
            greater(greater(high[0], high[1]), greater(high[2], high[3]));
        if (level + 1 < levels_) mark(block / kFan);
      }
    }
    const T top = most(vectors_[start_[levels_ - 1]]);
    int64_t at = 0;
    for (int level = levels_ - 2; level >= 0; --level) {
      const V* block = &vectors_[start_[level] + at * kFan];
      unsigned holders = 0;
      for (int j = 0; j < kFan; ++j) holders |= unsigned(at_most(splat(top), block[j]) != 0) << j;
      at = at * kFan + __builtin_ctz(holders);
    }
    return {top, int(at * lanes + __builtin_ctz(at_most(splat(top), vectors_[at])))};
  }

 private:
  T* gaps() const { return reinterpret_cast<T*>(vectors_.data()); }
  GEODESIC_INLINE void mark(int block, bool stale = true) {
    stale_[stale_count_] = block;
    stale_count_ += stale & !is_stale_[block];
    is_stale_[block] |= stale;
  }

  Buffer<V> vectors_;
  Buffer<bool> is_stale_;
  Buffer<int32_t> stale_;
  int64_t start_[10];
  int levels_ = 0, stale_count_ = 0;
};

}  // namespace geodesic
