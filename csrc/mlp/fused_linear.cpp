#include "tile_input.h"

namespace geodesic {
namespace {

// Per column, the mean and the sum of squared deviations from it. Merging those of small groups
// loses no precision when the mean is large against the spread, as a sum of squares would.
struct Moments {
  double count = 0;
  std::vector<double> mean, squares;

  explicit Moments(int64_t width) : mean(width), squares(width) {}

  template <class T>
  void merge(double rows, const T* their_mean, const T* their_squares) {
    if (rows == 0) return;
    const double share = rows / (count + rows), cross = count * share;
    for (size_t column = 0; column < mean.size(); ++column) {
      const double gap = their_mean[column] - mean[column];
      mean[column] += gap * share;
      squares[column] += their_squares[column] + gap * gap * cross;
    }
    count += rows;
  }
};

template <class T>
void add_bias(const T* bias, int64_t rows, int64_t width, Matrix<T>& y) {
  for (int64_t row = 0; row < rows; ++row)
    for_columns<T>(width, [bias, to = y[row]](auto at) { at.add(to, at.read(bias)); });
}

// Row 0 of `moments` gets the tile's means, and row 1 its squared deviations.
template <class T>
void measure(const Matrix<T>& y, int64_t rows, int64_t width, Matrix<T>& moments) {
  for (int64_t column = 0; column < width; column += kLanes<T>) {
    const Vec<T> first = load(y[0] + column);
    Vec<T> sum{}, squares{};
    for (int64_t row = 1; row < rows; ++row) sum += load(y[row] + column) - first;
    const Vec<T> mean = first + sum / T(rows);
    for (int64_t row = 0; row < rows; ++row) {
      const Vec<T> gap = load(y[row] + column) - mean;
      squares += gap * gap;
    }
    store(moments[0] + column, mean);
    store(moments[1] + column, squares);
  }
}

template <class T>
void pool(const FusedLinear<T>& layer, const Tile& tile, const Matrix<T>& y,
          const FusedOutputs<T>& out) {
  const int64_t width = layer.outputs, stride = y.stride();
  for (int64_t segment = tile.first_segment; segment < tile.end_segment; ++segment) {
    const int64_t start = layer.ptr[segment], begin = std::max(start, tile.begin);
    const int64_t rows = std::min(layer.ptr[segment + 1], tile.end) - begin;
    if (rows == 0) continue;
    T* pooled = out.pooled + segment * width;
    int32_t* winner = out.winner + segment * width;
    for_columns<T>(width, [&](auto at) {
      const T* values = y[begin - tile.begin] + at.first;
      Vec<T> best = begin == start ? load(values) : at.read(pooled), invalid{};
      IntVec<T> which{}, number = splat(Int<T>(begin - start));
      if (begin != start)
        for (int lane = 0; lane < at.count; ++lane) which[lane] = winner[at.first + lane];
      for (int64_t row = 0; row < rows; ++row, number += 1) {
        const Vec<T> value = load(values + row * stride);
        which = value > best ? number : which;
        best = greater(value, best);
        invalid = value != value ? value : invalid;
      }
      at.write(pooled, invalid != invalid ? invalid : best);
      for (int lane = 0; lane < at.count; ++lane) winner[at.first + lane] = which[lane];
    });
  }
}

}  // namespace

template <class T>
void fused_linear(const FusedLinear<T>& layer, const FusedOutputs<T>& out, int threads) {
  const int64_t inputs = layer.inputs, outputs = layer.outputs, chunks = count_chunks(layer.rows);
  prefer_huge_pages(out.y, layer.rows * outputs);
  prefer_huge_pages(out.pooled, layer.segments * outputs);
  prefer_huge_pages(out.winner, layer.segments * outputs);
  const Matrix<T> weight = padded(layer.weight, outputs, inputs, true);
  const Matrix<T> stem = padded(layer.stem, inputs, layer.columns, true);
  for (int64_t segment = 0; segment < layer.segments; ++segment) {
    if (layer.ptr[segment] < layer.ptr[segment + 1]) continue;
    std::fill_n(out.pooled + segment * outputs, outputs, T(0));
    std::fill_n(out.winner + segment * outputs, outputs, 0);
  }

  PerThread<TileInput<T>> inputs_of(threads);
  PerThread<Matrix<T>> products(threads);
  auto run_chunk = [&](int64_t chunk, int thread) {
    TileInput<T>& input = inputs_of[thread];
    Matrix<T>& y = layer.weight ? products[thread].with_size(kTileRows, outputs) : input.h;
    Matrix<T> measured(2, outputs);
    Moments moments(outputs);
    for_tiles(layer, chunk, chunks, [&](const Tile& tile) {
      const int64_t rows = tile.rows();
      input.compute(layer, stem, tile);
      if (layer.weight) multiply<Product::plain>(input.h, weight, y, rows, inputs, outputs);
      if (layer.bias) add_bias(layer.bias, rows, outputs, y);
      if (out.y) copy_rows(y[0], y.stride(), out.y + tile.begin * outputs, outputs, rows, outputs);
      if (out.moments) {
        measure(y, rows, outputs, measured);
        moments.merge(rows, measured[0], measured[1]);
      }
      if (layer.ptr) pool(layer, tile, y, out);
    });
    return moments;
  };
  Moments all(outputs);
  for_chunks(chunks, threads, run_chunk, [&](const Moments& part) {
    all.merge(part.count, part.mean.data(), part.squares.data());
  });

  for (int64_t column = 0; out.moments && column < outputs; ++column) {
    out.moments[column] = all.mean[column];
    out.moments[outputs + column] = all.squares[column] / std::max(all.count, 1.0);
  }
}

template void fused_linear(const FusedLinear<float>&, const FusedOutputs<float>&, int);
template void fused_linear(const FusedLinear<double>&, const FusedOutputs<double>&, int);

}  // namespace geodesic
