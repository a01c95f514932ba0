// Its iterations race, which only the checker notices on the CPU.

#include <occa.hpp>

int main() {
  const char *const source = "@kernel void f(int *x) { for (int i = 0; i < 8; ++i; @tile(8, @outer, @inner)) *x = i; }";
  occa::buildKernelFromString(source, "f")(occa::malloc<int>(1));
}
