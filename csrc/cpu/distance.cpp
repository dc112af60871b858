// Dense rows of distances: nearby sources of one example share a sweep.
#include <numeric>

#include "kernels.h"
#include "sweep.h"
#include "tree.h"

namespace geodesic {

template <class T>
void distance(const Graph<T>& graph, const int64_t* source, int64_t sources, double limit, T* out,
              int64_t width, int threads) {
  // Sorted by node, the sources are sorted by example and so form a cloud.
  const Cloud<T>& nodes = graph.nodes;
  std::vector<int64_t> order(sources), ptr(nodes.examples + 1);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return source[a] < source[b]; });
  std::vector<T> pos(sources * nodes.dim);
  for (int64_t i = 0; i < sources; ++i)
    std::copy_n(nodes.point(source[order[i]]), nodes.dim, &pos[i * nodes.dim]);
  for (int64_t example = 0; example <= nodes.examples; ++example) {
    auto earlier = [&](int64_t i) { return source[order[i]] < nodes.ptr[example]; };
    ptr[example] = partition_point(sources, earlier);
  }
  const Cloud<T> cloud{pos.data(), ptr.data(), nodes.examples, nodes.dim};
  const TreeBatch<T> groups(cloud, nullptr, threads);

  const T bound = round_radius<T>(limit);
  const std::vector<Task> tasks = groups.tasks(1);
  PerThread<Sweep<T>> sweeps(threads);
  parallel_for(tasks.size(), threads, [&](int64_t task, int thread) {
    const int64_t example = tasks[task].example;
    const IntVec<T> members = groups[example].group_rows(tasks[task].first);
    Sweep<T>& sweep = sweeps[thread];
    sweep.start(graph, example, bound);
    T* rows[kLanes<T>];
    int used = 0;
    for (; used < kLanes<T> && members[used] >= 0; ++used) {
      const int64_t row = order[ptr[example] + members[used]];
      sweep.add_source(used, int(source[row] - nodes.ptr[example]), 0);
      if (sweep.too_few_to_share(cloud.size(example))) sweep.finish();
      rows[used] = out + row * width;
    }
    sweep.finish();
    for (int lane = 0; lane < used; ++lane) {
      check_interrupt();
      std::fill_n(rows[lane], width, kInfinity<T>);
      for (int i = 0; i < sweep.reached_count(); ++i) {
        const int slot = sweep.reached(i);
        const T found = sweep.labels()[slot][lane];
        rows[lane][sweep.node_of(slot)] = found < bound ? found : kInfinity<T>;
      }
    }
  });
}

template void distance(const Graph<float>&, const int64_t*, int64_t, double, float*, int64_t, int);
template void distance(const Graph<double>&, const int64_t*, int64_t, double, double*, int64_t,
                       int);

}  // namespace geodesic
