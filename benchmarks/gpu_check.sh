#!/usr/bin/env bash
# Builds, tests and times the CUDA kernels on the card present, with no network.
#
#   benchmarks/gpu_check.sh [STAGE...]     build test memcheck racecheck peers bench; all by default
#   benchmarks/gpu_check.sh fetch          once, with a network and the same Python: fills $PACKAGES
#
# The GPU machine needs torch, PyG, SciPy, h5py, nanobind, pytest, pytest-benchmark, hypothesis and
# the CUDA toolkit. Nothing is installed into its Python, and a stage first builds what is stale.
#   PACKAGES  the peers' source packages and our other dependencies; default build/packages
#   DATA      the folder of real data; without it the benchmark uses generated shapes
#   ARCH      a compute capability such as 9.0, to build where there is no card
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
packages=${PACKAGES:-build/packages}
site=$PWD/build/gpu_check
export PYTHONPATH=$site/own:$site/peers

choose_architecture() {
  local ask="import torch; print('%d.%d' % torch.cuda.get_device_capability())"
  TORCH_CUDA_ARCH_LIST=${ARCH:-$("$python" -c "$ask")}
  export TORCH_CUDA_ARCH_LIST
}

install() {
  "$python" -m pip install -q --no-index --no-deps --no-build-isolation --upgrade --target "$@"
}

# -P keeps the source folder, which has no kernels, from hiding the build.
run_pytest() { "$@" "$python" -P -m pytest -q "${arguments[@]}"; }

sources() { find setup.py csrc torch_geodesic -type f ! -name '*.pyc' -exec cksum {} + | sort; }

stage_fetch() {
  "$python" -m pip download -q --no-deps --no-build-isolation -d "$packages" \
    torch-cluster torch-scatter torch-fps trimesh mapbox-earcut tinyobjloader
}

stage_build() {
  choose_architecture
  TORCH_GEODESIC_CUDA=1 install "$site/own" . "$packages"/{trimesh,mapbox_earcut,tinyobjloader}-*
  sources >"$site/own/sources"
}

need_build() { sources | cmp -s - "$site/own/sources" || stage_build; }

stage_test() {
  need_build
  # `-k cuda` takes every test's CUDA variant: operators, layers, autocast and training steps.
  arguments=(tests -k cuda)
  run_pytest env
}

sanitize() {
  need_build
  arguments=(tests/cuda/test_same_as_cpu.py -k "awkward or both_sides")
  # Without the caching allocator every tensor is an allocation of its own, so overruns show.
  run_pytest env PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$1" \
    --error-exitcode 1 --kernel-name kns=geodesic
}

stage_memcheck() { sanitize memcheck; }
stage_racecheck() { sanitize racecheck; }

stage_peers() {
  choose_architecture
  export FORCE_ONLY_CUDA=1
  local name wheels=$site/wheels builds=()
  for name in cluster scatter; do
    "$python" -m pip wheel -q --no-index --no-deps --no-build-isolation -w "$wheels" \
      "$packages"/torch_"$name"-* &
    builds+=($!)
  done
  for name in "${builds[@]}"; do wait "$name"; done
  install "$site/peers" "$wheels"/*.whl "$packages"/torch_fps-*
}

stage_bench() {
  need_build
  [ -d "$site/peers/torch_cluster" ] || stage_peers
  arguments=(benchmarks/test_gpu.py benchmarks/test_training_step.py --device cuda
    --benchmark-quiet ${DATA:+--data "$DATA"})
  run_pytest env
}

[ $# -gt 0 ] || set -- build test memcheck racecheck peers bench
for stage in "$@"; do
  declare -F "stage_$stage" >/dev/null || { sed -n '4,5s/^# *//p' "$0" >&2; exit 2; }
done
for stage in "$@"; do
  SECONDS=0
  "stage_$stage"
  echo "== $stage passed in $SECONDS s"
done
