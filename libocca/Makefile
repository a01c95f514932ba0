# Builds libocca with cargo and a C++ compiler.
#
#   make                      makes this folder a prefix, as a vendored OCCA is
#   make install PREFIX=DIR   makes DIR a prefix
#
# OCCA_DIALECT is `elements` for applications written for OCCA 2, and `bytes` for those written for OCCA 1.
# OCCA_FORTRAN_ENABLED=1 also compiles the Fortran module with FC, into lib/libocca_fortran.so.

OCCA_DIALECT ?= elements
OCCA_MAX_ARGS ?= 128
CARGO ?= cargo
CARGO_PROFILE ?= release
CARGO_TARGET_DIR ?= $(abspath ../target)
CXXFLAGS ?= -O2
BUILD_DIR ?= build
FFLAGS ?= -O2
ifeq ($(origin FC),default)
  FC := gfortran
endif

ifeq ($(OCCA_DIALECT),elements)
  OKL_COPIES_COUNT_BYTES := 0
  OCCA_VERSION := 2.0.0
else ifeq ($(OCCA_DIALECT),bytes)
  OKL_COPIES_COUNT_BYTES := 1
  OCCA_VERSION := 1.6.0
else
  $(error OCCA_DIALECT must be `elements` or `bytes`, not `$(OCCA_DIALECT)`)
endif

# These tell applications which toolkits there are. The library itself needs none of them.
succeeds = $(shell $(1) >/dev/null 2>&1 && echo 1 || echo 0)
has_header = $(call succeeds,$(CXX) -E -x c++ -include $(1) /dev/null)
OCCA_OPENMP_ENABLED ?= $(call has_header,omp.h)
OCCA_CUDA_ENABLED ?= $(call succeeds,{ command -v nvcc || test -x "$${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"; })
OCCA_HIP_ENABLED ?= $(call succeeds,{ command -v hipcc || test -x "$${ROCM_PATH:-/opt/rocm}/bin/hipcc"; })
OCCA_OPENCL_ENABLED ?= $(call has_header,CL/cl.h)
OCCA_DPCPP_ENABLED ?= $(call succeeds,command -v icpx)

settings := OCCA_DIALECT OCCA_VERSION OKL_COPIES_COUNT_BYTES OCCA_MAX_ARGS \
  OCCA_OPENMP_ENABLED OCCA_CUDA_ENABLED OCCA_HIP_ENABLED OCCA_OPENCL_ENABLED OCCA_DPCPP_ENABLED
substitutions := $(foreach name,$(settings),-e 's/@$(name)@/$($(name))/g')

rust_dir := $(CARGO_TARGET_DIR)/$(if $(filter dev,$(CARGO_PROFILE)),debug,$(CARGO_PROFILE))
objects := $(patsubst %.cpp,$(BUILD_DIR)/%.o,$(wildcard cpp/*.cpp cpp/*/*.cpp))

# Everything that is made for a prefix is laid out as one here.
stage := $(BUILD_DIR)/prefix
config_header := $(stage)/include/occa/defines/compiledDefines.hpp
cmake_files := $(addprefix $(stage)/lib/cmake/OCCA/,OCCAConfig.cmake OCCAConfigVersion.cmake)
configured := $(config_header) $(cmake_files) $(stage)/lib/pkgconfig/occa.pc $(stage)/bin/occa
staged := $(configured) $(stage)/lib/libocca.so $(stage)/bin/okl $(stage)/share/occa/occa.f90
ifeq ($(OCCA_FORTRAN_ENABLED),1)
  staged += $(stage)/lib/libocca_fortran.so
endif

.PHONY: all install clean always
.DELETE_ON_ERROR:

all: $(staged)
	cp -Rp --remove-destination $(stage)/. .

# The staged header is copied last, over one that `make` may have left in include/ for another dialect.
install: $(staged)
	$(if $(PREFIX),,$(error name the folder to install in, as in `make install PREFIX=$$HOME/okl`))
	mkdir -p "$(DESTDIR)$(PREFIX)"
	cp -R --remove-destination include $(stage)/. "$(DESTDIR)$(PREFIX)"

clean:
	rm -rf $(BUILD_DIR) bin lib share include/occa/defines/compiledDefines.hpp

# It is rewritten only when a setting changes, so that nothing else is rebuilt without need.
$(BUILD_DIR)/settings: always
	@mkdir -p $(@D)
	@echo "$(substitutions)" | cmp -s - $@ || echo "$(substitutions)" >$@

$(configured): $(BUILD_DIR)/settings $(wildcard package/*.in)
	@mkdir -p $(@D)
	sed $(substitutions) package/$(@F).in >$@
	@chmod --reference=package/$(@F).in $@

$(BUILD_DIR)/%.o: %.cpp $(config_header)
	@mkdir -p $(@D)
	$(CXX) -std=c++11 -fPIC -MMD -MP -I$(stage)/include -Iinclude $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

# Only cargo knows whether the Rust code has changed. It links with the system's C compiler, so the application's
# compiler and flags must not reach the C code of its crates.
$(rust_dir)/libokl_c.a: always
	env -u CC -u CFLAGS \
	  $(CARGO) build --locked --profile $(CARGO_PROFILE) --target-dir "$(CARGO_TARGET_DIR)" -p libocca -p okl

$(rust_dir)/okl: $(rust_dir)/libokl_c.a ;

$(stage)/bin/okl: $(rust_dir)/okl
	@mkdir -p $(@D)
	cp $< $@

# The Rust library's symbols stay private, so that they cannot clash with another Rust library in the application.
$(stage)/lib/libocca.so: $(objects) $(rust_dir)/libokl_c.a
	@mkdir -p $(@D)
	$(CXX) -shared -Wl,-soname,libocca.so -Wl,--exclude-libs,libokl_c.a -Wl,--gc-sections $(LDFLAGS) $^ \
	  -ldl -lpthread -lrt -lutil -lm -o $@

$(stage)/share/occa/occa.f90: fortran/occa.f90
	@mkdir -p $(@D)
	cp $< $@

# Compilers differ in the flag that places module files, but all put them in the current folder without it.
$(stage)/lib/libocca_fortran.so: fortran/occa.f90 $(stage)/lib/libocca.so
	@mkdir -p $(@D)/fortran/modules
	cd $(@D)/fortran/modules && $(FC) -shared -fPIC $(FFLAGS) $(LDFLAGS) "$(abspath $<)" -L../.. -locca \
	  -Wl,-soname,$(@F) -Wl,-rpath,'$$ORIGIN' -o ../../$(@F)

-include $(objects:.o=.d)
