// Radius and kNN by straight distance: each group of queries walks the points' tree once.
#include "euclidean_search.h"

#include <optional>

#include "coincident.h"
#include "gatherer.h"

namespace geodesic {

template <class T>
void euclidean_search(const Cloud<T>& points, const Cloud<T>& queries, const uint8_t* keep,
                      const Search& search, Rows<T>& rows, int threads) {
  using V = Vec<T>;
  std::vector<uint8_t> same(points.examples);
  for (int64_t example = 0; example < points.examples; ++example)
    same[example] = same_points(points, queries, example);
  const std::vector<T> scales = safe_scales(points, queries, threads);
  const Forest<T> forest(points, scales, nullptr, threads);
  std::optional<Forest<T>> separate;
  if (keep || std::count(same.begin(), same.end(), 0))
    separate.emplace(queries, scales, keep, threads);
  const Forest<T>& groups = separate ? *separate : forest;

  const std::vector<Task> tasks = groups.tasks();
  PerThread<Gatherer<T>> gatherers(threads);
  parallel_for(tasks.size(), threads, [&](int64_t task, int thread) {
    const int64_t example = tasks[task].example;
    const Tree<T>& tree = forest[example];
    if (tree.size == 0) return;
    Gatherer<T>& gatherer = gatherers[thread];
    const T limit = squared_bound(search.radius, tree.scale), unscale = 1 / tree.scale;
    const int needed = search.nearest_needed();
    for (int group = tasks[task].first; group < tasks[task].last; ++group) {
      const V* query = gatherer.start(groups[example], group);
      auto distances = [&](int slot) { return tree.distances(query, slot); };
      if (search.select == Select::nearest && needed < tree.size) {
        gatherer.keep_within(needed > 4 * kLongestShortlist
                                 ? gatherer.gather_many_nearest(tree, needed, limit, distances)
                                 : gatherer.gather_nearest(tree, needed, limit, distances));
      } else {
        gatherer.gather(
            tree, distances, [&](auto) { return splat(limit); }, [&](int) { return splat(limit); });
      }
      Candidates<T>& found = gatherer.candidates(tree.size);
      const IntVec<T> row = groups[example].group_rows(group);
      const IntVec<T> own =
          same[example] || search.select != Select::uniform ? row : found.nearest();
      found.write(search, limit, {queries.ptr[example], row, own, own}, rows, thread,
                  [&](V squared) { return square_root(squared) * unscale; });
    }
  });
}

template void euclidean_search(const Cloud<float>&, const Cloud<float>&, const uint8_t*,
                               const Search&, Rows<float>&, int);
template void euclidean_search(const Cloud<double>&, const Cloud<double>&, const uint8_t*,
                               const Search&, Rows<double>&, int);

}  // namespace geodesic
