// Loops over threads: OpenMP's where the compiler has it, else `std::thread`s. Any task may run on
// any thread, so a kernel keeps its scratch in `PerThread` and its results do not depend on which.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "buffer.h"
#include "interrupt.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace geodesic {

// Calls `body(task, thread)` for each task below `tasks`, in any order, with `thread < threads`.
// The first exception, which may be Ctrl-C's, stops the loop and is thrown again in the caller.
template <class Body>
void parallel_for(int64_t tasks, int threads, Body body) {
  const bool alone = threads <= 1 || tasks <= 1;
  std::atomic<int64_t> next{0};
  std::atomic<int> busy{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
  const int64_t stride = 1 + tasks / (64 * int64_t(threads));
  auto work = [&](int thread) {
    const std::atomic<bool>* const outer = interrupt_state.cancelled;
    if (!alone) interrupt_state.cancelled = &failed;
    if (thread > 0) ++busy;
    try {
      for (int64_t first; (first = next.fetch_add(stride)) < tasks;)
        for (int64_t task = first; task < std::min(tasks, first + stride); ++task) {
          check_interrupt();
          body(task, thread);
        }
      // Only the calling thread sees signals, so it keeps looking while the others finish.
      // It spins at first, as OpenMP's barrier would.
      for (const int64_t start = milliseconds(); thread == 0 && busy > 0; check_interrupt())
        if (milliseconds() > start + 4) std::this_thread::sleep_for(std::chrono::microseconds(50));
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    if (thread > 0) --busy;
    interrupt_state.cancelled = outer;
  };
  if (alone) {
    work(0);
  } else {
#ifdef _OPENMP
    // `_native/fork.py` makes this safe in a forked child.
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
