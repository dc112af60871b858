// Searches run a block for each query, with a working set in shared memory. A query that outgrows
// it is run again, by the same code, with a larger one in global scratch, at last its whole
// example.
#pragma once

#include "../common/hashes.h"
#include "sweep.cuh"

namespace geodesic {

// A sweep whose slots are the cells of a hash table of nodes. It is left clean after each query.
template <class T>
struct Workspace {
  int64_t capacity;  // A power of two.
  Sweep<T> sweep;
  int32_t *node, *touched;
  Tally claims, finds;

  static constexpr size_t kBytesPerSlot = Sweep<T>::kBytesPerSlot + 2 * sizeof(int32_t);

  __device__ Workspace(Carver memory, int64_t capacity)
      : capacity(capacity),
        sweep(memory, capacity, header<T>().counters),
        node(memory.take<int32_t>(capacity)),
        touched(memory.take<int32_t>(capacity)),
        claims(header<T>().counters + 1),
        finds(header<T>().counters + 2) {
    clear_header<T>();
    strided(capacity, [&](int64_t slot) { clear(int(slot)); });
    __syncthreads();
  }

  // Where there is room for all `nodes` of the example, no two of them collide.
  template <class Read>
  __device__ int probe(int wanted, int nodes, Read read) const {
    const uint32_t start = nodes <= capacity ? wanted : mix32(uint32_t(wanted));
    for (uint32_t tries = 0; tries < 32; ++tries) {
      const int slot = int((start + tries) & (capacity - 1)), held = read(slot);
      if (held < 0 || held == wanted) return slot;
    }
    return -1;
  }

  __device__ void offer(int wanted, int nodes, T distance) const {
    const int slot = probe(wanted, nodes, [&](int at) {
      const int held = atomicCAS(node + at, -1, wanted);
      if (held < 0) touched[claims.add()] = at;
      return held;
    });
    slot < 0 ? overflow() : sweep.offer(slot, distance);
  }

  __device__ T label_of(int wanted, int nodes) const {
    const int slot = probe(wanted, nodes, [&](int at) { return node[at]; });
    return slot < 0 ? kInfinity<T> : sweep.label[slot];
  }

  // Sweeps from what was offered. `narrow()` runs between rounds and returns the distance beyond
  // which nothing need be expanded.
  template <class Narrow>
  __device__ void spread(const Graph<T>& graph, int nodes, T limit, Narrow narrow) {
    for (int count; (count = sweep.turn()) > 0 && !overflowed();)
      sweep.expand(
          graph, count, narrow(), [&](int slot) { return node[slot]; }, [](int, T) {},
          [&](int to, T distance) {
            if (distance < limit) offer(to, nodes, distance);
          });
  }

  __device__ void overflow() const { atomicExch(&header<T>().overflowed, 1); }
  __device__ bool overflowed() const { return header<T>().overflowed; }

  // Cleans up after a query, and returns whether it fitted.
  __device__ bool finish() {
    const bool fitted = !overflowed();
    const int count = claims.take();
    __syncthreads();
    strided(count, [&](int64_t i) { clear(touched[i]); });
    if (threadIdx.x == 0) header<T>().overflowed = 0;
    __syncthreads();
    return fitted;
  }

 private:
  __device__ void clear(int slot) const {
    node[slot] = -1;
    sweep.label[slot] = kInfinity<T>;
    sweep.queued[slot] = 0;
  }
};

// Lists of queries hold their length, and then the queries.
struct Tier {
  int64_t capacity;
  char* scratch;
  const int32_t* pending;
  int32_t* overflowed;
};

template <class T, class Job, bool kShared>
__global__ void run_queries_kernel(Job job, int64_t queries, Tier tier) {
  const int64_t count = kShared ? queries : tier.pending[0];
  if (blockIdx.x >= count) return;
  char* memory = kShared ? shared_memory + sizeof(Header<T>)
                         : tier.scratch + blockIdx.x * tier.capacity * Workspace<T>::kBytesPerSlot;
  Workspace<T> workspace({memory}, tier.capacity);
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) {
    const int64_t query = kShared ? i : tier.pending[1 + i];
    if (job(query, workspace) && !workspace.finish() && threadIdx.x == 0)
      tier.overflowed[1 + atomicAdd(tier.overflowed, 1)] = int32_t(query);
  }
}

// `job(query, workspace)` returns whether it used the workspace, and writes nothing if that
// overflowed. No example has more than `largest` nodes or points.
template <class T, class Job>
void run_queries(const Queue& queue, int64_t queries, int largest, Job job) {
  constexpr int64_t slot_bytes = Workspace<T>::kBytesPerSlot, budget = 256 << 20;
  if (queries == 0) return;
  int64_t whole = 4;
  while (whole < largest) whole *= 2;
  auto new_list = [&](int64_t capacity) -> int32_t* {
    if (capacity == whole) return nullptr;
    char* list = queue.scratch((queries + 1) * sizeof(int32_t));
    fill_bytes(queue, list, 0, sizeof(int32_t));
    return reinterpret_cast<int32_t*>(list);
  };

  // Half of the shared memory, so that several blocks fit on a multiprocessor.
  int64_t capacity = whole;
  while (capacity > 4 && capacity * slot_bytes > int64_t(queue.shared_bytes / 2)) capacity /= 2;
  Tier tier{capacity, nullptr, nullptr, new_list(capacity)};
  launch(queue, run_queries_kernel<T, Job, true>,
         {std::min<int64_t>(queries, 4096), 128, sizeof(Header<T>) + capacity * slot_bytes}, job,
         queries, tier);
  if (capacity == whole) return;

  // The larger the tables, the fewer blocks the scratch has room for. So they grow by steps.
  const int64_t most_blocks = std::min<int64_t>(queries, 1024), whole_bytes = whole * slot_bytes;
  const int64_t bytes = std::max(whole_bytes, std::min(budget, most_blocks * whole_bytes));
  char* scratch = queue.scratch(bytes);
  while (capacity < whole) {
    capacity = std::min(whole, 16 * capacity);
    tier = {capacity, scratch, tier.overflowed, new_list(capacity)};
    launch(queue, run_queries_kernel<T, Job, false>,
           {std::min(most_blocks, bytes / (capacity * slot_bytes)), 128, sizeof(Header<T>)}, job,
           queries, tier);
  }
}

}  // namespace geodesic
