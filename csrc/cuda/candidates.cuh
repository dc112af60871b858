// The second half of every search: from the points in a query's ball to its results.
#pragma once

#include "workspace.cuh"

namespace geodesic {

// Points count within the example.
template <class T>
struct Candidates {
  int32_t* point;
  T* distance;
  int size = 0;

  // Lists what `produce(add)` passes to `add(point, distance)`. Returns whether it all fitted.
  template <class Produce>
  __device__ bool collect(Workspace<T>& workspace, Produce produce) {
    // `overflowed` and the last list may still be being read.
    __syncthreads();
    produce([&](int found, T at) {
      const int place = workspace.finds.add();
      if (place >= workspace.capacity) return workspace.overflow();
      point[place] = found;
      distance[place] = at;
    });
    __syncthreads();
    size = workspace.finds.take();
    return !workspace.overflowed();
  }

  // The k-th lowest distance, or `limit` if there are fewer.
  __device__ T kth(int k, T limit) const {
    if (size < k) return limit;
    sort_in_block(point, distance, size, [](int, T at) { return at; });
    const T found = distance[k - 1];
    __syncthreads();
    return found;
  }

  // The lowest of the nearest points. `own`, unless it is -1, counts as one at distance zero.
  __device__ int nearest(int own) const {
    Best<T> best = own < 0 ? worst<T>() : Best<T>{0, own};
    strided(size, [&](int64_t i) { best.take({-distance[i], point[i]}); });
    return best_in_block(best).index;
  }

  // Makes the `count` points of `taken`, which count through the batch, infinitely far.
  __device__ void put_last(const int32_t* taken, int count, int64_t first_point) const {
    sort_in_block(point, distance, size, [](int, T) { return 0; });
    strided(count, [&](int64_t i) {
      const int wanted = int(taken[i] - first_point);
      const int64_t place = partition_point(size, [&](int64_t j) { return point[j] < wanted; });
      if (place < size && point[place] == wanted) distance[place] = kInfinity<T>;
    });
    __syncthreads();
  }

  // `node` and `own` are as in hashes.h. Stored distances pass through `finish`. The results follow
  // the query's first `earlier` ones.
  template <class Finish>
  __device__ void write(const Search& search, int node, int own, int64_t query, int64_t first_point,
                        const Results<T>& results, Finish finish, int earlier = 0) const {
    const int kept = size < search.cap ? size : search.cap;
    if (threadIdx.x == 0) results.sizes[query] = earlier + kept;
    if (!results.point) return;
    if (search.select == Select::nearest) {
      const Int<T> first = search.loop == Loop::keep ? own : -1;
      sort_in_block(point, distance, size,
                    [&](int p, T at) { return nearest_key(bit_cast<Int<T>>(at), first, p); });
    } else {
      const bool draw = search.select == Select::uniform && size > kept;
      const uint32_t salted = salt(uint32_t(node));
      if (draw)
        sort_in_block(point, distance, size,
                      [&](int p, T) { return uniform_key(salted, uint32_t(own), p); });
      sort_in_block(point, distance, draw ? kept : size, [](int, T) { return 0; });
    }
    const int64_t start = results.start_of(query) + earlier;
    strided(kept, [&](int64_t i) {
      results.point[start + i] = int32_t(first_point + point[i]);
      if (results.distance) results.distance[start + i] = finish(distance[i]);
    });
  }
};

}  // namespace geodesic
