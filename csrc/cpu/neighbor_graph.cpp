// The graph of cloud/knn_rule.h, in two walks of the tree: one finds each point's reach, and one
// lists the pairs within the reach of either end. That is symmetric with no sorting or merging.
#include "../cloud/knn_rule.h"
#include "cloud_tree.h"
#include "kernels.h"
#include "tree_query.h"

namespace geodesic {
namespace {

template <class T>
class KnnBuilder {
  using V = Vec<T>;
  using Node = typename Tree<T>::Node;
  static constexpr int lanes = kLanes<T>;

 public:
  explicit KnnBuilder(const CloudTree<T>& points)
      : points_(points),
        trees_(points.trees),
        reach_(trees_.slots()),
        node_reach_(trees_.slots() / lanes * 2),
        finders_(points.threads) {}

  void build(int k, double max_length, Rows<T>& rows) {
    points_.for_each_group([&](int64_t example, int group, int thread) {
      find_reach(example, group, thread, k, max_length);
    });
    parallel_for(points_.cloud.examples, points_.threads, [&](int64_t example, int) {
      if (trees_[example].size > 0) raise_node_reach(example, trees_[example].root());
    });
    points_.for_each_group(
        [&](int64_t example, int group, int thread) { list_edges(example, group, thread, rows); });
  }

 private:
  T* reach(int64_t example) const { return reach_.data() + trees_.first_slot(example); }
  T* node_reach(int64_t example) const {
    return node_reach_.data() + trees_.first_slot(example) / lanes * 2;
  }

  void find_reach(int64_t example, int group, int thread, int k, double max_length) {
    const Tree<T>& tree = trees_[example];
    const IntVec<T> row = tree.group_rows(group);
    const T limit = reach_limit(max_length, tree.scale);
    V found = splat(limit);
    TreeQuery<T>& finder = finders_[thread];
    if (k < tree.size - 1)
      points_.with_distances(example, finder.start(tree, group), row, [&](auto distances) {
        found = finder.find_nearest(tree, k + 1, limit, distances);  // Each finds itself too.
      });
    store(reach(example) + int64_t(group) * lanes, row < 0 ? V{} : found);
  }

  T raise_node_reach(int64_t example, Node node) {
    return node_reach(example)[node.index] =
               node.groups() == 1 ? most(load(reach(example) + int64_t(node.first) * lanes))
                                  : std::max(raise_node_reach(example, node.left()),
                                             raise_node_reach(example, node.right()));
  }

  void list_edges(int64_t example, int group, int thread, Rows<T>& rows) {
    const Tree<T>& tree = trees_[example];
    const IntVec<T> row = tree.group_rows(group);
    const T *slot_reach = reach(example), *subtree_reach = node_reach(example);
    const V own = load(slot_reach + int64_t(group) * lanes);
    TreeQuery<T>& finder = finders_[thread];
    points_.with_distances(example, finder.start(tree, group), row, [&](auto distances) {
      finder.find_within(
          tree, distances,
          [=](Node node) { return greater(own, splat(subtree_reach[node.index])); },
          [=](int slot) { return greater(own, splat(slot_reach[slot])); });
    });
    const Search all{INFINITY, INT32_MAX, Select::first, Loop::drop, Kind::ball};
    const T unscale = 1 / tree.scale;
    finder.selector(points_.cloud.size(example))
        .write(all, kInfinity<T>, {points_.cloud.ptr[example], row, row, row}, rows, thread,
               [=](V squared) { return square_root(squared) * unscale; });
  }

  const CloudTree<T>& points_;
  const TreeBatch<T>& trees_;
  Buffer<T> reach_, node_reach_;  // Squared and scaled: by slot, and the largest below each node.
  PerThread<TreeQuery<T>> finders_;
};

// A repeated point has one edge, of length zero, to its first occurrence.
template <class T>
void attach_repeats(const CloudTree<T>& points, int64_t example, Rows<T>& rows, int thread) {
  const Cloud<T>& cloud = points.cloud;
  const int64_t first = cloud.ptr[example];
  std::vector<std::pair<int32_t, int32_t>> repeats;
  for (int row = 0; row < cloud.size(example); ++row) {
    if (points.original[first + row] == row) continue;
    repeats.emplace_back(points.original[first + row], row);
    const auto& edges = rows.make(first + row, 1, thread);
    edges.index[0] = points.original[first + row];
    edges.distance[0] = 0;
  }
  std::sort(repeats.begin(), repeats.end());
  for (auto repeat = repeats.begin(); repeat != repeats.end();) {
    const int original = repeat->first;
    const auto end = std::lower_bound(repeat, repeats.end(), std::pair(original + 1, 0));
    const auto old = rows[first + original];
    const auto& edges = rows.make(first + original, old.size + int(end - repeat), thread);
    for (int to = 0, from = 0; to < edges.size; ++to) {
      const bool is_old = repeat == end || (from < old.size && old.index[from] < repeat->second);
      edges.distance[to] = is_old ? old.distance[from] : 0;
      edges.index[to] = is_old ? old.index[from++] : repeat++->second;
    }
  }
}

template <class T>
void write(const CloudTree<T>& points, Rows<T>& rows, int64_t* rowptr,
           const Allocate<EdgeOutput<T>>& allocate) {
  constexpr int lanes = kLanes<T>;
  const Cloud<T>& cloud = points.cloud;
  parallel_for(cloud.examples, points.threads, [&](int64_t example, int thread) {
    if (points.trees[example].size < cloud.size(example))
      attach_repeats(points, example, rows, thread);
  });
  rows.scan(rowptr);
  const EdgeOutput<T> out = allocate.make(rowptr[cloud.total()]);
  rows.for_each(cloud, points.threads, [&](int64_t node, int64_t example) {
    const auto row = rows[node];
    const int64_t at = rowptr[node], first = cloud.ptr[example];
    if constexpr (kMasked<T>) {
      for (int i = 0; i < row.size; i += lanes) {
        store_first(out.col + at + i, load_first(row.index + i, row.size - i) + int32_t(first),
                    row.size - i);
        store_first(out.length + at + i, load(row.distance + i), row.size - i);
      }
    } else {
      for (int i = 0; i < row.size; ++i) out.col[at + i] = int32_t(first + row.index[i]);
      std::copy_n(row.distance, row.size, out.length + at);
    }
  });
}

}  // namespace

template <class T>
void neighbor_graph(const Cloud<T>& cloud, const T* normal, int k, double max_length,
                    int64_t* rowptr, const Allocate<EdgeOutput<T>>& allocate, int threads) {
  const CloudTree<T> points(cloud, normal, threads);
  Rows<T> rows(cloud.total(), true, allocate.most, threads);
  if (uses_tangent_rule(k, cloud.dim)) {
    list_tangent_edges(points, max_length, rows);
  } else {
    KnnBuilder<T>(points).build(k_or_default(k), max_length, rows);
  }
  write(points, rows, rowptr, allocate);
}

template void neighbor_graph(const Cloud<float>&, const float*, int, double, int64_t*,
                             const Allocate<EdgeOutput<float>>&, int);
template void neighbor_graph(const Cloud<double>&, const double*, int, double, int64_t*,
                             const Allocate<EdgeOutput<double>>&, int);

}  // namespace geodesic
