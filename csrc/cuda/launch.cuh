// Every kernel is launched through here: on the right device and stream, and checked.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "../common/lengths.h"
#include "kernels.h"

namespace geodesic {

// All of a block's shared state lives here, so that its size is known at the launch.
extern __shared__ __align__(16) char shared_memory[];

void check(cudaError_t status);

class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_, previous_ = 0;
};

struct Shape {
  int64_t blocks;  // Capped at the launch: every kernel strides over its work.
  int threads;
  size_t shared_bytes;
};

template <class... Args>
void launch(const Queue& queue, void (*kernel)(Args...), Shape shape, Args... args) {
  if (shape.blocks == 0) return;
  const DeviceGuard guard(queue.device);
  // Always the same value, since other host threads may be launching this kernel too.
  if (shape.shared_bytes > 48 << 10)
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
  void* pointers[] = {&args...};
  // Older toolkits take a `const T*`, from which they cannot deduce a function's type.
  check(cudaLaunchKernel<void(Args...)>(
      kernel, dim3(unsigned(std::min<int64_t>(shape.blocks, 1 << 16))), dim3(shape.threads),
      pointers, shape.shared_bytes, static_cast<cudaStream_t>(queue.stream)));
}

inline void fill_bytes(const Queue& queue, void* memory, int byte, size_t bytes) {
  if (bytes == 0) return;
  const DeviceGuard guard(queue.device);
  check(cudaMemsetAsync(memory, byte, bytes, static_cast<cudaStream_t>(queue.stream)));
}

__device__ inline bool is_stopped(const Status* status) { return status && status->stop; }

template <class Body>
__global__ void for_each_kernel(const Status* status, int64_t count, Body body) {
  if (is_stopped(status)) return;
#pragma unroll 1
  for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count;
       i += int64_t(gridDim.x) * blockDim.x)
    body(i);
}

// Runs `body(i)` in a thread for each i below `count`.
template <class Body>
void for_each(const Queue& queue, int64_t count, Body body) {
  launch(queue, for_each_kernel<Body>, {(count + 127) / 128, 128, 0},
         static_cast<const Status*>(queue.status), count, body);
}

template <class Item>
Item* scratch_for(const Queue& queue, int64_t count) {
  return reinterpret_cast<Item*>(queue.scratch(count * sizeof(Item)));
}

// Returns the sum before.
__device__ inline int64_t add_to(int64_t* sum, int64_t term) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(sum),
                   static_cast<unsigned long long>(term));
}

// Compares as unsigned.
__device__ inline void raise_to(int64_t* at, uint64_t value) {
  atomicMax(reinterpret_cast<unsigned long long*>(at), static_cast<unsigned long long>(value));
}

template <class T>
using AtomicBits = std::conditional_t<sizeof(T) == 4, int, long long>;

// For a length that other threads may be lowering.
template <class T>
__device__ inline T read_length(T* at) {
  using Bits = AtomicBits<T>;
  return bit_cast<T>(atomicMin(reinterpret_cast<Bits*>(at), bit_cast<Bits>(T(INFINITY))));
}

// Returns whether the length fell.
template <class T>
__device__ inline bool lower_to(T* at, T length) {
  using Bits = AtomicBits<T>;
  return atomicMin(reinterpret_cast<Bits*>(at), bit_cast<Bits>(length)) > bit_cast<Bits>(length);
}

}  // namespace geodesic
