// The pseudo-random choices, in integers so that both back ends make the same ones.
#pragma once

#include "lengths.h"

namespace geodesic {

// The two mixers are bijections. `Word` is uint32_t or a vector of them.
template <class Word>
GEODESIC_INLINE Word mix32(Word word) {
  word = (word ^ (word >> 16)) * 0x7feb352du;
  word = (word ^ (word >> 15)) * 0x846ca68bu;
  return word ^ (word >> 16);
}

GEODESIC_INLINE uint64_t mix64(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9ull;
  word = (word ^ (word >> 27)) * 0x94d049bb133111ebull;
  return word ^ (word >> 31);
}

// A ball over the cap keeps the points with the lowest keys, and the lower point among equal keys.
// Key 0 is for the query's `own` point. Under `Select::first` all keys are equal. All indices count
// within the example, and all but `point` may be vectors. Copies of a query all take the salt of
// the first, so that one search can serve them.
template <class Word>
GEODESIC_INLINE Word salt(Word query_node) {
  return mix32(query_node + 0x9e3779b9u);
}

template <class Word>
GEODESIC_INLINE Word uniform_key(Word salted, Word own, uint32_t point) {
  return own == point ? Word{} : (mix32(salted + point) >> 2) + 1;
}

template <class Bits, class Index>
GEODESIC_INLINE Bits nearest_key(Bits distance, Bits own, Index point) {
  return own == point ? Bits{} : distance + 1;
}

// Equal for points that coincide.
template <class T>
GEODESIC_INLINE uint32_t position_hash(const T* point, int dim) {
  uint64_t hash = 0;
  for (int axis = 0; axis < dim; ++axis) {
    const auto bits = bit_cast<std::make_unsigned_t<Int<T>>>(point[axis] + T(0));  // -0 becomes 0.
    hash = ((hash >> 32 | hash << 32) ^ bits) * 0x9e3779b97f4a7c15ull;
  }
  return uint32_t((hash ^ (hash >> 32)) * 0xbf58476d1ce4e5b9ull >> 32);
}

// A point's gap is its distance from the samples so far, or one of these. A stray point, such as a
// vertex that no face uses, reaches no edge of positive length. Strays are taken last, and the
// copies of a stray sample after the other strays.
constexpr float kStrayGap = -0.25f, kStrayCopyGap = -0.5f, kSampleGap = -1;

// What a new sample lowers the gaps at its own position to.
template <class T>
GEODESIC_INLINE T gap_at_sample(T gap) {
  return gap < 0 ? kStrayCopyGap : 0;
}

// One attempt to draw a sample: a uniform point, and a number that decides whether it is accepted.
// k-means++ takes the first accepted attempt. That draws in proportion to the squared distance
// without summing any weights, so no order of summation can make two devices differ.
struct Attempt {
  int point;
  uint32_t chance;

  GEODESIC_INLINE Attempt(const Sampling& sampling, int64_t example, int step, uint64_t attempt,
                          int size) {
    const uint64_t stream = mix64(sampling.seed) + (sampling.same_stream ? 0 : example);
    const uint64_t bits =
        mix64(mix64(mix64(stream) + step) + (attempt + 1) * 0x9e3779b97f4a7c15ull);
    point = int((bits >> 32) * uint64_t(size) >> 32);
    chance = uint32_t(bits);
  }

  // `gap` is the point's distance from the samples (negative as below), and `widest` the
  // largest of all. With `squared`, both are squares already.
  template <class T>
  GEODESIC_INLINE bool accepts(T gap, T widest, bool squared) const {
    if (gap == widest) return true;  // Also covers unreached points, and all weights being zero.
    if (gap <= 0) return false;
    const double share = double(gap) / double(widest);
    return chance < uint64_t((squared ? share : share * share) * 4294967296.0);
  }
};

// The first sample is drawn like the others of k-means++: all gaps but the strays' are infinite.
GEODESIC_INLINE bool is_drawn(const Sampling& sampling, int step) {
  return step == 0 ? sampling.random_start : sampling.weighted;
}

}  // namespace geodesic
