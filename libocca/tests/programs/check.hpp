// Assertions for the test programs, and the kernels that they share.

#pragma once

#include <occa.hpp>

inline void checkThat(bool holds, const std::string &what, const char *file, int line) {
  if (!holds) {
    std::cerr << file << ":" << line << ": " << what << "\n";
    std::exit(1);
  }
}

#define CHECK(...) checkThat((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// The statement must throw an occa::exception whose text holds `expected`.
#define CHECK_THROWS(expected, ...)                                                                          \
  do {                                                                                                       \
    std::string thrown = "nothing was thrown";                                                               \
    try {                                                                                                    \
      __VA_ARGS__;                                                                                           \
    } catch (const occa::exception &failure) {                                                               \
      thrown = failure.what();                                                                               \
    }                                                                                                        \
    checkThat(thrown.find(expected) != std::string::npos, "expected `" expected "` in: " + thrown, __FILE__, \
              __LINE__);                                                                                     \
  } while (false)

typedef std::vector<int> ints;

template <class T = int>
std::vector<T> contents(const occa::memory &memory) {
  std::vector<T> host(memory.length<T>());
  memory.copyTo(host.data());
  return host;
}

inline occa::memory upload(occa::device device, const ints &host) {
  return device.malloc<int>(host.size(), host.data());
}

// They share a file because a SYCL compile takes seconds.
inline occa::kernel testKernel(const occa::device &device, const char *name, const occa::json &props = occa::json()) {
  const char *const source = R"(
    #define EACH(i, n) for (int i = 0; i < n; ++i; @tile(64, @outer, @inner))
    typedef struct { double scale; int shift; int unused; } Affine;

    @kernel void add(int n, int amount, int *x) { EACH(i, n) x[i] += amount; }
    @kernel void isNull(const int *x, int *out) { EACH(i, 1) out[i] = x == 0; }
    @kernel void affine(int n, Affine by, int *x) { EACH(i, n) x[i] = by.scale * x[i] + by.shift; }
    @kernel void swapPairs(int n, int2 *x) { EACH(i, n) x[i] = make_int2(x[i].y, x[i].x); }
    @kernel void scalars(bool b, unsigned u, int i, long l, float f, double d, double *out) {
      EACH(once, 1) { out[0] = b; out[1] = u; out[2] = i; out[3] = l; out[4] = f; out[5] = d; }
    })";
  return device.buildKernelFromString(source, name, props);
}
