#include "tile_input.h"

namespace geodesic {
namespace {

// A chunk's share of the gradients that are sums over rows.
template <class T>
struct Share {
  Matrix<T> stem, weight;  // Transposed, except for the weight in a sparse pass.
  std::vector<double> bias, scale, shift;
  // Threads would collide on the table's entries, so the chunk's rows of dz wait here for its turn.
  Buffer<T> dz;
  int64_t begin = 0, end = 0;
};

template <class T>
struct Scratch {
  TileInput<T> input;
  Matrix<T> dy, dh, dx;
};

template <class T>
class Backward {
 public:
  Backward(const FusedLinear<T>& layer, const FusedOutputs<T>& out, const FusedOutputs<T>& grad,
           const FusedGradients<T>& result)
      : layer_(layer),
        out_(out),
        grad_(grad),
        result_(result),
        columns_(layer.columns),
        inputs_(layer.inputs),
        outputs_(layer.outputs),
        dense_(grad.y || grad.moments || !layer.weight),
        needs_dh_(result.x || layer.activation || layer.stem),
        weight_(padded(layer.weight, outputs_, inputs_, false)),
        stem_(padded(layer.stem, inputs_, columns_, false)),
        stem_transposed_(padded(layer.stem, inputs_, columns_, true)),
        spread_(2, outputs_) {
    for (int64_t output = 0; grad.moments && output < outputs_; ++output) {
      spread_[0][output] = grad.moments[output] / layer.rows;
      spread_[1][output] = 2 * grad.moments[outputs_ + output] / layer.rows;
    }
  }

  void run(int threads) const {
    if (result_.table) std::fill_n(result_.table, layer_.table_rows * inputs_, T(0));
    // Each chunk sums its own gradient of the weight, which should be less to read than its rows.
    const int64_t affordable = layer_.rows * (inputs_ + outputs_) / (inputs_ * outputs_ + 1);
    const int64_t chunks = count_chunks(layer_.rows, std::clamp<int64_t>(affordable, 4, 256));
    PerThread<Scratch<T>> scratch(threads);
    auto run_chunk = [&](int64_t chunk, int thread) {
      Share<T> share = empty_share();
      share.begin = chunk_start(layer_, chunk, chunks);
      share.end = chunk_start(layer_, chunk + 1, chunks);
      if (layer_.table) share.dz.reserve((share.end - share.begin) * inputs_);
      for_tiles(layer_, chunk, chunks,
                [&](const Tile& tile) { run_tile(tile, scratch[thread], share); });
      return share;
    };
    Share<T> total = empty_share();
    for_chunks(chunks, threads, run_chunk, [&](const Share<T>& share) { add(share, total); });
    write(total);
  }

 private:
  Share<T> empty_share() const {
    using Sums = std::vector<double>;
    Share<T> share{{}, {}, Sums(outputs_), Sums(inputs_), Sums(inputs_), {}};
    if (layer_.stem) share.stem = Matrix<T>(columns_, inputs_);
    if (layer_.weight)
      share.weight = dense_ ? Matrix<T>(inputs_, outputs_) : Matrix<T>(outputs_, inputs_);
    return share;
  }

