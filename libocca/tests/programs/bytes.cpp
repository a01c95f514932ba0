// The bytes dialect, which the test chooses with a macro.

#include "check.hpp"

int main() {
  occa::memory memory = upload(occa::host(), {0, 1, 2, 3, 4});
  CHECK(memory.size() == 20 && memory.length() == 5 && memory.length<short>() == 10);
  CHECK(contents(memory.slice(1, 2)) == ints{1, 2});

  ints host = {8, 9};
  memory.copyFrom(host.data(), 8, 12);
  occa::memcpy(memory, memory, 4, 0, 16);
  CHECK(contents(memory) == ints{9, 1, 2, 8, 9});
  CHECK_THROWS("the memory has 20 bytes.\nCopies count bytes here", memory.copyTo(host.data(), 8, 16));

  // A count of elements would copy too little, which gets a warning.
  memory.copyTo(host.data(), 3);

  occa::experimental::memoryPool pool = occa::createMemoryPool();
  CHECK(pool.reserve<double>(2).size() == 16);
}
