// Lets Ctrl-C, or any Python signal handler that raises, end a kernel that runs without the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace geodesic {

// Ends a task after another thread of its loop has failed.
struct Cancelled {};

struct InterruptState {
  const std::atomic<bool>* cancelled = nullptr;  // Of the parallel loop that this thread is in.
  int64_t due = 0;                               // When to look for signals next.
};
inline thread_local InterruptState interrupt_state;

inline int64_t milliseconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return int64_t(now.tv_sec) * 1000 + now.tv_nsec / 1000000;
}

// Python runs signal handlers only there, so other threads need not wait for the GIL.
inline bool is_main_thread() {
#ifdef __linux__
  return syscall(SYS_gettid) == getpid();
#else
  return pthread_main_np();
#endif
}

// Throws if the work should stop. `parallel_for` calls this before each task, and a long task or
// a long serial loop calls it too. It takes a few nanoseconds.
__attribute__((noinline)) inline void check_interrupt() {
  InterruptState& state = interrupt_state;
  if (state.cancelled && state.cancelled->load(std::memory_order_relaxed)) throw Cancelled{};
  const int64_t now = milliseconds();
  if (now < state.due) return;
  state.due = now + 50;
  if (!is_main_thread()) return;
  nanobind::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals()) throw nanobind::python_error();
}

// For loops whose steps are too short to check at each.
class InterruptCounter {
 public:
  void add(int64_t steps = 1) {
    if ((steps_ += steps) < 1 << 12) return;
    steps_ = 0;
    check_interrupt();
  }

 private:
  int64_t steps_ = 0;
};

}  // namespace geodesic
