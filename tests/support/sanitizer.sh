# Sourced by the scripts that run pytest on extensions built with AddressSanitizer. It must come
# before torch's allocations, and it needs the C++ runtime's exceptions.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0
