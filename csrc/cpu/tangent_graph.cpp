// The graph of cloud/tangent_rule.h. Each step takes a group of nearby points, one to a lane.
#include "../cloud/widen.h"
#include "cloud_tree.h"
#include "symmetrize.h"

namespace geodesic {
namespace {

// The `Space` of widen.h.
template <class T, class Distances>
struct GroupSpace {
  const Tree<T>& tree;
  const Vec<T>* query;
  Distances distances;
  bool hides;  // Whether normals hide some points.
  const Traits<T>* all_traits;
  int size;

  template <class Body>
  GEODESIC_INLINE void visit(const Vec<T>& bound, Body body) const {
    const Vector3<Vec<T>> center{query[0], query[1], query[2]};
    const T *x = tree.columns, *y = x + tree.stride, *z = y + tree.stride;
    tree.walk(
        query, [&](auto node) { return below(tree.box_distances(query, node), bound); },
        [&](int begin, int end) GEODESIC_INLINE_LAMBDA {
          auto offset = [&](int slot) -> Vector3<Vec<T>> {
            return {x[slot] - center.x, y[slot] - center.y, z[slot] - center.z};
          };
          // Listing the points in reach first spares a branch for each, which is hard to predict.
          Vec<T> squared[16];
          unsigned near = 0;
          for (int i = 0; i < end - begin; ++i) {
            squared[i] = hides ? distances(begin + i) : offset(begin + i).dot(offset(begin + i));
            near |= unsigned(below(squared[i], bound) != 0) << i;
          }
          for (; near; near &= near - 1) {
            const int i = __builtin_ctz(near);
            body(begin + i, offset(begin + i), squared[i]);
          }
        });
  }
  GEODESIC_INLINE bool any(IntVec<T> mask) const { return lanes_of(mask); }
  const Traits<T>& traits(int slot) const { return all_traits[slot]; }
};

// For one example.
template <class T>
class TangentBuilder {
  using V = Vec<T>;
  using I = Int<T>;
  using IV = IntVec<T>;
  static constexpr int lanes = kLanes<T>;

 public:
  TangentBuilder(const CloudTree<T>& points, int64_t example, double max_length, int threads)
      : points_(points),
        tree_(points.trees[example]),
        example_(example),
        longest_(T(max_length) * tree_.scale),
        threads_(threads),
        slots_(int64_t(tree_.groups()) * lanes),
        records_(slots_),
        candidates_(slots_ * kCandidates),
        traits_(slots_ + 1),
        widens_(slots_),
        chosen_(points.cloud.size(example), true, nullptr, threads) {}

  // The threads are numbered from `first_thread` in `rows`.
  void build(Rows<T>& rows, int first_thread) {
    PerThread<NearestPoints<T>> nearest(threads_);
    for_each_group([&](int group, int) { place(group); });
    for_each_group([&](int group, int thread) { fit(group, nearest[thread]); });
    for_each_group([&](int group, int) { consult_candidates(group); });
    widen_narrow_points();
    for_each_group([&](int group, int thread) { choose(group, thread); });
    const Symmetrizer<T> edges(tree_, chosen_, points_.cloud.size(example_), threads_);
    const int64_t first_row = points_.cloud.ptr[example_];
    for_each_group([&](int group, int thread) {
      edges.write(
          tree_.rows + group * lanes, std::min(lanes, tree_.size - group * lanes),
          [&](I row, int size) { return rows.make(first_row + row, size, first_thread + thread); });
    });
  }

 private:
  // All that a point's neighbours read, as quads that `load_quads` turns into vectors.
  struct Record {
    T x, y, z;
    I row;
    T xx, yy, zz, reach;
    T xy, xz, yz;
    I wide;  // The point's place in `sectors_`, or -1.
  };

  template <class Body>
  void for_each_group(Body body) const {
    constexpr int kRun = 128 / lanes;
    parallel_for((tree_.groups() + kRun - 1) / kRun, threads_, [&](int64_t task, int thread) {
      for (int group = int(task) * kRun; group < std::min<int>(tree_.groups(), (task + 1) * kRun);)
        body(group++, thread);
    });
  }

  // `kCandidates` slots in any order, of which those that are not needed are `slot` itself.
  int32_t* candidates(int64_t slot) const { return candidates_.data() + slot * kCandidates; }

  // These give each lane a slot.
  static auto own_slot(int group) {
    return [=](int lane) { return int64_t(group) * lanes + lane; };
  }
  static auto listed_slot(const int32_t* lists) {
    return [=](int lane) { return uint32_t(lists[lane * kCandidates]); };
  }

  template <class Slot>
  GEODESIC_INLINE Vector3<V> load_position(Slot slot, IV* rows = nullptr) const {
    const auto quad = load_quads<T>([&](int lane) { return &records_[slot(lane)].x; });
    if (rows) *rows = IV(quad[3]);
    return {quad[0], quad[1], quad[2]};
  }

