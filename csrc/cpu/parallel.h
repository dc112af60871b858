// Threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include "buffer.h"

#ifdef _OPENMP
#include <omp.h>
#else
#include <thread>
#endif

namespace geodesic {

// Calls `body(task, thread)` for each task below `tasks`, in any order, with `thread < threads`.
// The first exception stops the loop and is thrown again in the caller.
template <class Body>
void parallel_for(int64_t tasks, int threads, Body body) {
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
  const int64_t stride = 1 + tasks / (64 * int64_t(threads));
  auto work = [&](int thread) {
    try {
      for (int64_t first; !failed && (first = next.fetch_add(stride)) < tasks;)
        for (int64_t task = first; task < std::min(tasks, first + stride); ++task)
          body(task, thread);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  if (threads <= 1 || tasks <= 1) {
    work(0);  // Entering OpenMP at all would hang a forked DataLoader worker.
  } else {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num());
#else
    std::vector<std::thread> helpers;
    for (int thread = 1; thread < std::min<int64_t>(threads, tasks); ++thread)
      helpers.emplace_back(work, thread);
    work(0);
    for (auto& helper : helpers) helper.join();
#endif
  }
  if (error) std::rethrow_exception(error);
}

// Calls `body(begin, end)` for ranges of at most `grain` that cover 0 to `size`.
template <class Body>
void parallel_ranges(int64_t size, int64_t grain, int threads, Body body) {
  parallel_for((size + grain - 1) / grain, threads,
               [&](int64_t task, int) { body(task * grain, std::min(size, (task + 1) * grain)); });
}

// One value for each thread, a cache line apart.
template <class Value>
class PerThread {
 public:
  explicit PerThread(int threads) : slots_(threads) {}
  Value& operator[](int thread) { return slots_[thread].value; }

 private:
  struct alignas(128) Slot {
    Value value;
  };
  std::vector<Slot> slots_;
};

}  // namespace geodesic
