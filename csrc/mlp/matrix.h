// Small matrices that stay in the cache, and their product.
#pragma once

#include "../common/parallel.h"
#include "../common/simd.h"

namespace geodesic {

// A product is computed in blocks that fill the vector registers.
constexpr int kBlockRows = 6;
constexpr int kBlockVectors = kVectorBytes == 64 ? 4 : 2;

// Starts as zeros, and is padded in both directions so that a product needs no partial blocks.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  // An odd number of cache lines a row keeps a column from crowding into a few cache sets.
  Matrix(int64_t rows, int64_t columns)
      : stride_(((columns + kBlockRows + kLine - 1) / kLine | 1) * kLine),
        lines_((rows + kBlockRows) * stride_ / kLine) {}

  // For a thread's scratch, which is made on first use and has the same size every time.
  Matrix& with_size(int64_t rows, int64_t columns) {
    return lines_.empty() ? *this = Matrix(rows, columns) : *this;
  }

  T* operator[](int64_t row) { return reinterpret_cast<T*>(lines_.data()) + row * stride_; }
  const T* operator[](int64_t row) const { return const_cast<Matrix&>(*this)[row]; }
  int64_t stride() const { return stride_; }
  void zero(int64_t rows) { std::fill_n((*this)[0], rows * stride_, T(0)); }
  void operator+=(const Matrix& other) {
    T* to = (*this)[0];
    const T* from = other[0];
    for (int64_t i = 0, size = lines_.size() * kLine; i < size; ++i) to[i] += from[i];
  }

 private:
  static constexpr int64_t kLine = 64 / sizeof(T);
  struct alignas(64) Line {
    T items[kLine];
  };
  int64_t stride_ = 0;
  std::vector<Line> lines_;
};

// The columns that one vector covers. `read` and `write` are for the caller's unpadded rows.
template <class T, bool kWhole>
struct Columns {
  int64_t first;
  int count;

  GEODESIC_INLINE Vec<T> read(const T* row) const {
    if constexpr (kWhole) return load(row + first);
    if constexpr (kMasked<T>) return load_first(row + first, count);
    Vec<T> vector{};
    memcpy(&vector, row + first, count * sizeof(T));
    return vector;
  }
  GEODESIC_INLINE void write(T* row, Vec<T> vector) const {
    if constexpr (!kWhole && kMasked<T>)
      store_first(row + first, vector, count);
    else
      memcpy(row + first, &vector, (kWhole ? kLanes<T> : count) * sizeof(T));
  }
  GEODESIC_INLINE void add(T* row, Vec<T> vector) const { write(row, read(row) + vector); }
};

template <class T, class Body>
GEODESIC_INLINE void for_columns(int64_t width, Body body) {
  int64_t first = 0;
  for (; first + kLanes<T> <= width; first += kLanes<T>) body(Columns<T, true>{first, kLanes<T>});
  if (first < width) body(Columns<T, false>{first, int(width - first)});
}

template <class T>
void copy_rows(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
               int64_t width) {
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride)
    for_columns<T>(width, [&](auto at) { at.write(to, at.read(from)); });
}

// Writes `rows` by `columns` numbers as `columns` by `rows`, in bands that fit the cache.
template <class T>
void transpose(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  for (int64_t band = 0; band < rows; band += 8)
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t row = band; row < std::min(rows, band + 8); ++row)
        to[column * to_stride + row] = from[row * from_stride + column];
}

// The matrix whose rows are side by side at `from`, or an empty one for null.
template <class T>
Matrix<T> padded(const T* from, int64_t rows, int64_t columns, bool transposed) {
  if (!from) return {};
  Matrix<T> matrix = transposed ? Matrix<T>(columns, rows) : Matrix<T>(rows, columns);
  (transposed ? transpose<T> : copy_rows<T>)(from, columns, matrix[0], matrix.stride(), rows,
                                             columns);
  return matrix;
}

// `plain` sets c = a b. `gradient` adds a^T b to c, which is how a weight's gradient is summed.
enum class Product { plain, gradient };

template <Product kKind, int kVectors, class T>
void multiply_panel(const Matrix<T>& a, const Matrix<T>& b, Matrix<T>& c, int64_t rows,
                    int64_t depth, int64_t column) {
  constexpr bool plain = kKind == Product::plain;
  const int64_t across = plain ? a.stride() : 1, along = plain ? 1 : a.stride();
  const int64_t b_stride = b.stride(), c_stride = c.stride();
  for (int64_t row = 0; row < rows; row += kBlockRows) {
    Vec<T> sum[kBlockRows][kVectors] = {};
    const T *left = a[0] + row * across, *right = b[0] + column;
    for (int64_t k = 0; k < depth; ++k, left += along, right += b_stride) {
#pragma GCC unroll 8
      for (int i = 0; i < kBlockRows; ++i) {
#pragma GCC unroll 8
        for (int j = 0; j < kVectors; ++j)
          sum[i][j] = multiply_add(splat(left[i * across]), load(right + j * kLanes<T>), sum[i][j]);
      }
    }
    T* out = c[row] + column;
#pragma GCC unroll 8
    for (int i = 0; i < kBlockRows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j) {
        T* to = out + i * c_stride + j * kLanes<T>;
        store(to, plain ? sum[i][j] : sum[i][j] + load(to));
      }
    }
  }
}

// `c` has `rows` and `columns`, and whatever lies beyond them is overwritten with junk.
template <Product kKind, int kVectors = kBlockVectors, class T>
void multiply(const Matrix<T>& a, const Matrix<T>& b, Matrix<T>& c, int64_t rows, int64_t depth,
              int64_t columns, int64_t vector = 0) {
  for (; vector + kVectors <= vectors_for<T>(columns); vector += kVectors)
    multiply_panel<kKind, kVectors>(a, b, c, rows, depth, vector * kLanes<T>);
  if constexpr (kVectors > 1) multiply<kKind, kVectors / 2>(a, b, c, rows, depth, columns, vector);
}

}  // namespace geodesic
