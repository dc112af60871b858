// Shortest paths by label correction, with a block on each front. Float addition is monotone, so
// any order of the atomic minima ends with Dijkstra's distances, bit for bit.
#pragma once

#include "../common/frontier.h"
#include "block.cuh"

namespace geodesic {

// All arrays are by slot or by place in the queue. Between sweeps `queued` is all zero.
template <class T>
struct Sweep {
  T *label, *from;
  int32_t *queued, *queue, *next;
  Tally arrivals;

  static constexpr int kWideFront = 256;
  static constexpr size_t kBytesPerSlot = 2 * sizeof(T) + 3 * sizeof(int32_t);

  __device__ Sweep(Arena& memory, int64_t slots, unsigned* counter)
      : label(memory.take<T>(slots)),
        from(memory.take<T>(slots)),
        queued(memory.take<int32_t>(slots)),
        queue(memory.take<int32_t>(slots)),
        next(memory.take<int32_t>(slots)),
        arrivals(counter) {}

  __device__ void offer(int slot, T distance) const {
    if (lower_to(label + slot, distance) && atomicExch(queued + slot, 1) == 0)
      next[arrivals.add()] = slot;
  }

  // Waits for the offers, makes the nodes that fell the queue, and returns their number. `next` and
  // `from` are then free for other use until `expand`.
  __device__ int turn() {
    __syncthreads();
    int32_t* const fallen = next;
    next = queue;
    queue = fallen;
    return arrivals.take();
  }

  // Calls `settle(node, distance)` for each queued node, and `relax(neighbor, distance)` along the
  // edges of those within `bound`. Labels are copied first, so none is read while it may change.
  template <class NodeOf, class Settle, class Relax>
  __device__ void expand(const Graph<T>& graph, int count, T bound, NodeOf node_of, Settle settle,
                         Relax relax) const {
    T cut = kInfinity<T>;
    if (count > kWideFront) {
      cut = front_cut(count, [&](int64_t i) { return label[queue[i]]; });
      __syncthreads();
    }
    strided(count, [&](int i) {
      const int slot = queue[i];
      if ((from[i] = label[slot]) > cut) return;
      queued[slot] = 0;
      settle(queue[i] = node_of(slot), from[i]);
    });
    __syncthreads();
    // A team of threads takes each node, and the fewer the nodes, the larger the teams.
    const unsigned size = count, threads = blockDim.x;
    const int team_bits = size <= threads / 32   ? 5
                          : size <= threads / 16 ? 4
                          : size <= threads / 8  ? 3
                                                 : 2;
    const int team = 1 << team_bits, member = threadIdx.x & (team - 1);
#pragma unroll 1
    for (int i = threadIdx.x >> team_bits; i < count; i += threads >> team_bits) {
      const int node = queue[i];
      const T distance = from[i];
      if (distance > cut && member == 0) next[arrivals.add()] = node;  // Still a slot.
      if (distance > cut || distance > bound) continue;
      const int64_t first = graph.rowptr[node];
      const int degree = int(graph.rowptr[node + 1] - first);
      const int32_t* const col = graph.col + first;
      const T* const length = graph.length + first;
#pragma unroll 1
      for (int edge = member; edge < degree; edge += team)
        relax(col[edge], distance + length[edge]);
    }
  }
};

// Calls `body(row)` for the points at a node.
template <class Body>
__device__ inline void for_each_point_at(const PointsAtNodes& at_nodes, int node, Body body) {
  if (!at_nodes.head) return body(node);
  for (int link = at_nodes.head[node]; link > 0; link = at_nodes.next[link - 1]) body(link - 1);
}

}  // namespace geodesic
