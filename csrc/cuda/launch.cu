#include <stdexcept>
#include <string>

#include "launch.cuh"

namespace geodesic {
namespace {

std::string version_name(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

[[noreturn]] void fail_with_remedy(const std::string& cause, const std::string& remedy) {
  throw std::runtime_error(cause + "; " + remedy +
                           " and rebuild with `pip install --force-reinstall --no-deps "
                           "--no-cache-dir .` in torch_geodesic's source folder");
}

[[noreturn]] void driver_is_too_old() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  fail_with_remedy("torch_geodesic was built with CUDA " + version_name(CUDART_VERSION) +
                       " but the driver supports only CUDA " + version_name(driver),
                   "update the driver, or put the nvcc of that version first on PATH");
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // So that the next call does not report it again.
  if (status == cudaErrorInsufficientDriver || status == cudaErrorUnsupportedPtxVersion)
    driver_is_too_old();
  if (status == cudaErrorNoKernelImageForDevice)
    fail_with_remedy("torch_geodesic was built without kernels for this GPU",
                     "add its compute capability to TORCH_CUDA_ARCH_LIST");
  throw std::runtime_error(std::string("CUDA error in torch_geodesic: ") +
                           cudaGetErrorString(status));
}

void check_driver() {
  // Within a major version, an older driver runs a newer toolkit's machine code.
  int driver = 0;
  check(cudaDriverGetVersion(&driver));
  if (driver / 1000 < CUDART_VERSION / 1000) driver_is_too_old();
}

}  // namespace geodesic
