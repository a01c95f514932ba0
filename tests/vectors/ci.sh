#!/usr/bin/env bash
# Tests the vectoriser for each instruction set with both compilers, and on AArch64 under qemu.
# It needs clang, g++-aarch64-linux-gnu and qemu-user.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo build --quiet --bin okl
okl=${CARGO_TARGET_DIR:-target}/debug/okl
test_program() {
  cargo test --quiet --no-run --message-format json --test "$1" | grep -o "[^\"]*/deps/$1-[0-9a-f]*\"" | tr -d '"' | tail -1
}
property=$(test_program property)
vectors=$(test_program vectors)

# instruction_set COMPILER ARCHITECTURE BYTES FEATURE FIRST_SEED
instruction_set() {
  local compiler=$1 architecture=$2 bytes=$3 feature=$4 seed=$5
  # A build whose vector code is refused falls back on scalar code, so the compiler's failures are recorded.
  export OCCA_CXX=$scratch/$compiler-$architecture OCCA_CXXFLAGS=-march=$architecture
  printf '#!/bin/sh\n%s "$@" || { touch %s; exit 1; }\n' "$compiler" "$scratch/refused" >"$OCCA_CXX"
  chmod +x "$OCCA_CXX"
  if grep -qw "$feature" /proc/cpuinfo; then
    OKL_TEST_VECTOR_BYTES=$bytes "$vectors" --quiet
    OKL_SEEDS=$seed..$((seed + 6)) OKL_TEST_DISABLED_PASS=vector-costs "$property" --quiet --exact serial
    OKL_SEEDS=$seed..$((seed + 3)) OKL_TEST_DISABLED_PASS=vectorize "$property" --quiet --exact serial
  else
    echo "skipped: this processor lacks $feature, so the code of $compiler for $architecture is only compiled"
    "$okl" translate --disable-pass vector-costs tests/vectors/kernels.okl >"$OCCA_CXX.cpp"
    "$OCCA_CXX" -std=c++17 -O2 "$OCCA_CXXFLAGS" -w -c "$OCCA_CXX.cpp" -o "$OCCA_CXX.o"
  fi
}

all_instruction_sets() (
  instruction_set "$1" x86-64-v2 16 sse4_2 "$2"
  instruction_set "$1" x86-64-v3 32 avx2 $(($2 + 10))
  instruction_set "$1" x86-64-v4 64 avx512dq $(($2 + 20))
)

cases_compile_for_aarch64() {
  local file defines
  for file in $(grep -L '^// error' tests/cases/*.okl); do
    read -ra defines <<<"$(sed -n 's|^// defines: ||p' "$file")"
    OCCA_CXXFLAGS=-DOKL_VECTOR_BYTES=16 "$okl" translate -m OpenMP "${defines[@]/#/-D}" "$file" >"$scratch/case.cpp" 2>/dev/null
    aarch64-linux-gnu-g++ -std=c++17 -fopenmp -fsigned-char -w -S "$scratch/case.cpp" -o /dev/null
  done
}

# sample COMPILER BYTES: builds a program that runs the kernels of kernels.okl, and prints a hash of each one's results.
sample() {
  OCCA_CXXFLAGS=-DOKL_VECTOR_BYTES=$2 "$okl" translate --disable-pass vector-costs -D SIZE=301 tests/vectors/kernels.okl \
    >"$scratch/kernels.cpp"
  awk '/^extern "C" void/ { sub(/\(.*/, "", $4); name = $4; arguments = "" }
       /okl_arguments\[/ { sub(/ =.*/, ""); arguments = arguments "&" $NF ", " }
       /^}/ && name { print "RUN(" name ", " arguments ")"; name = "" }' "$scratch/kernels.cpp" >"$scratch/runs.h"
  "$1" -std=c++17 -O2 -static -fsigned-char -fno-strict-aliasing -ffp-contract=off -w -I "$scratch" \
    tests/vectors/sample.cpp -o "$scratch/sample"
}

sample_agrees_under_qemu() {
  sample g++ 0
  "$scratch/sample" >"$scratch/expected"
  sample aarch64-linux-gnu-g++ 16
  qemu-aarch64 "$scratch/sample" | diff "$scratch/expected" -
  echo "$(wc -l <"$scratch/expected") loops give the same bits on AArch64"
}

all_instruction_sets g++ 1000 &
with_gcc=$!
(all_instruction_sets clang++ 2000)
cases_compile_for_aarch64 &
for_aarch64=$!
wait $with_gcc
sample_agrees_under_qemu
wait $for_aarch64
[[ ! -e $scratch/refused ]] || { echo "a compiler refused some vector code"; exit 1; }
