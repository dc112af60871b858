// The part of the fused linear layer that comes before its product. Both passes compute it.
#pragma once

#include "../common/hashes.h"
#include "tiles.h"

namespace geodesic {

template <class T>
struct TileInput {
  Matrix<T> x, h;  // `x` is filled only if there is a stem.
  const T* z;
  int64_t z_stride;

  // `stem` is the layer's, transposed.
  void compute(const FusedLinear<T>& layer, const Matrix<T>& stem, const Tile& tile) {
    const int64_t rows = tile.rows(), width = layer.inputs;
    h.with_size(kTileRows, width);
    z = layer.x + tile.begin * layer.columns;
    z_stride = layer.columns;
    if (layer.stem) {
      x.with_size(kTileRows, layer.columns);
      copy_rows(z, z_stride, x[0], x.stride(), rows, layer.columns);
      multiply<Product::plain>(x, stem, z_.with_size(kTileRows, width), rows, layer.columns, width);
      for (int64_t row = 0; layer.table && row < rows; ++row) {
        const T* entry = layer.table + layer.index[tile.begin + row] * width;
        for_columns<T>(width, [entry, to = z_[row]](auto at) { at.add(to, at.read(entry)); });
      }
      z = z_[0];
      z_stride = z_.stride();
    }
    if (!layer.activation) return copy_rows(z, z_stride, h[0], h.stride(), rows, width);
    activate(layer.activation, rows, width);
    if (layer.seed) drop(layer, tile);
  }

 private:
  void activate(const T* mean, int64_t rows, int64_t width) {
    const T *scale = mean + width, *shift = scale + width;
    for (int64_t row = 0; row < rows; ++row)
      for_columns<T>(width, [=, from = z + row * z_stride, to = h[row]](auto at) {
        const Vec<T> value =
            multiply_add(at.read(from) - at.read(mean), at.read(scale), at.read(shift));
        store(to + at.first, greater(Vec<T>{}, value));  // In this order it passes NaN on.
      });
  }

  void drop(const FusedLinear<T>& layer, const Tile& tile) {
    const uint64_t stream = mix64(*layer.seed);
    const uint32_t threshold = layer.dropout * 4294967296.0;
    const auto lanes = __builtin_convertvector(lane_numbers<Int<T>>(), HashVec<T>);
    for (int64_t row = tile.begin; row < tile.end; ++row) {
      const uint64_t key = mix64(stream + row);
      const uint32_t offset = key, step = key >> 32 | 1;
      for_columns<T>(layer.inputs, [=, values = h[row - tile.begin]](auto at) {
        const HashVec<T> chance = mix32(offset + (lanes + uint32_t(at.first)) * step);
        const auto dropped = __builtin_convertvector(chance < threshold, IntVec<T>);
        store(values + at.first, dropped ? Vec<T>{} : load(values + at.first));
      });
    }
  }

  Matrix<T> z_;
};

}  // namespace geodesic
