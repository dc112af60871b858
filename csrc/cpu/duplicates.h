// Crowds of copies of one point, such as padding or a depth image's invalid pixels. They are all in
// each other's balls, so a plain search is quadratic in them. Instead a crowd of queries is
// searched once, and a crowd of points is thinned to those that can be chosen. Neither changes a
// result.
#pragma once

#include <iterator>

#include "position_table.h"
#include "rows.h"

namespace geodesic {

class Duplicates {
 public:
  // For fewer queries than this, crowds of points or nodes are not worth looking for.
  static constexpr int kFewQueries = 64;

  Duplicates() = default;

  // Among the rows for which `keep` is set, or all if it is null.
  template <class T>
  Duplicates(const Cloud<T>& cloud, const uint8_t* keep, int threads) {
    if (cloud.total() < kSmallExample) return;
    PerThread<PositionTable<T>> tables(threads);
    std::vector<int64_t> suspects;
    for (int64_t example = 0; example < cloud.examples; ++example)
      if (may_be_crowded(cloud, example, keep, tables[0])) suspects.push_back(example);
    if (suspects.empty()) return;
    first_.resize(cloud.examples);
    parallel_for(suspects.size(), threads, [&](int64_t task, int thread) {
      const int64_t example = suspects[task], start = cloud.ptr[example];
      const int size = cloud.size(example);
      tables[thread].reset(cloud.point(start), size, cloud.dim);
      std::vector<int32_t> first(size), count(size);
      InterruptCounter interrupt;
      for (int row = 0; row < size; ++row, interrupt.add())
        ++count[first[row] = !keep || keep[start + row] ? tables[thread].add(row) : row];
      if (*std::max_element(count.begin(), count.end()) >= kCrowd) first_[example].swap(first);
    });
    std::copy_if(suspects.begin(), suspects.end(), std::back_inserter(crowded_),
                 [&](int64_t example) { return !first_[example].empty(); });
  }

  // The examples that have a crowd. In the others, every row counts as distinct.
  const std::vector<int64_t>& crowded() const { return crowded_; }

  // For each row of a crowded example, the first of its copies, which may be itself.
  const std::vector<int32_t>& first(int64_t example) const { return first_[example]; }

  // Where row i is node i, rows at one position are copies only if the surface joins them.
  template <class T>
  void follow_edges(const Graph<T>& graph, int64_t example) {
    const int64_t start = graph.nodes.ptr[example];
    for (int row = 0; row < graph.nodes.size(example); ++row) {
      const int64_t node = first_copy(graph, start + row);
      first_[example][row] = first_copy(graph, node) == node ? int32_t(node - start) : row;
    }
  }

  // Calls `body(row)`, counted through the batch, for the points that `search` can never choose
  // over their earlier copies. One is kept to spare, since a query may drop its own.
  template <class Body>
  void for_each_surplus(const int64_t* ptr, const Search& search, Body body) const {
    if (search.select == Select::uniform) return;
    for (const int64_t example : crowded_) {
      std::vector<int32_t> seen(first_[example].size());
      for (size_t row = 0; row < seen.size(); ++row)
        if (seen[first_[example][row]]++ > search.cap) body(ptr[example] + row);
    }
  }

 private:
  static constexpr int kCrowd = 64, kSmallExample = 512;

  // Reads one row of each stretch. A crowd that this misses is too small to cost much.
  template <class T>
  static bool may_be_crowded(const Cloud<T>& cloud, int64_t example, const uint8_t* keep,
                             PositionTable<T>& table) {
    const int size = cloud.size(example);
    if (size < kSmallExample) return false;
    const int stretch = std::max(kCrowd, int(std::sqrt(size)) / 4), samples = size / stretch;
    table.reset(cloud.point(cloud.ptr[example]), samples, cloud.dim);
    for (int i = 0, repeats = 0; i < samples; ++i) {
      const int row = i * stretch + int(uint64_t(mix32(uint32_t(i))) * stretch >> 32);
      if (keep && !keep[cloud.ptr[example] + row]) continue;
      if (table.add(row) != row && ++repeats == 2) return true;
    }
    return false;
  }

  std::vector<int64_t> crowded_;
  std::vector<std::vector<int32_t>> first_;
};

// Gives `row` the results of a query with the point `own`, from the anonymous results at its
// position: the first `cap + 1` in order of preference.
template <class T>
void personalize(typename Rows<T>::Row ranked, int own, const Search& search, Rows<T>& rows,
                 int64_t row, int thread, std::vector<std::pair<int32_t, T>>& chosen) {
  const size_t size = std::min(search.cap, ranked.size - (search.loop == Loop::drop));
  chosen.clear();
  if (ranked.size > 0 && size > 0) {
    if (search.loop != Loop::drop) chosen.emplace_back(own, 0);
    for (int i = 0; chosen.size() < size; ++i)
      if (ranked.index[i] != own)
        chosen.emplace_back(ranked.index[i], ranked.distance ? ranked.distance[i] : 0);
  }
  if (search.select == Select::uniform) std::sort(chosen.begin(), chosen.end());
  const auto& out = rows.make(row, int(chosen.size()), thread);
  for (int i = 0; i < out.size; ++i) {
    out.index[i] = chosen[i].first;
    if (out.distance) out.distance[i] = chosen[i].second;
  }
}

// Fills the rows of the queries for which `keep` is set, or of all if it is null, with one search
// for all copies of a query. `find(search, keep, anonymous)` does the same for every query by
// itself. `same` tells the examples in which the own point of query i is point i.
template <class T, class Find>
void search_unique_queries(const Cloud<T>& queries, const Duplicates& copies, const uint8_t* keep,
                           const std::vector<uint8_t>& same, const Search& search, Rows<T>& rows,
                           int threads, Find find) {
  if (copies.crowded().empty()) return find(search, keep, false);
  auto own_matters = [&](int64_t example) {
    if (search.select == Select::uniform) return bool(same[example]);
    return search.loop == Loop::drop ||
           (search.loop == Loop::keep && search.select == Select::nearest);
  };
  std::vector<uint8_t> plain(queries.total(), true), anonymous(queries.total());
  if (keep) plain.assign(keep, keep + queries.total());
  struct Copy {
    int64_t example;
    int32_t row;
  };
  std::vector<Copy> later, firsts;
  for (const int64_t example : copies.crowded())
    for (int row = 0; row < queries.size(example); ++row) {
      const int first = copies.first(example)[row];
      const int64_t start = queries.ptr[example];
      if (first == row || !plain[start + row]) continue;
      plain[start + row] = false;
      later.push_back({example, row});
      if (!own_matters(example) || std::exchange(anonymous[start + first], true)) continue;
      plain[start + first] = false;
      firsts.push_back({example, first});
    }
  find(search, plain.data(), false);
  if (!firsts.empty())
    find({search.radius, search.cap + 1, search.select, Loop::bipartite, search.kind},
         anonymous.data(), true);

  PerThread<std::vector<std::pair<int32_t, T>>> scratch(threads);
  for (const std::vector<Copy>* list : {&later, &firsts})  // The later ones read the firsts.
    parallel_for(list->size(), threads, [&](int64_t task, int thread) {
      const auto [example, row] = (*list)[task];
      const int64_t start = queries.ptr[example];
      const auto found = rows[start + copies.first(example)[row]];
      if (own_matters(example))
        return personalize(found, row, search, rows, start + row, thread, scratch[thread]);
      const auto& out = rows.make(start + row, found.size, thread);
      std::copy_n(found.index, found.size, out.index);
      if (found.distance) std::copy_n(found.distance, found.size, out.distance);
    });
}

}  // namespace geodesic
