#!/usr/bin/env bash
# Runs the CUDA kernels and launchers on the host. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
make -s -j"$(nproc)" -f tests/emulator/Makefile

export TORCH_GEODESIC_EMULATOR="$PWD/build/emulator/_cuda.so"
# The sanitizer must come before torch's allocations, and it needs the C++ runtime's exceptions.
LD_PRELOAD="$("${CXX:-g++}" -print-file-name=libasan.so) $("${CXX:-g++}" -print-file-name=libstdc++.so)"
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0
export OMP_NUM_THREADS=1
[ $# -gt 0 ] || set -- tests/cuda tests/ops tests/surface/test_from_{points,edges}.py tests/test_euclidean.py
exec pytest --capture=sys -k emulated "$@"
