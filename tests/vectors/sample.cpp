// Runs translated kernels with no runtime, so that they can be tried under an emulator. ci.sh writes the two includes.
#include "kernels.cpp"

#include <cstdio>

constexpr int size = 301;
static double reals[size], real_results[4 * size];
static int indices[size], integer_results[4 * size];

static unsigned long hash(const void *data, unsigned long bytes) {
  unsigned long sum = 0;
  for (unsigned long at = 0; at < bytes; ++at) sum = 1000003 * sum + static_cast<const unsigned char *>(data)[at];
  return sum;
}

int main() {
  unsigned state = 1;
  for (int i = 0; i < size; ++i) {
    state = 1664525 * state + 1013904223;
    reals[i] = state / 4294967296.0;
    indices[i] = (state >> 8) % size;
  }
  double *x = reals, *y = real_results;
  int *ids = indices, *k = integer_results;
#define RUN(entry, ...) { \
    for (int at = 0; at < 4 * size; ++at) y[at] = k[at] = 3; \
    void *arguments[] = {__VA_ARGS__}; \
    okl::entry(arguments); \
    std::printf("%s %lx %lx\n", #entry, hash(y, sizeof real_results), hash(k, sizeof integer_results)); \
  }
#include "runs.h"
}
