// What both builders of a bare cloud's graph start from: a tree of each example's distinct points,
// which with normals hides the points of other sheets.
#pragma once

#include "../cloud/normals.h"
#include "nearest_points.h"
#include "position_table.h"
#include "rows.h"

namespace geodesic {

template <class T>
class CloudTree {
  using V = Vec<T>;
  static constexpr int lanes = kLanes<T>;

 public:
  // `normal` may be null.
  CloudTree(const Cloud<T>& cloud, const T* normal, int threads)
      : cloud(cloud),
        threads(threads),
        original(cloud.total()),
        trees(cloud, safe_scales(cloud, cloud, threads), find_distinct().data(), threads),
        normal_(normal),
        tasks_(trees.tasks()) {
    if (normal) measure_roughness();
  }

  template <class Body>
  void for_each_group(Body body) const {
    parallel_for(tasks_.size(), threads, [&](int64_t task, int thread) {
      for (int group = tasks_[task].first; group < tasks_[task].last; ++group)
        body(tasks_[task].example, group, thread);
    });
  }

  // Calls `body(distances)`, where `distances(slot)` is squared, from each lane of `query`, and NaN
  // for a point on another sheet. The lanes are the points in `rows`.
  template <class Body>
  GEODESIC_INLINE void with_distances(int64_t example, const V* query, IntVec<T> rows,
                                      Body body) const {
    const Tree<T> tree = trees[example];
    if (!normal_) return body([=](int slot) { return tree.distances(query, slot); });
    const T* const roughness = roughness_.data() + cloud.ptr[example];
    V own{};
    for (int lane = 0; lane < lanes && rows[lane] >= 0; ++lane) own[lane] = roughness[rows[lane]];
    const auto compare = normal_pairs(example, query, rows);
    body([&](int slot) {
      return on_other_sheet(compare(slot), own, roughness[tree.rows[slot]])
                 ? splat(T(NAN))
                 : tree.distances(query, slot);
    });
  }

  bool has_normals() const { return normal_; }

  const Cloud<T> cloud;
  const int threads;
  Buffer<int32_t> original;  // The first row at each row's position, within its example.
  const TreeBatch<T> trees;

 private:
  Buffer<uint8_t> find_distinct() {
    Buffer<uint8_t> distinct(cloud.total());
    PerThread<PositionTable<T>> tables(threads);
    parallel_for(cloud.examples, threads, [&](int64_t example, int thread) {
      const int64_t first = cloud.ptr[example];
      const int size = cloud.size(example);
      PositionTable<T>& table = tables[thread];
      table.reset(cloud.point(first), size, cloud.dim);
      for (int row = 0; row < size; ++row) original[first + row] = table.add(row);
      for (int row = 0; row < size; ++row) distinct[first + row] = original[first + row] == row;
    });
    return distinct;
  }

  auto normal_pairs(int64_t example, const V* query, IntVec<T> rows) const {
    const Tree<T> tree = trees[example];
    const T* const normals = normal_ + cloud.ptr[example] * tree.dim;
    std::vector<V> facing(tree.dim);
    for (int axis = 0; axis < tree.dim; ++axis)
      for (int lane = 0; lane < lanes && rows[lane] >= 0; ++lane)
        facing[axis][lane] = normals[int64_t(rows[lane]) * tree.dim + axis];
    return [=, facing = std::move(facing)](int slot) {
      const T* const other = normals + int64_t(tree.rows[slot]) * tree.dim;
      return compare_normals<V>(
          tree.dim, [&](int axis) { return facing[axis]; }, [&](int axis) { return other[axis]; },
          [&](int axis) { return tree.columns[axis * tree.stride + slot] - query[axis]; });
    };
  }

  void measure_roughness() {
    roughness_.reserve(cloud.total());
    PerThread<NearestPoints<T>> nearest(threads);
    for_each_group([&](int64_t example, int group, int thread) {
      const Tree<T>& tree = trees[example];
      std::vector<V> coordinates(tree.dim);
      V* const query = coordinates.data();
      tree.load_group(group, query);
      const IntVec<T> rows = tree.group_rows(group);
      auto distances = [&](int slot) { return tree.distances(query, slot); };
      Roughness<T, V> roughness{nearest[thread].find(tree, query, distances)};
      const auto compare = normal_pairs(example, query, rows);
      tree.walk(
          query, [&](auto node) { return below(tree.box_distances(query, node), roughness.reach); },
          [&](int begin, int end) {
            for (int slot = begin; slot < end; ++slot)
              roughness.add(compare(slot), distances(slot));
          });
      const V value = roughness.value();
      for (int lane = 0; lane < lanes && rows[lane] >= 0; ++lane)
        roughness_[cloud.ptr[example] + rows[lane]] = value[lane];
    });
  }

  const T* const normal_;
  const std::vector<Task> tasks_;
  Buffer<T> roughness_;
};

// tangent_graph.cpp. Gives each distinct point its row of edges, in ascending order.
template <class T>
void list_tangent_edges(const CloudTree<T>& points, double max_length, Rows<T>& rows);

}  // namespace geodesic