  template <class Slot>
  GEODESIC_INLINE Patch<V> load_patch(Slot slot) const {
    const auto a = load_quads<T>([&](int lane) { return &records_[slot(lane)].xx; });
    const auto b = load_quads<T>([&](int lane) { return &records_[slot(lane)].xy; });
    return {{a[0], a[1], a[2], b[0], b[1], b[2]}, a[3]};
  }

  static void store_height(Record& record, const Symmetric3<V>& height, int lane) {
    record.xx = height.xx[lane], record.yy = height.yy[lane], record.zz = height.zz[lane];
    record.xy = height.xy[lane], record.xz = height.xz[lane], record.yz = height.yz[lane];
  }

  template <class Body>
  GEODESIC_INLINE void with_space(const V* query, IV rows, Body body) const {
    points_.with_distances(example_, query, rows, [&](auto distances) {
      body(GroupSpace<T, decltype(distances)>{tree_, query, distances, points_.has_normals(),
                                              traits_.data(), tree_.size});
    });
  }

  void add_reaches(ReachSum<T> sum) { reach_high_ += sum.high, reach_low_ += sum.low; }

  void place(int group) {
    const T *x = tree_.columns, *y = x + tree_.stride, *z = y + tree_.stride;
    for (int slot = group * lanes; slot < (group + 1) * lanes; ++slot)
      records_[slot] = {x[slot], y[slot], z[slot], tree_.rows[slot], 0, 0, 0, 0, 0, 0, 0, -1};
  }

  __attribute__((noinline)) void fit(int group, NearestPoints<T>& nearest) {
    const int first = group * lanes;
    V query[3], reach;
    Isolation<V> isolation;
    tree_.load_group(group, query);
    with_space(query, tree_.group_rows(group), [&](const auto& space) {
      reach = nearest.find(tree_, query, space.distances);
      isolation = find_isolation<T>(space, reach, nearest.seen_within(clump_bound(reach)));
    });
    nearest.list(reach, first, candidates(first));
    const Vector3<V> center{query[0], query[1], query[2]};
    const Fit<V> fit = fit_patch<T>(reach, [&](int j) GEODESIC_INLINE_LAMBDA {
      return load_position(listed_slot(candidates(first) + j)) - center;
    });
    const Traits<V> traits = traits_of<T>(fit, isolation);
    ReachSum<T> sum{};
    for (int lane = 0; lane < lanes; ++lane) {
      store_height(records_[first + lane], fit.height, lane);
      records_[first + lane].reach = reach[lane];
      traits_[first + lane] = {traits.narrow[lane], traits.fullness[lane], traits.clump[lane]};
      if (first + lane < tree_.size) sum.add(reach[lane]);
    }
    add_reaches(sum);
  }

  __attribute__((noinline)) void consult_candidates(int group) {
    auto traits = [&](auto slot) GEODESIC_INLINE_LAMBDA {
      const auto quad = load_quads<T>([&](int lane) { return &traits_[slot(lane)].narrow; });
      return Traits<V>{quad[0], quad[1], quad[2]};
    };
    const int first = group * lanes;
    const auto [factor, widens] = consult<T>(
        traits(own_slot(group)),
        [&](int j) GEODESIC_INLINE_LAMBDA { return traits(listed_slot(candidates(first) + j)); });
    for (int lane = 0; lane < lanes; ++lane) widens_[first + lane] = widens[lane] != 0;
    if (!lanes_of(factor != 1)) return;
    const Symmetric3<V> height = load_patch(own_slot(group)).height * factor;
    for (int lane = 0; lane < lanes; ++lane) store_height(records_[first + lane], height, lane);
  }

  // Narrow points may be few and scattered, so they are grouped afresh, in the order of the tree.
  void widen_narrow_points() {
    const Buffer<int32_t> slots(slots_ + 1);
    int size = 0;
    for (int slot = 0; slot < tree_.size; ++slot) slots[size] = slot, size += widens_[slot];
    sectors_.reserve(size);
    parallel_for(vectors_for<T>(size), threads_, [&](int64_t task, int) {
      const int first = int(task) * lanes;
      widen_group(slots.data() + first, first, std::min(lanes, size - first));
    });
  }

