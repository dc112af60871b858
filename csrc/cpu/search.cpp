// Radius and kNN along a surface: each group of nearby queries shares one sweep.
#include "../weights.h"
#include "candidates.h"
#include "euclidean_search.h"
#include "kernels.h"
#include "locate.h"
#include "nearest_sources.h"
#include "shortlist.h"
#include "sweep.h"
#include "tree.h"

namespace geodesic {
namespace {

template <class T>
struct Searcher {
  using V = Vec<T>;
  using Entry = typename Candidates<T>::Entry;
  using Homes = typename Residents<T>::Example;

  // Lists the points tied to the nodes reached so far, in `entries` and `distances`.
  void list_points(const Homes& homes, int points) {
    const V* labels = sweep.labels();
    const int reached = sweep.reached_count();
    if (homes.start.empty()) {
      Entry* entry = entries.reserve(reached);
      for (int i = 0; i < reached; ++i)
        entry[i] = {sweep.node_of(sweep.reached(i)), sweep.reached(i)};
      size = reached;
      distances = labels;
      return;
    }
    // A point off the surface is tied to several nodes, and takes the best in each lane.
    if (int(entry_of.size()) < points) entry_of.resize(points, -1);
    size = 0;
    for (int i = 0; i < reached; ++i) {
      const int slot = sweep.reached(i);
      homes.for_each(sweep.node_of(slot), [&](int point, T length) {
        if (entry_of[point] < 0) {
          entries.reserve(size + 1, size)[size] = {point, size};
          merged.reserve(size + 1, size)[size] = splat(kInfinity<T>);
          entry_of[point] = size++;
        }
        merged[entry_of[point]] = lesser(labels[slot] + length, merged[entry_of[point]]);
      });
    }
    for (int i = 0; i < size; ++i) entry_of[entries[i].point] = -1;
    distances = merged.data();
  }

  // Sweeps only as far as the k nearest points can be. Unfinished distances are upper bounds, so
  // the k-th lowest of them is one too. It is taken again whenever the work has grown by half.
  void sweep_to_nearest(const Homes& homes, int points, int k, V bound) {
    for (int64_t work = 0, due = k; !sweep.done(); work += sweep.template advance<true>(bound)) {
      if (work < due) continue;
      due = work + work / 2;
      list_points(homes, points);
      if (size < k) continue;
      if (k > kLongestShortlist) {
        bound = lesser(bound_on_kth<T>(k, size, [&](int i) { return distances[entries[i].slot]; }),
                       bound);
        continue;
      }
      shortlist.reset(k);
      for (int i = 0; i < size; ++i)
        if (at_most(distances[entries[i].slot], bound)) shortlist.offer(distances[entries[i].slot]);
      bound = lesser(shortlist.kth(), bound);
    }
  }

