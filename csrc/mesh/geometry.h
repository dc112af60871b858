// Vectors, boxes and closest points.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace geodesic::mesh {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kPi = 3.14159265358979323846;

struct Vec2 {
  double x, y;
};
inline Vec2 operator+(Vec2 a, Vec2 b) { return {a.x + b.x, a.y + b.y}; }
inline Vec2 operator-(Vec2 a, Vec2 b) { return {a.x - b.x, a.y - b.y}; }
inline Vec2 operator*(double s, Vec2 a) { return {s * a.x, s * a.y}; }
inline double dot(Vec2 a, Vec2 b) { return a.x * b.x + a.y * b.y; }
inline double cross(Vec2 a, Vec2 b) { return a.x * b.y - a.y * b.x; }
inline Vec2 turn_left(Vec2 a) { return {-a.y, a.x}; }

struct Vec3 {
  double x, y, z;
  double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};
inline Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vec3 operator*(double s, Vec3 a) { return {s * a.x, s * a.y, s * a.z}; }
inline Vec3 operator/(Vec3 a, double s) { return {a.x / s, a.y / s, a.z / s}; }
inline double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline Vec3 lower(Vec3 a, Vec3 b) {
  return {std::min(a.x, b.x), std::min(a.y, b.y), std::min(a.z, b.z)};
}
inline Vec3 upper(Vec3 a, Vec3 b) {
  return {std::max(a.x, b.x), std::max(a.y, b.y), std::max(a.z, b.z)};
}
inline int longest_axis(Vec3 a) {
  const double x = std::abs(a.x), y = std::abs(a.y), z = std::abs(a.z);
  return x >= y && x >= z ? 0 : y >= z ? 1 : 2;
}

// Which of the six axis directions is nearest.
inline int direction(Vec3 a) {
  const int axis = longest_axis(a);
  return 2 * axis + (a[axis] > 0);
}

template <class Vec>
double norm2(Vec a) {
  return dot(a, a);
}
template <class Vec>
double norm(Vec a) {
  return std::sqrt(dot(a, a));
}
template <class Vec>
Vec lerp(Vec a, Vec b, double t) {
  return a + t * (b - a);
}

struct Box {
  Vec3 low{kInfinity, kInfinity, kInfinity}, high{-kInfinity, -kInfinity, -kInfinity};

  void add(Vec3 p) { add(Box{p, p}); }
  void add(const Box& other) {
    low = lower(low, other.low);
    high = upper(high, other.high);
  }
  // Halved first, so that neither overflows.
  Vec3 centre() const { return 0.5 * low + 0.5 * high; }
  Vec3 half_size() const { return 0.5 * high - 0.5 * low; }
};

inline double distance2(const Box& a, const Box& b) {
  return norm2(upper(upper(a.low - b.high, b.low - a.high), {0, 0, 0}));
}

using Triangle = std::array<Vec3, 3>;
using Weights = std::array<double, 3>;  // barycentric coordinates

inline int next(int corner) { return corner == 2 ? 0 : corner + 1; }
inline int previous(int corner) { return corner == 0 ? 2 : corner - 1; }

inline Box bounds(const Triangle& t) {
  return {lower(t[0], lower(t[1], t[2])), upper(t[0], upper(t[1], t[2]))};
}
inline Vec3 at(const Triangle& t, const Weights& w) {
  return w[0] * t[0] + w[1] * t[1] + w[2] * t[2];
}
// Twice as long as the triangle's area.
inline Vec3 area_vector(const Triangle& t) { return cross(t[1] - t[0], t[2] - t[0]); }

// The weights of the point a fraction `t` along the side from `corner` to the next one.
inline Weights on_side(int corner, double t) {
  Weights w{};
  w[corner] = 1 - t;
  w[next(corner)] = t;
  return w;
}

// How far along the segment from a to b, from 0 to 1, its closest point to p lies.
template <class Vec>
double closest_on_segment(Vec a, Vec b, Vec p) {
  const double length2 = norm2(b - a);
  return length2 > 0 ? std::clamp(dot(p - a, b - a) / length2, 0.0, 1.0) : 0;
}

struct Closest {
  Weights weights;
  double distance2;
};

// Holds for triangles of no area too: the result is always a point of the triangle.
inline Closest closest_on_triangle(const Triangle& t, Vec3 p) {
  const Vec3 normal = area_vector(t);
  Weights w;
  for (int i = 0; i < 3; ++i) w[i] = dot(normal, cross(t[next(i)] - p, t[previous(i)] - p));
  const double sum = w[0] + w[1] + w[2];
  Closest best{{1, 0, 0}, kInfinity};
  if (sum > 0 && w[0] >= 0 && w[1] >= 0 && w[2] >= 0) {
    w = {w[0] / sum, w[1] / sum, w[2] / sum};
    best = {w, norm2(at(t, w) - p)};
    // The normal of a sliver is rounding noise, so its sides are tried as well.
    if (norm2(normal) > 1e-16 * norm2(t[1] - t[0]) * norm2(t[2] - t[0])) return best;
  }
  for (int i = 0; i < 3; ++i) {
    const double along = closest_on_segment(t[i], t[next(i)], p);
    const double d2 = norm2(lerp(t[i], t[next(i)], along) - p);
    if (d2 < best.distance2) best = {on_side(i, along), d2};
  }
  return best;
}

}  // namespace geodesic::mesh
