// How both back ends measure. Sums of squares run over the axes in order and are compiled without
// fused multiply-add, so that every device and instruction set rounds alike.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "views.h"

namespace geodesic {

// The signed integer as wide as T. Lengths, which are never negative, sort as their bits do.
template <class T>
using Int = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

template <class T>
constexpr T kInfinity = T(INFINITY);

template <class To, class From>
GEODESIC_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
GEODESIC_INLINE T next_up(T length) {
  return bit_cast<T>(bit_cast<Int<T>>(length) + 1);
}

// Of a number, or of each lane of a vector.
template <class V>
GEODESIC_INLINE V square_root(V value) {
  if constexpr (std::is_floating_point_v<V>) {
    return std::sqrt(value);
  } else {
    for (size_t lane = 0; lane < sizeof(V) / sizeof(value[0]); ++lane)
      value[lane] = std::sqrt(value[lane]);
    return value;
  }
}

// The `Fault` bits of a coordinate.
template <class T>
GEODESIC_INLINE int faults_of(T value) {
  return !(std::fabs(value) < kInfinity<T>)*kNotFinite | (value * value == kInfinity<T>)*kHuge;
}

// A power of two that brings coordinates up to `largest` to where their squares neither overflow
// nor vanish. Multiplying by it is exact, so it changes no result that was in range before.
template <class T>
GEODESIC_INLINE T safe_scale(T largest) {
  constexpr int fraction_bits = sizeof(T) == 4 ? 23 : 52, bias = sizeof(T) == 4 ? 127 : 1023;
  const int exponent = int(bit_cast<Int<T>>(largest) >> fraction_bits) - bias;
  const int shift = bias / 3 - exponent;
  return bit_cast<T>(Int<T>(bias + (shift < bias ? shift : bias - 1)) << fraction_bits);
}

// The sum over the axes of `step(axis)` squared, unrolled for three. Steps may be vectors.
template <class Step>
GEODESIC_INLINE auto sum_of_squares(int dim, Step step) {
  using Value = decltype(step(0));
  auto square = [](Value value) { return value * value; };
  if (dim == 3) return square(step(0)) + square(step(1)) + square(step(2));
  Value sum{};
  for (int axis = 0; axis < dim; ++axis) sum += square(step(axis));
  return sum;
}

// Squared, from the point with coordinates `at(axis)` to a box stored as its low corner and then
// its high one. Never above the distance to a point in the box, since every step rounds
// monotonically.
template <class T, class At>
GEODESIC_INLINE T box_distance(At at, const T* box, int dim) {
  return sum_of_squares(dim, [&](int axis) {
    const T value = at(axis), raised = value > box[axis] ? value : box[axis];
    return value - (raised < box[dim + axis] ? raised : box[dim + axis]);
  });
}

// The straight distance between two points at any scale.
template <class T>
GEODESIC_INLINE T chord(const T* a, const T* b, int dim) {
  T largest = 0;
  for (int axis = 0; axis < dim; ++axis) {
    const T step = std::fabs(a[axis] - b[axis]);
    largest = step > largest ? step : largest;
  }
  const T scale = safe_scale(largest);
  return std::sqrt(sum_of_squares(dim, [&](int axis) { return (a[axis] - b[axis]) * scale; })) /
         scale;
}

template <class T>
GEODESIC_INLINE bool coincide(const T* a, const T* b, int dim) {
  bool same = true;
  for (int axis = 0; axis < dim; ++axis) same &= a[axis] == b[axis];
  return same;
}

// The node that this one repeats, or itself. Builders join a repeated point to its first occurrence
// by an edge of length zero, and that is its first edge.
template <class T>
GEODESIC_INLINE int64_t first_copy(const Graph<T>& graph, int64_t node) {
  const int64_t edge = graph.rowptr[node];
  if (edge == graph.rowptr[node + 1] || graph.length[edge] > 0) return node;
  const int64_t to = graph.col[edge];
  const bool repeats =
      to < node && coincide(graph.nodes.point(to), graph.nodes.point(node), graph.nodes.dim);
  return repeats ? to : node;
}

template <class T>
GEODESIC_INLINE bool has_positive_edge(const Graph<T>& graph, int64_t node) {
  for (int64_t edge = graph.rowptr[node]; edge < graph.rowptr[node + 1]; ++edge)
    if (graph.length[edge] > 0) return true;
  return false;
}

// The radius in the precision of the points. A positive one stays positive.
template <class T>
GEODESIC_INLINE T round_radius(double radius) {
  return radius > 0 && T(radius) == 0 ? next_up(T(0)) : T(radius);
}

// The bound for which `squared < bound` says exactly what `sqrt(squared) < radius` does.
template <class T>
GEODESIC_INLINE T squared_bound(double radius, T scale) {
  if (radius <= 0) return 0;
  const T scaled = round_radius<T>(radius) * scale;
  T bound = scaled * scaled;
  if (bound == 0) return next_up(bound);
  if (bound == kInfinity<T>) return bound;
  bound = bit_cast<T>(bit_cast<Int<T>>(bound) - (bit_cast<Int<T>>(bound) > 2 ? 2 : 0));
  while (std::sqrt(bound) < scaled) bound = next_up(bound);
  return bound;
}

// Calls `join(node, length)` for each segment that ties `point` to the surface, given its nearest
// node. A point on a node is that node. Any other also reaches the node's neighbours, by a segment
// stretched as much as the edge to that neighbour is, so that a detour is not cut short.
template <class T, class Join>
GEODESIC_INLINE void for_each_join(const Graph<T>& graph, const T* point, int64_t node, Join join) {
  const int dim = graph.nodes.dim;
  const T* anchor = graph.nodes.point(node);
  if (coincide(point, anchor, dim)) return join(node, T(0));
  join(node, chord(point, anchor, dim));
  for (int64_t edge = graph.rowptr[node]; edge < graph.rowptr[node + 1]; ++edge) {
    const T* neighbor = graph.nodes.point(graph.col[edge]);
    const T straight = chord(anchor, neighbor, dim);
    const T stretch = straight > 0 ? graph.length[edge] / straight : T(1);
    const T length = chord(point, neighbor, dim) * stretch;
    if (length < kInfinity<T>) join(int64_t(graph.col[edge]), length);
  }
}

}  // namespace geodesic
