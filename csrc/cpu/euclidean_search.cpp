// Radius and kNN by straight distance: each group of queries walks the points' tree once.
#include "euclidean_search.h"

#include <optional>

#include "duplicates.h"
#include "tree_query.h"

namespace geodesic {
namespace {

template <class T>
void search_groups(const Cloud<T>& points, const TreeBatch<T>& trees, const Cloud<T>& queries,
                   const TreeBatch<T>& groups, const std::vector<uint8_t>& same,
                   const Search& search, bool anonymous, Rows<T>& rows, int threads) {
  using V = Vec<T>;
  const std::vector<Task> tasks = groups.tasks();
  PerThread<TreeQuery<T>> finders(threads);
  parallel_for(tasks.size(), threads, [&](int64_t task, int thread) {
    const int64_t example = tasks[task].example;
    const Tree<T>& tree = trees[example];
    if (tree.size == 0) return;
    TreeQuery<T>& finder = finders[thread];
    const T limit = squared_bound(search.radius, tree.scale), unscale = 1 / tree.scale;
    const int needed = search.nearest_needed();
    for (int group = tasks[task].first; group < tasks[task].last; ++group) {
      const V* query = finder.start(groups[example], group);
      auto distances = [&](int slot) { return tree.distances(query, slot); };
      if (search.select == Select::nearest && needed < tree.size) {
        finder.keep_within(needed > 4 * kLargestTopK
                               ? finder.find_many_nearest(tree, needed, limit, distances)
                               : finder.find_nearest(tree, needed, limit, distances));
      } else {
        finder.find_within(
            tree, distances, [&](auto) { return splat(limit); }, [&](int) { return splat(limit); });
      }
      NeighborSelector<T>& found = finder.selector(points.size(example));
      const IntVec<T> row = groups[example].group_rows(group);
      const bool draws = search.select == Select::uniform && found.size() > search.cap - anonymous;
      const IntVec<T> seed = draws ? found.nearest() : row;
      found.write(search, limit,
                  {queries.ptr[example], row, seed, same[example] ? row : seed, anonymous}, rows,
                  thread, [&](V squared) { return square_root(squared) * unscale; });
    }
  });
}

}  // namespace

template <class T>
void euclidean_search(const Cloud<T>& points, const Cloud<T>& queries, const uint8_t* keep,
                      const Search& search, Rows<T>& rows, int threads) {
  std::vector<uint8_t> same(points.examples), needed;
  for (int64_t example = 0; example < points.examples; ++example)
    same[example] = same_points(points, queries, example);
  const bool all_same = !keep && !std::count(same.begin(), same.end(), 0);
  const Duplicates copies(queries, keep, threads);
  auto leave_out = [&](int64_t row) {
    needed.resize(points.total(), true);
    needed[row] = false;
  };
  if (all_same) {
    copies.for_each_surplus(points.ptr, search, leave_out);
  } else if (queries.total() >= Duplicates::kFewQueries && search.select != Select::uniform) {
    Duplicates(points, nullptr, threads).for_each_surplus(points.ptr, search, leave_out);
  }
  const std::vector<T> scales = safe_scales(points, queries, threads);
  const TreeBatch<T> trees(points, scales, needed.empty() ? nullptr : needed.data(), threads);
  search_unique_queries(queries, copies, keep, same, search, rows, threads,
                        [&](const Search& rule, const uint8_t* some, bool anonymous) {
                          std::optional<TreeBatch<T>> separate;
                          if (some || !all_same) separate.emplace(queries, scales, some, threads);
                          search_groups(points, trees, queries, separate ? *separate : trees, same,
                                        rule, anonymous, rows, threads);
                        });
}

template void euclidean_search(const Cloud<float>&, const Cloud<float>&, const uint8_t*,
                               const Search&, Rows<float>&, int);
template void euclidean_search(const Cloud<double>&, const Cloud<double>&, const uint8_t*,
                               const Search&, Rows<double>&, int);

}  // namespace geodesic
