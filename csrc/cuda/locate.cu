// Finds points among a surface's nodes by their exact position, in one hash table for the batch.
#include "../common/hashes.h"
#include "launch.cuh"

namespace geodesic {
namespace {

// Walks the cells for `point` until `read(cell)` is empty or a node of `example` at that position.
template <class T, class Read>
__device__ int64_t probe(const Cloud<T>& nodes, int64_t example, const T* point, int64_t cells,
                         Read read, int& node) {
  for (int64_t at = position_hash(point, nodes.dim) + mix32(uint32_t(example));; ++at) {
    node = read(at & (cells - 1));
    if (node < 0 || (node >= nodes.ptr[example] && node < nodes.ptr[example + 1] &&
                     coincide(point, nodes.point(node), nodes.dim)))
      return at & (cells - 1);
  }
}

}  // namespace

template <class T>
void Kernels<T>::tabulate(const Queue& queue, Cloud<T> nodes, int64_t rows, int32_t* table,
                          int64_t cells) {
  fill_bytes(queue, table, 0xff, cells * sizeof *table);
  for_each(queue, rows, [=] __device__(int64_t row) {
    int found;
    auto claim = [&](int64_t cell) { return atomicCAS(table + cell, -1, int(row)); };
    const int64_t cell = probe(nodes, nodes.example_of(row), nodes.point(row), cells, claim, found);
    if (found > row) atomicMin(table + cell, int(row));
  });
}

template <class T>
void Kernels<T>::compare(const Queue& queue, Cloud<T> nodes, Cloud<T> points, int64_t rows,
                         int32_t* differs) {
  fill_bytes(queue, differs, 0, points.examples * sizeof *differs);
  for_each(queue, rows, [=] __device__(int64_t row) {
    const int64_t example = points.example_of(row), local = row - points.ptr[example];
    const bool differ =
        nodes.size(example) != points.size(example)
            ? local == 0
            : !coincide(points.point(row), nodes.point(nodes.ptr[example] + local), nodes.dim);
    if (differ) atomicOr(differs + example, 1);
  });
}

template <class T>
void Kernels<T>::locate(const Queue& queue, Cloud<T> nodes, const int32_t* table, int64_t cells,
                        Cloud<T> points, int64_t rows, const int32_t* differs, int32_t* node,
                        int64_t* report) {
  for_each(queue, rows, [=] __device__(int64_t row) {
    const int64_t example = points.example_of(row);
    int found = int(nodes.ptr[example] + row - points.ptr[example]);
    if (!differs || differs[example])
      probe(nodes, example, points.point(row), cells, [&](int64_t at) { return table[at]; }, found);
    node[row] = found;
    if (!report) return;
    if (found < 0) raise_to(report + kMisses, rows - row);
    if (row == points.ptr[example] && (differs[example] || found != row))
      raise_to(report + kDiffers, 1);
  });
}

template <class T>
void Kernels<T>::link(const Queue& queue, const int32_t* node, int64_t rows, int64_t nodes,
                      int32_t* head, int32_t* next) {
  fill_bytes(queue, head, 0xff, nodes * sizeof *head);
  for_each(queue, rows, [=] __device__(int64_t row) {
    if (node[row] >= 0) next[row] = atomicExch(head + node[row], int(row));
  });
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
