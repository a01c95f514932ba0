#!/usr/bin/env bash
# Installs libocca in both dialects, builds the examples in each way that applications do, and runs them under
# AddressSanitizer. It needs g++, clang, gfortran, Open MPI, CMake and pkg-config.
set -euo pipefail
libocca=$(cd "$(dirname "$0")" && pwd)
cargo_target=$(realpath -m "${CARGO_TARGET_DIR:-$libocca/../target}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Both make and CMake read their flags from these.
flags="-O0 -Wall -Wextra -Werror -fsanitize=address"
export CFLAGS=$flags CXXFLAGS=$flags FFLAGS=$flags LDFLAGS=-fsanitize=address
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL OCCA_CACHE_DIR=$scratch/cache

# The kernels' compiler reads CXXFLAGS too, and gets the sanitizer alone.
export OCCA_CXXFLAGS="-O1 -fsanitize=address"

# Runs the examples that are in a folder. Each checks its own answer, and says what its copies count.
run_examples() (
  local folder=$1 dialect=$2 language mode
  cd "$libocca/examples"
  for language in cpp c fortran; do
    for mode in Serial OpenMP; do
      "$folder/axpy_$language" "{mode: '$mode'}" | grep -x "correct on $mode, counting $dialect"
    done
  done
  # Open MPI leaks.
  ASAN_OPTIONS=detect_leaks=0 timeout 300 mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -n 3 \
    "$folder/diffusion_mpi" </dev/null
)

with_cmake() {
  local folder=$scratch/$1 dialect=$2
  shift 2
  cmake -S "$libocca/examples" -B "$folder" "$@" >/dev/null
  cmake --build "$folder" >/dev/null
  run_examples "$folder" "$dialect"
}

# shellcheck disable=SC2086 # The flags are lists of words.
with_plain_flags() (
  local dialect=$1 examples=$libocca/examples occa module
  export PKG_CONFIG_PATH=$scratch/$dialect/lib/pkgconfig
  occa=$(pkg-config --cflags --libs occa)
  module=$(pkg-config --variable=fortran_source occa)
  mkdir "$scratch/plain-$dialect"
  cd "$scratch/plain-$dialect"

  g++ -std=c++11 -Wpedantic $flags "$examples/axpy.cpp" $occa -o axpy_cpp
  gcc -std=c99 -Wpedantic $flags "$examples/axpy.c" $occa -o axpy_c
  mpicxx -DOMPI_SKIP_MPICXX $flags "$examples/diffusion_mpi.cpp" $occa -o diffusion_mpi
  # A prefix that was built with Fortran has the module in its library already.
  if [[ ! -e $scratch/$dialect/include/occa.mod ]]; then
    gfortran -std=f2008 $flags -c "$module"
    occa="occa.o $occa"
  fi
  gfortran -std=f2008 $flags -I. "$examples/axpy.f90" $occa -o axpy_fortran
  gfortran -std=f2008 $flags -I. "$libocca/tests/programs/bindings.f90" $occa -o bindings
  ./bindings
  run_examples "$PWD" "$dialect"
)

echo "== make install, counting elements"
make --silent -C "$libocca" -j "$(nproc)" install PREFIX="$scratch/elements" BUILD_DIR="$scratch/make" \
  CARGO_PROFILE=dev CARGO_TARGET_DIR="$cargo_target"

echo "== add_subdirectory and cmake --install, counting bytes"
with_cmake vendored bytes -DVENDORED=ON -DOCCA_DIALECT=bytes -DOCCA_CARGO_PROFILE=dev \
  -DOCCA_CARGO_TARGET_DIR="$cargo_target"
cmake --install "$scratch/vendored" --prefix "$scratch/bytes" >/dev/null

echo "== make's Fortran library"
make --silent -C "$libocca" install PREFIX="$scratch/fortran" BUILD_DIR="$scratch/make" OCCA_FORTRAN_ENABLED=1 \
  CARGO_PROFILE=dev CARGO_TARGET_DIR="$cargo_target"
with_cmake found-fortran elements -DCMAKE_PREFIX_PATH="$scratch/fortran"

for dialect in elements bytes; do
  echo "== find_package and pkg-config, counting $dialect"
  with_cmake "found-$dialect" "$dialect" -DCMAKE_PREFIX_PATH="$scratch/$dialect"
  with_plain_flags "$dialect"
done

echo "== the headers, under each compiler and standard"
for compiler in g++ clang++; do
  for standard in 11 17 20; do
    printf '#include <occa.hpp>\n#include <occa.h>\n' |
      $compiler -std=c++$standard -Wall -Wextra -Wpedantic -Werror -I"$scratch/elements/include" -fsyntax-only -x c++ -
  done
done