  void run_tile(const Tile& tile, Scratch<T>& scratch, Share<T>& share) const {
    const int64_t rows = tile.rows();
    TileInput<T>& input = scratch.input;
    Matrix<T>& dh = scratch.dh.with_size(kTileRows, inputs_);
    input.compute(layer_, stem_transposed_, tile);
    if (!layer_.weight) {
      output_gradient(tile, dh, share);
    } else if (dense_) {
      Matrix<T>& dy = scratch.dy.with_size(kTileRows, outputs_);
      output_gradient(tile, dy, share);
      multiply<Product::gradient>(input.h, dy, share.weight, inputs_, rows, outputs_);
      if (needs_dh_) multiply<Product::plain>(dy, weight_, dh, rows, outputs_, inputs_);
    } else {
      through_winners(tile, input.h, dh, share);
    }
    if (layer_.activation) through_activation(rows, input, dh, share);

    const Matrix<T>& dz = dh;
    if (layer_.table)
      copy_rows(dz[0], dz.stride(), &share.dz[(tile.begin - share.begin) * inputs_], inputs_, rows,
                inputs_);
    if (layer_.stem) multiply<Product::gradient>(input.x, dz, share.stem, columns_, rows, inputs_);
    if (!result_.x) return;
    Matrix<T>& dx = layer_.stem ? scratch.dx.with_size(kTileRows, columns_) : dh;
    if (layer_.stem) multiply<Product::plain>(dz, stem_, dx, rows, inputs_, columns_);
    copy_rows(dx[0], dx.stride(), result_.x + tile.begin * columns_, columns_, rows, columns_);
  }

  // Calls `use(row of the tile, output, gradient)` for each maximum that one of its rows won.
  template <class Use>
  GEODESIC_INLINE void for_winners(const Tile& tile, Use use) const {
    const int64_t outputs = outputs_, rows = tile.rows();
    for (int64_t segment = tile.first_segment; segment < tile.end_segment; ++segment) {
      if (layer_.ptr[segment] == layer_.ptr[segment + 1]) continue;
      const int64_t start = layer_.ptr[segment] - tile.begin;
      const int32_t* winner = out_.winner + segment * outputs;
      const T* gradient = grad_.pooled + segment * outputs;
      for (int64_t output = 0; output < outputs; ++output)
        if (const int64_t row = start + winner[output]; 0 <= row && row < rows)
          use(row, output, gradient[output]);
    }
  }

  // The gradient of y: its own, and what it gets through the moments and the maxima.
  void output_gradient(const Tile& tile, Matrix<T>& dy, Share<T>& share) const {
    const int64_t rows = tile.rows(), width = outputs_;
    const T *mean = out_.moments, *constant = spread_[0], *slope = spread_[1];
    for (int64_t row = 0; row < rows; ++row) {
      const T* own = grad_.y ? grad_.y + (tile.begin + row) * width : nullptr;
      const T* y = grad_.moments ? out_.y + (tile.begin + row) * width : nullptr;
      for_columns<T>(width, [=, to = dy[row]](auto at) {
        Vec<T> value = own ? at.read(own) : Vec<T>{};
        if (y) value += multiply_add(at.read(y) - at.read(mean), at.read(slope), at.read(constant));
        store(to + at.first, value);
      });
    }
    for_winners(tile, [&](int64_t row, int64_t output, T value) { dy[row][output] += value; });
    if (!layer_.bias) return;
    for_columns<T>(width, [&](auto at) {
      Vec<T> sum{};
      for (int64_t row = 0; row < rows; ++row) sum += load(dy[row] + at.first);
      accumulate(share.bias, at, sum);
    });
  }

  // With one row per segment and column, both products cost what one row of a segment would.
  void through_winners(const Tile& tile, const Matrix<T>& h, Matrix<T>& dh, Share<T>& share) const {
    dh.zero(tile.rows());
    const int64_t inputs = inputs_, stride = h.stride();  // All four matrices have this stride.
    const T *input = h[0], *weight = weight_[0];
    T *for_input = dh[0], *for_weight = share.weight[0];
    double* for_bias = share.bias.data();
    for_winners(tile, [=](int64_t row, int64_t output, T gradient) {
      const Vec<T> factor = splat(gradient);
      int64_t i = row * stride, j = output * stride;
      for (const int64_t end = i + inputs; i < end; i += kLanes<T>, j += kLanes<T>) {
        store(for_input + i, multiply_add(factor, load(weight + j), load(for_input + i)));
        store(for_weight + j, multiply_add(factor, load(input + i), load(for_weight + j)));
      }
      for_bias[output] += gradient;
    });
  }