  Sweep<T> sweep;
  Shortlist<T> shortlist;
  Candidates<T> candidates;
  Buffer<Entry> entries;
  Buffer<V> merged;
  std::vector<int32_t> entry_of;
  const V* distances = nullptr;
  int size = 0;
};

// Answers the examples for which `NearestSources` pays. Returns a flag for each target that is
// left, or nothing if all are.
template <class T>
std::vector<uint8_t> spread_sparse_sources(const Graph<T>& graph, const Cloud<T>& sources,
                                           const Residents<T>& residents, const Cloud<T>& targets,
                                           const Places& places, int k, Rows<T>& rows,
                                           int threads) {
  std::vector<int64_t> sparse;
  for (int64_t example = 0; example < sources.examples; ++example)
    if (NearestSources<T>::pays(graph, example, residents[example], sources.size(example),
                                places.node.data() + targets.ptr[example], targets.size(example),
                                std::min(k, sources.size(example))))
      sparse.push_back(example);
  std::vector<uint8_t> left(sparse.empty() ? 0 : targets.total(), true);
  parallel_for(sparse.size(), threads, [&](int64_t task, int thread) {
    const int64_t example = sparse[task];
    NearestSources<T> found;
    found.spread(graph, example, residents[example], std::min(k, sources.size(example)));
    for (int64_t target = targets.ptr[example]; target < targets.ptr[example + 1]; ++target)
      found.write(places.node[target], target, rows, thread);
    std::fill_n(&left[targets.ptr[example]], targets.size(example), false);
  });
  return left;
}

template <class T>
void geodesic_search(const Graph<T>& graph, const Cloud<T>& points, const Cloud<T>& queries,
                     const Search& search, Rows<T>& rows, int threads) {
  const bool bipartite = search.loop == Loop::bipartite;
  const Places at = locate(graph.nodes, points, search.dense == Dense::points, threads);
  const Places separate =
      bipartite ? locate(graph.nodes, queries, search.dense == Dense::queries, threads) : Places{};
  const Places& from = bipartite ? separate : at;
  const Residents<T> residents(graph, points, at, threads);
  std::vector<uint8_t> left;
  if (search.dense == Dense::queries)
    left =
        spread_sparse_sources(graph, points, residents, queries, from, search.cap, rows, threads);
  const Forest<T> groups(queries, safe_scales(queries, queries, threads),
                         left.empty() ? nullptr : left.data(), threads);
  const T limit = round_radius<T>(search.radius);
  const int needed = search.nearest_needed();

  const std::vector<Task> tasks = groups.tasks();
  PerThread<Searcher<T>> searchers(threads);
  parallel_for(tasks.size(), threads, [&](int64_t task, int thread) {
    const int64_t example = tasks[task].example, first_node = graph.nodes.ptr[example];
    const int size = points.size(example);
    if (size == 0 || graph.nodes.size(example) == 0) return;
    Searcher<T>& searcher = searchers[thread];
    Sweep<T>& sweep = searcher.sweep;
    const auto& homes = residents[example];
    const bool stops_early = search.select == Select::nearest && needed <= size;
    for (int group = tasks[task].first; group < tasks[task].last; ++group) {
      typename Candidates<T>::Queries lanes{
          queries.ptr[example], groups[example].group_rows(group), {}, splat<Int<T>>(-1)};
      Vec<T> bound = splat<T>(-1);  // An unused lane must not hold the sweep open.
      sweep.start(graph, example, limit);
      for (int lane = 0; lane < kLanes<T> && lanes.row[lane] >= 0; ++lane) {
        const int64_t row = lanes.first_row + lanes.row[lane];
        const int node = from.node[row];
        for_each_join(graph, queries.point(row), first_node + node, [&](int64_t to, T length) {
          sweep.add_source(lane, int(to - first_node), length);
        });
        if (!stops_early && sweep.too_few_to_share(queries.size(example))) sweep.finish();
        bound[lane] = limit;
        lanes.node[lane] = node;
        if (!bipartite) lanes.own[lane] = lanes.row[lane];
        homes.for_each(node, [&](int point, T) {
          if (lanes.own[lane] < 0) lanes.own[lane] = point;
        });
      }
      if (stops_early) {
        searcher.sweep_to_nearest(homes, size, needed, bound);
      } else {
        sweep.finish();
      }
      searcher.list_points(homes, size);
      searcher.candidates.assign(searcher.entries.data(), searcher.size, size, searcher.distances);
      searcher.candidates.write(search, limit, lanes, rows, thread, [](Vec<T> d) { return d; });
    }
  });

  if (search.dense != Dense::queries) return;
  std::vector<uint8_t> stranded(queries.total());
  for (int64_t row = 0; row < queries.total(); ++row) stranded[row] = rows[row].size == 0;
  if (std::count(stranded.begin(), stranded.end(), 1))
    euclidean_search(points, queries, stranded.data(), search, rows, threads);
}

}  // namespace

template <class T>
void search(const Graph<T>* graph, const Cloud<T>& points, const Cloud<T>& queries,
            const Search& search, bool with_distance, const Allocate<PairOutput<T>>& allocate,
            int threads) {
  Rows<T> rows(queries.total(), with_distance, allocate.most, threads);
  graph ? geodesic_search(*graph, points, queries, search, rows, threads)
        : euclidean_search(points, queries, nullptr, search, rows, threads);

  const Buffer<int64_t> offsets(queries.total() + 1);
  rows.scan(offsets.data());
  const PairOutput<T> out = allocate.make(offsets[queries.total()]);
  rows.for_each(queries, threads, [&](int64_t query, int64_t example) {
    const auto row = rows[query];
    const int64_t at = offsets[query], first_point = points.ptr[example];
    std::fill_n(out.query + at, row.size, query);
    for (int i = 0; i < row.size; ++i) out.point[at + i] = first_point + row.index[i];
    if (with_distance) std::copy_n(row.distance, row.size, out.distance + at);
    if (search.dense == Dense::queries) distances_to_weights(out.distance + at, row.size);
  });
}

template void search(const Graph<float>*, const Cloud<float>&, const Cloud<float>&, const Search&,
                     bool, const Allocate<PairOutput<float>>&, int);
template void search(const Graph<double>*, const Cloud<double>&, const Cloud<double>&,
                     const Search&, bool, const Allocate<PairOutput<double>>&, int);

}  // namespace geodesic