  __attribute__((noinline)) void widen_group(const int32_t* slots, int first, int count) {
    auto slot = [&](int lane) { return slots[std::min(lane, count - 1)]; };
    IV rows;
    const Vector3<V> center = load_position(slot, &rows);
    const V query[] = {center.x, center.y, center.z}, reach = load_patch(slot).reach;
    const Fit<V> fit = fit_patch<T>(reach, [&](int j) {
      return load_position([&](int lane) { return candidates(slot(lane))[j]; }) - center;
    });
    const V clump = load_quads<T>([&](int lane) { return &traits_[slot(lane)].narrow; })[2];
    Widened<V, IV> found{};
    with_space(query, rows, [&](const auto& space) { widen<T>(space, reach, fit, clump, found); });
    ReachSum<T> gain{};
    for (int lane = 0; lane < count; ++lane) {
      if (found.reach[lane] == 0) continue;
      store_height(records_[slots[lane]], found.height, lane);
      records_[slots[lane]].wide = first + lane;
      for (int i = 0; i < kSectors; ++i) sectors_[first + lane][i] = int32_t(found.slot[i][lane]);
      gain.add(found.reach[lane]), gain.add(reach[lane], -1);
    }
    add_reaches(gain);
  }

  // Lists the points that the group's lanes found in `widen`, as `candidates` does. Returns how
  // many.
  int list_sectors(int group, int32_t* lists) const {
    const Record* const own = &records_[group * lanes];
    if (std::all_of(own, own + lanes, [](const Record& record) { return record.wide < 0; }))
      return 0;
    for (int lane = 0; lane < lanes; ++lane)
      for (int i = 0; i < kSectors; ++i) {
        const int32_t slot = own[lane].wide < 0 ? -1 : sectors_[own[lane].wide][i];
        lists[lane * kCandidates + i] = slot < 0 ? group * lanes + lane : slot;
      }
    return kSectors;
  }

  __attribute__((noinline)) void choose(int group, int thread) {
    const int first = group * lanes;
    int32_t far[lanes * kCandidates];
    const int32_t* const near = candidates(first);
    const int count = kCandidates + list_sectors(group, far);
    const Vector3<V> center = load_position(own_slot(group));
    const T unscale = 1 / tree_.scale;
    const T typical = ReachSum<T>{reach_high_, reach_low_}.typical(tree_.size);
    IV sizes{}, place[kCandidates + kSectors], row[kCandidates + kSectors];
    V length[kCandidates + kSectors];
    choose_edges<T>(
        load_patch(own_slot(group)), count, typical, longest_,
        [&](int j) GEODESIC_INLINE_LAMBDA {
          const auto slot = listed_slot(j < kCandidates ? near + j : far + (j - kCandidates));
          return Candidate<V>{load_position(slot, row + j) - center, load_patch(slot)};
        },
        [&](int j, IV is_chosen, V scaled) GEODESIC_INLINE_LAMBDA {
          length[j] = scaled * unscale;
          place[j] = sizes;
          sizes = is_chosen ? sizes + 1 : sizes;
        });
    for (int lane = 0; lane < std::min(lanes, tree_.size - first); ++lane) {
      const auto out = chosen_.make(tree_.rows[first + lane], int(sizes[lane]), thread);
      // One that was not chosen is overwritten by the next, or lies past the end.
      auto put = [&](int j) {
        out.index[place[j][lane]] = row[j][lane];
        out.distance[place[j][lane]] = length[j][lane];
      };
#pragma GCC unroll 24
      for (int j = 0; j < kCandidates; ++j) put(j);
      for (int j = kCandidates; j < count; ++j) put(j);
    }
  }

  const CloudTree<T>& points_;
  const Tree<T>& tree_;
  const int64_t example_;
  const T longest_;
  const int threads_;
  const int64_t slots_;
  // These four are by slot.
  Buffer<Record> records_;
  Buffer<int32_t> candidates_;
  Buffer<Traits<T>> traits_;  // One longer, since a quad is longer than one.
  Buffer<bool> widens_;
  Rows<T> chosen_;
  Buffer<std::array<int32_t, kSectors>> sectors_;
  std::atomic<int64_t> reach_high_{0}, reach_low_{0};
};

}  // namespace

// A small example goes through all steps on one thread, and so stays in that thread's cache.
template <class T>
void list_tangent_edges(const CloudTree<T>& points, double max_length, Rows<T>& rows) {
  const Cloud<T>& cloud = points.cloud;
  auto is_shared = [&](int64_t example) {
    return cloud.size(example) > 256 && cloud.size(example) > cloud.total() / (4 * points.threads);
  };
  parallel_for(cloud.examples, points.threads, [&](int64_t example, int thread) {
    if (cloud.size(example) > 0 && !is_shared(example))
      TangentBuilder<T>(points, example, max_length, 1).build(rows, thread);
  });
  for (int64_t example = 0; example < cloud.examples; ++example)
    if (is_shared(example))
      TangentBuilder<T>(points, example, max_length, points.threads).build(rows, 0);
}

template void list_tangent_edges(const CloudTree<float>&, double, Rows<float>&);
template void list_tangent_edges(const CloudTree<double>&, double, Rows<double>&);

}  // namespace geodesic
