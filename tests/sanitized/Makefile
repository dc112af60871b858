# Builds the mesh extension and one CPU extension, named by SET, under AddressSanitizer and UBSan.
# They are built without OpenMP, so that the threads which stand in for it are tested too.
OUT := build/sanitized/$(SET)
PYTHON ?= python
NANOBIND := $(shell $(PYTHON) -c "import nanobind; print(nanobind.include_dir())")/..
HEADERS := $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_path('include'))")
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -std=c++17 -O1 -g1 -fPIC -fvisibility=hidden -ffp-contract=off -fno-strict-aliasing -MMD \
	-Wno-psabi -D_GLIBCXX_ASSERTIONS -I$(HEADERS) -I$(NANOBIND)/include -I$(NANOBIND)/ext/robin_map/include
avx2 := -mavx2 -mfma -mpopcnt
avx512 := -mavx512f -mavx512dq -mavx512bw -mavx512vl -mpopcnt
objects = $(patsubst csrc/%,$(OUT)/%.o,$(wildcard csrc/$(1)/*.cpp)) $(OUT)/nanobind.o

all: $(OUT)/_cpu_$(SET).so $(OUT)/_mesh.so
$(OUT)/_cpu_$(SET).so: $(call objects,cpu) $(call objects,mlp)
$(OUT)/_mesh.so: $(call objects,mesh)
$(OUT)/_cpu_$(SET).so $(OUT)/_mesh.so:
	$(CXX) -shared -pthread $(SANITIZE) $^ -o $@

$(OUT)/cpu/% $(OUT)/mlp/%: FLAGS += $($(SET)) -DGEODESIC_MODULE=_cpu_$(SET)
$(OUT)/%.cpp.o: csrc/%.cpp
	mkdir -p $(@D) && $(CXX) $(FLAGS) $(SANITIZE) -c $< -o $@

$(OUT)/nanobind.o: $(NANOBIND)/src/nb_combined.cpp
	mkdir -p $(@D) && $(CXX) $(FLAGS) -c $< -o $@

-include $(OUT)/*/*.d
