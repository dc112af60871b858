#include "tiles.h"

namespace geodesic {
namespace {

// One chunk's share of the gradients that are sums over rows.
template <class T>
struct Sums {
  Matrix<T> weight;  // Transposed if the pass is dense.
  std::vector<double> bias, scale, shift;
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
        inputs_(layer.inputs),
        outputs_(layer.outputs),
        dense_(grad.y || grad.moments),
        needs_input_(result.x || result.activation),
        weight_(outputs_, inputs_),
        spread_(2, outputs_) {
    for (int64_t output = 0; output < outputs_; ++output) {
      std::copy_n(layer.weight + output * inputs_, inputs_, weight_[output]);
      if (!grad.moments) continue;
      spread_[0][output] = grad.moments[output] / layer.rows;
      spread_[1][output] = 2 * grad.moments[outputs_ + output] / layer.rows;
    }
  }

  void run(int threads) const {
    const int64_t chunks = count_chunks(layer_);
    std::vector<Sums<T>> sums(chunks);
    parallel_for(chunks, threads,
                 [&](int64_t chunk, int) { sums[chunk] = run_chunk(chunk, chunks); });
    add_up(sums, threads);
    if (!result_.table) return;
    // Each entry is summed by one thread in the order of the rows, however entries are shared out.
    parallel_ranges(layer_.table_rows, layer_.table_rows / threads + 1, threads,
                    [&](int64_t begin, int64_t end) { scatter(begin, end); });
  }

 private:
  Sums<T> run_chunk(int64_t chunk, int64_t chunks) const {
    using Totals = std::vector<double>;
    Sums<T> sums{dense_ ? Matrix<T>(inputs_, outputs_) : Matrix<T>(outputs_, inputs_),
                 Totals(outputs_), Totals(inputs_), Totals(inputs_)};
    Matrix<T> h(kTileRows, inputs_), dh(kTileRows, inputs_), dy(dense_ ? kTileRows : 0, outputs_);
    for_tiles(layer_, chunk, chunks, [&](const Tile& tile) {
      activate(layer_, tile, h);
      if (dense_)
        through_all_rows(tile, h, dy, dh, sums);
      else
        through_winners(tile, h, dh, sums);
      if (needs_input_) through_activation(tile, h, dh, sums);
    });
    return sums;
  }

  // Calls `use(columns, vector)` with the gradient of a row of y, less that of the maximum.
  template <class Use>
  GEODESIC_INLINE void gradient_of(int64_t row, Use use) const {
    const T* direct = grad_.y ? grad_.y + row * outputs_ : nullptr;
    const T* y = grad_.moments ? out_.y + row * outputs_ : nullptr;
    const T *mean = out_.moments, *constant = spread_[0], *slope = spread_[1];
    for_columns<T>(outputs_, [&](auto at) {
      Vec<T> value = direct ? at.read(direct) : Vec<T>{};
      if (y) value += multiply_add(at.read(y) - at.read(mean), at.read(slope), at.read(constant));
      use(at, value);
    });
  }

  // Calls `use(row, output, gradient)` for each maximum that one of the tile's rows won.
  template <class Use>
  GEODESIC_INLINE void for_winners(const Tile& tile, Use use) const {
    const int64_t outputs = outputs_, begin = tile.begin, end = tile.end;
    for (int64_t segment = tile.first_segment; segment < tile.end_segment; ++segment) {
      const int64_t start = layer_.ptr[segment];
      if (start == layer_.ptr[segment + 1]) continue;
      const int32_t* winner = out_.winner + segment * outputs;
      const T* gradient = grad_.pooled + segment * outputs;
      for (int64_t output = 0; output < outputs; ++output)
        if (const int64_t row = start + winner[output]; begin <= row && row < end)
          use(row, output, gradient[output]);
    }
  }

  void through_all_rows(const Tile& tile, const Matrix<T>& h, Matrix<T>& dy, Matrix<T>& dh,
                        Sums<T>& sums) const {
    const int64_t rows = tile.rows();
    for (int64_t row = 0; row < rows; ++row)
      gradient_of(tile.begin + row,
                  [to = dy[row]](auto at, Vec<T> value) { store(to + at.first, value); });
    for_winners(tile, [&](int64_t row, int64_t output, T gradient) {
      dy[row - tile.begin][output] += gradient;
    });
    for_columns<T>(outputs_, [&](auto at) {
      Vec<T> sum{};
      for (int64_t row = 0; row < rows; ++row) sum += load(dy[row] + at.first);
      accumulate(sums.bias, at, sum);
    });
    multiply<Product::gradient>(h, dy, sums.weight, inputs_, rows, outputs_);
    if (needs_input_) multiply<Product::plain>(dy, weight_, dh, rows, outputs_, inputs_);
  }

  // With one row per segment and column, both products cost what one row of a segment would.
  void through_winners(const Tile& tile, const Matrix<T>& h, Matrix<T>& dh, Sums<T>& sums) const {
    dh.zero(tile.rows());
    const int64_t inputs = inputs_;
    for_winners(tile, [&](int64_t row, int64_t output, T gradient) {
      const T *input = h[row - tile.begin], *weight = weight_[output];
      T *to_input = dh[row - tile.begin], *to_weight = sums.weight[output];
      const Vec<T> factor = splat(gradient);
      for (int64_t i = 0; i < inputs; i += kLanes<T>) {
        store(to_input + i, multiply_add(factor, load(weight + i), load(to_input + i)));
        store(to_weight + i, multiply_add(factor, load(input + i), load(to_weight + i)));
      }
      sums.bias[output] += gradient;
    });
  }

