// How both passes of the fused linear layer divide their rows: into chunks, which are the tasks of
// threads, and those into tiles. Sums are kept per chunk, and chunks ignore the thread count.
#pragma once

#include <mutex>
#include <optional>

#include "fused_linear.h"
#include "matrix.h"

namespace geodesic {

constexpr int64_t kTileRows = 24 * kBlockRows;

// Rows, and the segments that may have some of them. Only a segment longer than a tile is split.
struct Tile {
  int64_t begin, end, first_segment, end_segment;
  int64_t rows() const { return end - begin; }
};

// A power of two, which threads tend to share evenly. Each chunk has at least a tile of rows.
inline int64_t count_chunks(int64_t rows, int64_t most = 256) {
  int64_t chunks = 1;
  while (2 * chunks <= std::min(most, rows / kTileRows)) chunks *= 2;
  return chunks;
}

template <class T>
int64_t segment_of(const FusedLinear<T>& layer, int64_t row) {
  return std::upper_bound(layer.ptr, layer.ptr + layer.segments + 1, row) - 1 - layer.ptr;
}

template <class T>
int64_t chunk_start(const FusedLinear<T>& layer, int64_t chunk, int64_t chunks) {
  const int64_t row = layer.rows * chunk / chunks;
  return layer.ptr ? layer.ptr[segment_of(layer, row)] : row;
}

template <class T, class Body>
void for_tiles(const FusedLinear<T>& layer, int64_t chunk, int64_t chunks, Body body) {
  const int64_t end = chunk_start(layer, chunk + 1, chunks);
  for (int64_t begin = chunk_start(layer, chunk, chunks); begin < end;) {
    Tile tile{begin, std::min(end, begin + kTileRows), 0, 0};
    if (layer.ptr) {
      const int64_t bound = layer.ptr[segment_of(layer, tile.end)];
      if (bound > begin) tile.end = bound;
      tile.first_segment = segment_of(layer, begin);
      tile.end_segment = segment_of(layer, tile.end - 1) + 1;
    }
    body(tile);
    begin = tile.end;
  }
}

// Calls `use(make(chunk, thread))`. Threads share the making, and `use` sees the chunks in order.
template <class Make, class Use>
void for_chunks(int64_t chunks, int threads, Make make, Use use) {
  std::vector<std::optional<decltype(make(0, 0))>> waiting(chunks);
  std::mutex mutex;
  int64_t next = 0;
  parallel_for(chunks, threads, [&](int64_t chunk, int thread) {
    auto made = make(chunk, thread);
    const std::lock_guard lock(mutex);
    waiting[chunk] = std::move(made);
    for (; next < chunks && waiting[next]; waiting[next++].reset()) use(*waiting[next]);
  });
}

}  // namespace geodesic
