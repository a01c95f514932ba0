// What native CUDA and HIP sources expect of the standard headers.
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <math.h>
#include <stdint.h>

struct Pair {
  std::uint8_t tag;
  std::int64_t value;
};

static_assert(INT32_MAX == INT_MAX && INT64_MIN == LLONG_MIN && UINT16_MAX == USHRT_MAX && CHAR_BIT == 8, "");
static_assert(UINT64_C(1) << 63 > INT64_MAX && SIZE_MAX == ~std::size_t(0) && offsetof(Pair, value) == 8, "");
static_assert(M_PI > 3.14159265358979 && M_PI < 3.1415926535898 && M_PI_2 * 2 == M_PI, "");
static_assert(1 + FLT_EPSILON > 1 && 1 + FLT_EPSILON / 2 == 1 && 1 + DBL_EPSILON / 2 == 1, "");
static_assert(std::numeric_limits<int>::min() == INT_MIN && std::numeric_limits<uint64_t>::max() == UINT64_MAX, "");
static_assert(std::numeric_limits<bool>::max() && std::numeric_limits<uint8_t>::max() == 255, "");
static_assert(std::numeric_limits<double>::lowest() == -DBL_MAX, "");
static_assert(sizeof(std::sqrt(2.0f)) == sizeof(float) && sizeof(std::abs(2.0)) == sizeof(double), "");
static_assert(std::clamp(5, 1, 3) == 3 && std::min(1, 2) == 1, "");

extern "C" __global__ void standard(double *x) {
  using namespace std;
  assert(x != NULL);
  x[0] = std::sqrt(x[0]) * M_PI + std::pow(x[1], 2) + sqrt(4) + max(x[1], 0.0) + std::pow(2, 3);
  x[1] = std::isnan(NAN) + std::isinf(HUGE_VAL) + std::isnan(std::numeric_limits<double>::quiet_NaN());
  std::swap(x[0], x[1]);
  std::memcpy(x + 2, x, sizeof *x);
}
