#include "tree.cuh"

namespace geodesic {

int64_t tree_boxes(int64_t rows) { return ((int64_t(4) << 2 * level_for(rows)) - 1) / 3; }

template <class T>
void Kernels<T>::find_bounds(const Queue& queue, Cloud<T> cloud, int64_t rows, bool with_box,
                             int64_t* bounds) {
  // A thread takes one field for a run of rows, which keeps the atomics few.
  constexpr int run = 64;
  const int fields = with_box ? kBoundsSize : 1;
  for_each(queue, (rows + run - 1) / run * fields, [=] __device__(int64_t i) {
    const int field = int(i % fields), axis = (field + 2) % 3;
    if (field > 0 && axis >= cloud.dim) return;
    const int64_t first = i / fields * run, last = first + run < rows ? first + run : rows;
    for (int64_t row = first; row < last;) {
      const int64_t example = cloud.example_of(row);
      T high = -kInfinity<T>;
      for (; row < last && row < cloud.ptr[example + 1]; ++row) {
        const T* point = cloud.point(row);
        if (field > 0) high = std::fmax(high, field < 4 ? point[axis] : -point[axis]);
        for (int each = 0; field == 0 && each < cloud.dim; ++each)
          high = std::fmax(high, std::fabs(point[each]));
      }
      raise_to(bounds + example * kBoundsSize + field, ordered_bits(high));
    }
  });
}

template <class T>
void Kernels<T>::morton_keys(const Queue& queue, Cloud<T> cloud, int64_t rows,
                             const int64_t* bounds, const int32_t* original, int64_t* keys) {
  for_each(queue, rows, [=] __device__(int64_t row) {
    keys[row] = morton_key(cloud, rows, bounds, cloud.example_of(row), cloud.point(row),
                           original && original[row] != row);
  });
}

template <class T>
void Kernels<T>::build_tree(const Queue& queue, Tree<T> tree, const int32_t* original) {
  const int dim = tree.cloud.dim, top = level_for(tree.rows);
  for_each(queue, tree.rows, [=] __device__(int64_t slot) {
    const int64_t row = tree.order[slot];
    const T scale = scale_of<T>(tree.bounds, tree.cloud.example_of(row));
    for (int axis = 0; axis < dim; ++axis)
      tree.coordinates[slot * dim + axis] =
          original && original[row] != row ? T(NAN) : tree.cloud.point(row)[axis] * scale;
  });
  int64_t below = tree.rows;
  for (int level = 0; level <= top; ++level) {
    const int fan = level == 0 ? 8 : 4;
    const int64_t boxes = (below + fan - 1) / fan;
    for_each(queue, boxes * dim, [=] __device__(int64_t i) {
      const int64_t index = i / dim, axis = i % dim;
      T low = kInfinity<T>, high = -kInfinity<T>;  // fmin and fmax pass over NaN.
      for (int64_t child = index * fan; child < (index + 1) * fan && child < below; ++child) {
        const T* from =
            level ? box_of(tree, top, level - 1, child) : tree.coordinates + child * dim;
        low = std::fmin(low, from[axis]);
        high = std::fmax(high, from[level ? dim + axis : axis]);
      }
      T* box = box_of(tree, top, level, index);
      box[axis] = low;
      box[dim + axis] = high;
    });
    below = boxes;
  }
}

GEODESIC_INSTANTIATE

}  // namespace geodesic
