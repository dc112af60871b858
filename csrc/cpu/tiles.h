// How both passes of the fused linear layer divide their rows: into chunks, which are the tasks of
// threads, and those into tiles. Sums are kept per chunk, and the division ignores the thread count.
#pragma once

#include "fused_linear.h"
#include "matrix.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace geodesic {

constexpr int64_t kTileRows = 24 * kBlockRows;

// Rows, and the segments that may have some of them. Only a segment longer than a tile is split.
struct Tile {
  int64_t begin, end, first_segment, end_segment;
  int64_t rows() const { return end - begin; }
};

template <class T>
int64_t count_chunks(const FusedLinear<T>& layer) {
  // Each chunk sums a gradient of the weight. Together they should be smaller than x and y.
  const int64_t affordable =
      layer.rows * (layer.inputs + layer.outputs) / (2 * layer.inputs * layer.outputs + 1);
  int64_t chunks = 1;
  while (chunks < 128 && chunks * 2 * kTileRows <= layer.rows && (chunks < 4 || chunks < affordable))
    chunks *= 2;
  return chunks;
}

template <class T, class Body>
void for_tiles(const FusedLinear<T>& layer, int64_t chunk, int64_t chunks, Body body) {
  const int64_t *ptr = layer.ptr, *last = ptr ? ptr + layer.segments : nullptr;
  auto segment_of = [&](int64_t row) { return std::upper_bound(ptr, last + 1, row) - 1 - ptr; };
  auto start = [&](int64_t number) {
    const int64_t row = layer.rows * number / chunks;
    return ptr ? ptr[segment_of(row)] : row;
  };
  for (int64_t begin = start(chunk), end = start(chunk + 1); begin < end;) {
    Tile tile{begin, std::min(end, begin + kTileRows), 0, 0};
    if (ptr) {
      if (const int64_t bound = ptr[segment_of(tile.end)]; bound > begin) tile.end = bound;
      tile.first_segment = segment_of(begin);
      tile.end_segment = segment_of(tile.end - 1) + 1;
    }
    body(tile);
    begin = tile.end;
  }
}

// Fills `h` with the tile's input to the product.
template <class T>
void activate(const FusedLinear<T>& layer, const Tile& tile, Matrix<T>& h) {
  const int64_t width = layer.inputs;
  const T* mean = layer.activation;
  for (int64_t row = 0; row < tile.rows(); ++row) {
    const T* from = layer.x + (tile.begin + row) * width;
    T* to = h[row];
    for_columns<T>(width, [&](auto at) {
      Vec<T> value = at.read(from);
      if (mean) {
        value = multiply_add(value - at.read(mean), at.read(mean + width), at.read(mean + 2 * width));
        value = greater(Vec<T>{}, value);  // In this order it passes NaN on.
      }
      store(to + at.first, value);
    });
  }
}

// Writing a fresh array in 4 KB pages takes longer than computing it. This is only a hint.
template <class T>
void prefer_huge_pages([[maybe_unused]] T* array, [[maybe_unused]] int64_t size) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (!array) return;
  const uintptr_t begin = (uintptr_t(array) + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = uintptr_t(array + size) / kHugePage * kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace geodesic