  void through_activation(const Tile& tile, const Matrix<T>& h, Matrix<T>& dh,
                          Sums<T>& sums) const {
    const int64_t rows = tile.rows(), width = inputs_, stride = h.stride();
    if (const T* activation = layer_.activation) {
      const T *x = layer_.x + tile.begin * width, *input = h[0];
      T* gradient = dh[0];
      for_columns<T>(width, [&](auto at) {
        const Vec<T> mean = at.read(activation), scale = at.read(activation + width);
        Vec<T> for_scale{}, for_shift{};
        for (int64_t row = 0, i = at.first; row < rows; ++row, i += stride) {
          const Vec<T> value = load(input + i) <= 0 ? Vec<T>{} : load(gradient + i);
          for_shift += value;
          for_scale += value * (at.read(x + row * width) - mean);
          store(gradient + i, value * scale);
        }
        accumulate(sums.scale, at, for_scale);
        accumulate(sums.shift, at, for_shift);
      });
    }
    for (int64_t row = 0; result_.x && row < rows; ++row) {
      const T* from = dh[row];
      T* to = result_.x + (tile.begin + row) * width;
      for_columns<T>(width, [&](auto at) { at.write(to, load(from + at.first)); });
    }
  }

  template <class At>
  static void accumulate(std::vector<double>& totals, At at, Vec<T> sum) {
    for (int lane = 0; lane < at.count; ++lane) totals[at.first + lane] += sum[lane];
  }

  void add_up(std::vector<Sums<T>>& sums, int threads) const {
    Matrix<T>& weight = sums[0].weight;
    const int64_t rows = dense_ ? inputs_ : outputs_, columns = dense_ ? outputs_ : inputs_;
    parallel_ranges(rows, 32, threads, [&](int64_t begin, int64_t end) {
      for (size_t chunk = 1; chunk < sums.size(); ++chunk)
        for (int64_t row = begin; row < end; ++row)
          for_columns<T>(columns,
                         [&](auto at) { at.add(weight[row], at.read(sums[chunk].weight[row])); });
      for (int64_t column = 0; column < columns; ++column)
        for (int64_t row = begin; row < end; ++row)
          result_.weight[dense_ ? column * rows + row : row * columns + column] =
              weight[row][column];
    });
    auto total = [&](auto field, int64_t column) {
      double sum = 0;
      for (const Sums<T>& part : sums) sum += (part.*field)[column];
      return sum;
    };
    for (int64_t output = 0; output < outputs_; ++output)
      result_.bias[output] = total(&Sums<T>::bias, output);
    for (int64_t input = 0; result_.activation && input < inputs_; ++input) {
      const double shift = total(&Sums<T>::shift, input);
      result_.activation[input] = -shift * layer_.activation[inputs_ + input];
      result_.activation[inputs_ + input] = total(&Sums<T>::scale, input);
      result_.activation[2 * inputs_ + input] = shift;
    }
  }

  // The gradient of the table's entries from `begin` to `end`.
  void scatter(int64_t begin, int64_t end) const {
    std::fill(result_.table + begin * outputs_, result_.table + end * outputs_, T(0));
    auto entry = [&](int64_t row) -> T* {
      const int64_t index = layer_.index[row];
      return begin <= index && index < end ? result_.table + index * outputs_ : nullptr;
    };
    for (int64_t row = 0; dense_ && row < layer_.rows; ++row)
      if (T* to = entry(row)) gradient_of(row, [to](auto at, Vec<T> value) { at.add(to, value); });
    for_winners({0, layer_.rows, 0, layer_.segments}, [&](int64_t row, int64_t output, T gradient) {
      if (T* to = entry(row)) to[output] += gradient;
    });
  }

  const FusedLinear<T> layer_;
  const FusedOutputs<T> out_, grad_;
  const FusedGradients<T> result_;
  const int64_t inputs_, outputs_;
  const bool dense_;  // Otherwise only the rows that won a maximum have a gradient.
  const bool needs_input_;
  Matrix<T> weight_;
  Matrix<T> spread_;  // The moments give each row spread_[0] + spread_[1] * (y - mean).
};

}  // namespace

template <class T>
void fused_linear_backward(const FusedLinear<T>& layer, const FusedOutputs<T>& out,
                           const FusedOutputs<T>& grad, const FusedGradients<T>& result,
                           int threads) {
  prefer_huge_pages(result.x, layer.rows * layer.inputs);
  prefer_huge_pages(result.table, layer.table_rows * layer.outputs);
  Backward<T>(layer, out, grad, result).run(threads);
}

template void fused_linear_backward(const FusedLinear<float>&, const FusedOutputs<float>&,
                                    const FusedOutputs<float>&, const FusedGradients<float>&, int);
template void fused_linear_backward(const FusedLinear<double>&, const FusedOutputs<double>&,
                                    const FusedOutputs<double>&, const FusedGradients<double>&,
                                    int);

}  // namespace geodesic
