// Each statement must fail to compile, with a message that says why.

#include <occa.hpp>

int main() {
  occa::array<int> numbers;
  occa::function<int(int)> twice;
  OCCA_JIT({}, (for (;;);));
  OCCA_FUNCTION([](int x) { return 2 * x; });
  occa::forLoop();
}
