# Builds csrc/cuda for the host. CHECK=memory uses AddressSanitizer and UBSan; CHECK=races, races.cpp.
HERE := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
OUT := build/emulator/$(CHECK)
PYTHON ?= python
NANOBIND := $(shell $(PYTHON) -c "import nanobind; print(nanobind.include_dir())")/..
HEADERS := $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_path('include'))")
ifeq ($(CHECK),memory)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
LINK := $(SANITIZE)
POISON := -D__SANITIZE_ADDRESS__
else
SANITIZE := -fsanitize=thread --param=tsan-instrument-func-entry-exit=0
DETECTOR := races.cpp
endif
FLAGS := -std=c++17 -O1 -g1 -fPIC -fvisibility=hidden -ffp-contract=off -fno-strict-aliasing -MMD \
	-I$(HERE) -I$(HEADERS) -I$(NANOBIND)/include -I$(NANOBIND)/ext/robin_map/include
KERNELS := $(notdir $(wildcard $(HERE)../../csrc/cuda/*.cu))
VPATH := $(HERE) $(HERE)../../csrc/cuda $(NANOBIND)/src

$(OUT)/_cuda.so: $(patsubst %,$(OUT)/%.o,$(KERNELS) bindings.cpp runtime.cpp nb_combined.cpp $(DETECTOR))
	$(CXX) -shared $(LINK) $^ -o $@

$(OUT)/%.cu.o: %.cu | $(OUT)
	$(CXX) $(FLAGS) $(SANITIZE) -x c++ -c $< -o $@

# The scheduler switches stacks, and is where the time goes, so it only marks shared memory.
$(OUT)/runtime.cpp.o $(OUT)/races.cpp.o: FLAGS += -O2 $(POISON)
$(OUT)/%.cpp.o: %.cpp | $(OUT)
	$(CXX) $(FLAGS) -c $< -o $@

$(OUT):
	mkdir -p $@

-include $(OUT)/*.d