  // Turns dh into dz. What dropout removed is 0 in h, like what ReLU did.
  void through_activation(int64_t rows, const TileInput<T>& input, Matrix<T>& dh,
                          Share<T>& share) const {
    const int64_t width = inputs_, stride = dh.stride(), z_stride = input.z_stride;
    const T *activation = layer_.activation, *z = input.z, *h = input.h[0];
    T* gradient = dh[0];
    for_columns<T>(width, [&](auto at) {
      const Vec<T> mean = at.read(activation), scale = at.read(activation + width);
      Vec<T> for_scale{}, for_shift{};
      for (int64_t row = 0, i = at.first; row < rows; ++row, i += stride) {
        const Vec<T> value = load(h + i) <= 0 ? Vec<T>{} : load(gradient + i);
        for_shift += value;
        for_scale += value * (at.read(z + row * z_stride) - mean);
        store(gradient + i, value * scale);
      }
      accumulate(share.scale, at, for_scale);
      accumulate(share.shift, at, for_shift);
    });
  }

  template <class At>
  static void accumulate(std::vector<double>& sums, At at, Vec<T> sum) {
    for (int lane = 0; lane < at.count; ++lane) sums[at.first + lane] += sum[lane];
  }

  void add(const Share<T>& share, Share<T>& total) const {
    total.stem += share.stem;
    total.weight += share.weight;
    for (auto sums : {&Share<T>::bias, &Share<T>::scale, &Share<T>::shift})
      for (size_t i = 0; i < (share.*sums).size(); ++i) (total.*sums)[i] += (share.*sums)[i];
    for (int64_t row = share.begin; layer_.table && row < share.end; ++row) {
      const T* from = &share.dz[(row - share.begin) * inputs_];
      T* to = result_.table + layer_.index[row] * inputs_;
      for_columns<T>(inputs_, [=](auto at) { at.add(to, at.read(from)); });
    }
  }

  void write(const Share<T>& total) const {
    const Matrix<T>&stem = total.stem, &weight = total.weight;
    if (result_.stem) transpose(stem[0], stem.stride(), result_.stem, columns_, columns_, inputs_);
    if (result_.weight && dense_)
      transpose(weight[0], weight.stride(), result_.weight, inputs_, inputs_, outputs_);
    else if (result_.weight)
      copy_rows(weight[0], weight.stride(), result_.weight, inputs_, outputs_, inputs_);
    if (result_.bias) std::copy_n(total.bias.data(), outputs_, result_.bias);
    for (int64_t input = 0; result_.activation && input < inputs_; ++input) {
      result_.activation[input] = -total.shift[input] * layer_.activation[inputs_ + input];
      result_.activation[inputs_ + input] = total.scale[input];
      result_.activation[2 * inputs_ + input] = total.shift[input];
    }
  }

  const FusedLinear<T> layer_;
  const FusedOutputs<T> out_, grad_;
  const FusedGradients<T> result_;
  const int64_t columns_, inputs_, outputs_;
  const bool dense_;  // Otherwise only the rows that won a maximum have a gradient.
  const bool needs_dh_;
  const Matrix<T> weight_, stem_, stem_transposed_;
  Matrix<T> spread_;  // The moments give each row spread_[0] + spread_[1] * (y - mean).
};

}  // namespace

template <class T>
void fused_linear_backward(const FusedLinear<T>& layer, const FusedOutputs<T>& out,
                           const FusedOutputs<T>& grad, const FusedGradients<T>& result,
                           int threads) {
  prefer_huge_pages(result.x, layer.rows * layer.columns);
  prefer_huge_pages(result.table, layer.table_rows * layer.inputs);
  Backward<T>(layer, out, grad, result).run(threads);
}

template void fused_linear_backward(const FusedLinear<float>&, const FusedOutputs<float>&,
                                    const FusedOutputs<float>&, const FusedGradients<float>&, int);
template void fused_linear_backward(const FusedLinear<double>&, const FusedOutputs<double>&,
                                    const FusedOutputs<double>&, const FusedGradients<double>&,
                                    int);

}  // namespace geodesic
