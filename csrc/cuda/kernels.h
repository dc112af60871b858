// The CUDA launchers. `cuda.py` and `cuda_scene.py` call them in order, with torch's sorts and
// scans in between. None waits for the device. Unless noted, indices count through the whole batch.
#pragma once

#include <cstddef>
#include <functional>

#include "../common/views.h"

namespace geodesic {

// Where launches go.
struct Queue {
  int device;
  void* stream;
  // Launches are queued before the host has seen that the input is sound. If this is not null and
  // `inspect` has set it, they do nothing.
  const int64_t* stop;
  size_t shared_bytes;  // A block's working set moves to global scratch beyond this.
  std::function<char*(size_t bytes)> scratch;  // From torch's allocator, for one launcher.
};

// The fields of the report on each cloud. All start at zero.
enum Report { kFaults, kExamples, kLargest, kDiffers, kMisses };

// Per example: the largest magnitude, then the box in the first three axes. All start at zero.
constexpr int kExtentSize = 7;

// Points in Morton order under a hierarchy of boxes; see tree.cuh.
template <class T>
struct Tree {
  Cloud<T> cloud;
  int64_t rows;
  int64_t* extents;
  const int64_t *keys, *order;  // Sorted, and the row in each slot.
  T* coordinates;               // Scaled, by slot. NaN for a point that is left out.
  T* boxes;
};

// The caller's unit normals by row, or null, and the `Roughness` at each slot.
template <class T>
struct Normals {
  const T* normal;
  T* roughness;
};

// The slots that each slot chose, or -1, and their lengths, as `kMostChosen` rows of all slots.
constexpr int kMostChosen = 40;
template <class T>
struct Chosen {
  int32_t* slots;
  T* lengths;
};

// An edge is `row << 32 | col`. If `edges` is null, each slot's are counted into `counts`.
// Otherwise `counts` holds the running totals.
template <class T>
struct EdgeList {
  const int32_t* original;  // The first row at each row's position.
  int64_t *counts, *edges;
  T* lengths;
};

// Where the points of a search or a sample lie on the surface. With null arrays, row i is node i.
struct Residents {
  const int32_t* node;         // For each row; -1 if its example has no nodes.
  const int32_t *head, *next;  // The rows at each node, as linked lists in no particular order.
};

// A search always writes `sizes`. If `point` is not null, it also writes each query's results at
// `start[query]`, or at `query * stride` if that is null. `distance` may be null.
template <class T>
struct Results {
  int64_t* sizes;
  const int64_t* start;
  int64_t stride;
  int32_t* point;
  T* distance;

  GEODESIC_INLINE int64_t start_of(int64_t query) const {
    return start ? start[query] : query * stride;
  }
};

template <class T>
struct Kernels {
  // inspect.cu. Fills `kFaults`, `kExamples` and the cloud's own `ptr`, and sets `stop` for a fault
  // or for more examples than `ptr` has room for.
  static void inspect(const Queue&, Cloud<T> cloud, int64_t rows, const int64_t* batch,
                      int64_t* report, int64_t* stop);
  // Fills `kLargest`.
  static void measure(const Queue&, Cloud<T> cloud, int64_t* report);
  static void chords(const Queue&, Cloud<T> cloud, const int64_t* from, const int64_t* to,
                     int64_t edges, T* out);

  // locate.cu. `table` has a power of two of cells, more than there are nodes.
  static void tabulate(const Queue&, Cloud<T> nodes, int64_t rows, int32_t* table, int64_t cells);
  // Sets `differs` for each example that is not the same in both clouds.
  static void compare(const Queue&, Cloud<T> nodes, Cloud<T> points, int64_t rows,
                      int32_t* differs);
  // Gives each row its own node where `differs` allows, else the lowest coincident one, else -1.
  // Fills `kDiffers`, and `kMisses` with the number of rows from the first miss to the end.
  static void locate(const Queue&, Cloud<T> nodes, const int32_t* table, int64_t cells,
                     Cloud<T> points, int64_t rows, const int32_t* differs, int32_t* node,
                     int64_t* report);
  static void link(const Queue&, const int32_t* node, int64_t rows, int64_t nodes, int32_t* head,
                   int32_t* next);

  // tree.cu. `original` may be null; otherwise only rows that are their own original are kept.
  static void extend(const Queue&, Cloud<T> cloud, int64_t rows, bool with_box, int64_t* extents);
  static void morton_keys(const Queue&, Cloud<T> cloud, int64_t rows, const int64_t* extents,
                          const int32_t* original, int64_t* keys);
  static void plant(const Queue&, Tree<T> tree, const int32_t* original);

  // neighbor_graph.cu and tangent_graph.cu. `reach` is by slot.
  static void measure_roughness(const Queue&, Tree<T> tree, Normals<T> normals);
  static void find_reach(const Queue&, Tree<T> tree, Normals<T> normals, int k, double max_length,
                         T* reach);
  static void list_knn_edges(const Queue&, Tree<T> tree, Normals<T> normals, const T* reach,
                             EdgeList<T> out);
  static void choose_tangent_edges(const Queue&, Tree<T> tree, Normals<T> normals,
                                   double max_length, Chosen<T> chosen);
  static void list_tangent_edges(const Queue&, Tree<T> tree, Chosen<T> chosen, EdgeList<T> out);
  // `edges` are sorted, and `order` leads from there to their `lengths`.
  static void unpack_edges(const Queue&, const int64_t* edges, const int64_t* order,
                           const T* lengths, int64_t count, int64_t nodes, int64_t* rowptr,
                           int32_t* col, T* length);

  // search.cu and euclidean_search.cu. `largest` bounds the size of any example. `only` may be
  // null.
  static void geodesic_search(const Queue&, Graph<T> graph, Cloud<T> points, Residents residents,
                              Cloud<T> queries, int64_t rows, const int32_t* query_node,
                              Search search, int largest, Results<T> results);
  static void euclidean_search(const Queue&, Tree<T> tree, Cloud<T> queries, int64_t rows,
                               const bool* only, const int32_t* differs, Search search, int largest,
                               Results<T> results);
  // After a geodesic kNN, fills up the rows that are short of their quota, for which they have
  // room.
  static void fill_up(const Queue&, Tree<T> tree, Cloud<T> queries, int64_t rows, Search search,
                      int largest, Results<T> results);
  // `ends` holds the running totals of the sizes.
  static void compact(const Queue&, Results<T> results, const int64_t* ends, int64_t rows,
                      int64_t pairs, int64_t* out, T* distance);
  static void weigh(const Queue&, const int64_t* ends, int64_t rows, T* distance);

  // sample.cu
  static void geodesic_sample(const Queue&, Graph<T> graph, int64_t nodes, Cloud<T> points,
                              int64_t rows, Residents residents, Sampling sampling, int largest,
                              int64_t* out);
  static void euclidean_sample(const Queue&, Tree<T> tree, Sampling sampling, int largest,
                               int64_t* out);

  // distance.cu. `out` starts infinite.
  static void distance(const Queue&, Graph<T> graph, const int64_t* source, int64_t sources,
                       double limit, T* out, int width);
};

// Each file instantiates the launchers that it defines.
#define GEODESIC_INSTANTIATE      \
  template struct Kernels<float>; \
  template struct Kernels<double>;

// How many boxes a tree of that many points has.
int64_t tree_boxes(int64_t rows);

// Throws, with the remedy, if the driver cannot run this build.
void check_driver();

}  // namespace geodesic
