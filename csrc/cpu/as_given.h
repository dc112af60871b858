// The two sides of a search, straight from the caller's arrays. Python's checks and conversions
// take longer than a small search does, so they run only for input that this declines.
#pragma once

#include <vector>

#include "../common/arrays.h"
#include "../common/buffer.h"
#include "../common/lengths.h"
#include "kernels.h"

namespace geodesic {

template <class T>
class AsGiven {
 public:
  AsGiven(const Graph<T>* graph, const Array& x, const OptionalArray& batch_x, const Array& y,
          const OptionalArray& batch_y, const Search& search) {
    if (x.ndim() != 2 || x.shape(1) == 0) return;
    dim_ = int(x.shape(1));
    if (!read(x, batch_x, points_) || !read(y, batch_y, queries_)) return;
    examples_ = int64_t(std::max(points_.ptr.size(), queries_.ptr.size())) - 1;
    if (graph && (graph->nodes.dim != dim_ || graph->nodes.examples != examples_)) return;
    for (Side* side : {&points_, &queries_})
      side->ptr.resize(examples_ + 1, int64_t(side->ptr.back()));
    if (search.interpolates())
      for (int64_t example = 0; example < examples_; ++example)
        if (points().size(example) == 0 && queries().size(example) > 0) return;
    is_sound_ = true;
  }

  bool is_sound() const { return is_sound_; }
  Cloud<T> points() const { return {points_.pos, points_.ptr.data(), examples_, dim_}; }
  Cloud<T> queries() const { return {queries_.pos, queries_.ptr.data(), examples_, dim_}; }

  // The surface of a bare cloud, which lives as long as this object.
  const Graph<T>* build_graph(bool on_queries, int threads) {
    const Cloud<T> nodes = on_queries ? queries() : points();
    auto edges = [&](int64_t size) {
      return EdgeOutput<T>{col_.reserve(size), length_.reserve(size)};
    };
    neighbor_graph<T>(nodes, nullptr, 0, kInfinity<double>, rowptr_.reserve(nodes.total() + 1),
                      {edges, nullptr}, threads);
    return &(built_ = {nodes, rowptr_.data(), col_.data(), length_.data()});
  }

 private:
  struct Side {
    const T* pos;
    std::vector<int64_t> ptr;
  };

  bool read(const Array& pos, const OptionalArray& batch, Side& side) const {
    if (pos.dtype() != nb::dtype<T>() || pos.ndim() != 2 || pos.shape(1) != size_t(dim_) ||
        pos.stride(0) != dim_ || pos.stride(1) != 1 || pos.shape(0) == 0)
      return false;
    const int64_t rows = pos.shape(0);
    if (batch && (batch->dtype() != nb::dtype<int64_t>() || batch->ndim() != 1 ||
                  batch->shape(0) != pos.shape(0) || batch->stride(0) != 1))
      return false;
    const int64_t* example = data<int64_t>(batch);
    side.pos = data<T>(pos);
    if (inspect(side.pos, example, rows, dim_, 1)) return false;
    const int64_t last = example ? example[rows - 1] : 0;
    if (last >= rows) return false;  // Python has the limit on the number of examples.
    side.ptr.resize(last + 2, rows);
    for (int64_t i = 0; i <= last; ++i)
      side.ptr[i] = example ? std::lower_bound(example, example + rows, i) - example : 0;
    return true;
  }

  Side points_{}, queries_{};
  Graph<T> built_{};
  Buffer<int64_t> rowptr_;
  Buffer<int32_t> col_;
  Buffer<T> length_;
  int64_t examples_ = 0;
  int dim_ = 0;
  bool is_sound_ = false;
};

}  // namespace geodesic
