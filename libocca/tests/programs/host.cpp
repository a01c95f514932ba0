// Builds, properties, and what only the CPU allows. The argument is an empty folder.

#include <fstream>

#include "check.hpp"

namespace {

std::string storing(const std::string &name, const std::string &value) {
  return "@kernel void " + name + "(int *out) {\n" +
         "  for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) out[i] = " + value + ";\n}\n";
}

int stored(const occa::kernel &kernel) {
  const occa::memory out = kernel.getDevice().malloc<int>(1);
  kernel(out);
  return contents(out)[0];
}

void laterPropertiesWin() {
  occa::settings()["kernel/defines/A"] = 1;
  occa::settings()["kernel/defines/B"] = 1;
  const occa::device device("mode: 'serial', kernel: {defines: {B: 2, C: 2}, includes: ['missing.h']}");
  occa::settings().remove("kernel");

  occa::json props = occa::json::parse("{defines: {C: 3, D: 3, skipped: [1]}, includes: [7]}");
  props["modes/Serial/defines/D"] = 4;
  props["modes/CUDA/defines/D"] = 5;
  props["defines/HALF"] = 0.5f;
  const std::string source = storing("f", "A * 1000 + B * 100 + C * 10 + D + 10000 * sizeof(HALF)");
  CHECK(stored(device.buildKernelFromString(source, "f", props)) == 41234);
  CHECK(device.mode() == "Serial" && device.arch() == "CPU");
}

void anAbsentModeIsSerial() {
  CHECK(occa::device("{mode: 'Metal'}").mode() == "Serial");
  CHECK(occa::getDeviceCount("{mode: 'Metal'}") == 0 && occa::getDeviceCount("{mode: 'OpenMP'}") == 1);
  CHECK(!occa::modeIsEnabled("Metal") && occa::modeIsEnabled("serial"));
}

void aFileIsCompiledOnce(const std::string &folder) {
  occa::env::OCCA_CACHE_DIR = folder + "/first/";
  std::ofstream(folder + "/two.okl") << storing("one", "1") << storing("two", "2");
  occa::io::addLibraryPath("ours", folder);
  const occa::kernel one = occa::buildKernel("occa://ours/two.okl", "one");
  const occa::kernel two = occa::buildKernel("occa://ours/two.okl", "two");
  CHECK(stored(one) == 1 && stored(two) == 2 && one.name() == "one");
  CHECK(one.hash() == two.hash() && one.binaryFilename() == two.binaryFilename());
  CHECK(one.binaryFilename().find(folder + "/first/") == 0);
  CHECK(stored(occa::buildKernelFromBinary(one.binaryFilename(), "two")) == 2);
  CHECK_THROWS("the file has: one, two", occa::buildKernel("occa://ours/two.okl", "three"));
}

void aFailedBuildLeavesTheDeviceUsable() {
  const std::string source = storing("bad", "undeclared") + storing("good", "6");
  CHECK_THROWS("string_source.okl:2:66", occa::buildKernelFromString(source, "bad"));
  CHECK(!occa::buildKernelFromString(source, "bad", {{"silent", true}}).isInitialized());
  CHECK(stored(occa::buildKernelFromString(source, "good")) == 6);

  const char *const unlinked = "int absent(); extern \"C\" void f(int *out) { *out = absent(); }";
  CHECK_THROWS("absent", occa::buildKernelFromString(unlinked, "f", {{"okl/enabled", false}}));
}

void nativeKernelsTakeRawPointers() {
  const char *const source = "extern \"C\" void f(const long &n, int *raw, int *memory) { *raw = *memory = n; }";
  const occa::memory memory = occa::malloc<int>(1);
  int raw = 0;
  occa::buildKernelFromString(source, "f", {{"okl/enabled", false}})(9L, &raw, memory);
  CHECK(raw == 9 && contents(memory)[0] == 9);
}

void memoryMayOverlapOrBeMisalignedOrBeAnotherDevices() {
  occa::device device("{mode: 'OpenMP'}");
  ints host = {0, 1, 2, 3, 4};
  occa::memory memory = occa::cpu::wrapMemory(host.data(), 20).cast(occa::dtype::int_);
  memory.copyFrom(memory, 4, 1, 0);
  CHECK(host == ints{0, 0, 1, 2, 3});
  testKernel(device, "swapPairs")(2, memory + 1);
  CHECK(host == ints{0, 1, 0, 3, 2});
  CHECK(occa::linalg::dot<int, int, int>(memory, memory) == 14 && occa::linalg::max<int, int>(memory) == 3);

  const occa::memory odd = device.malloc(9) + 1;
  testKernel(device, "add")(2, 7, odd);
  CHECK(contents(odd) == ints{7, 7});

  const occa::memory adopted = device.malloc<int>(5, host.data(), {{"use_host_pointer", true}});
  CHECK(adopted.ptr<int>() == host.data() && adopted.clone().ptr<int>() != host.data());
}

}  // namespace

int main(int, char **arguments) {
  laterPropertiesWin();
  anAbsentModeIsSerial();
  aFailedBuildLeavesTheDeviceUsable();
  nativeKernelsTakeRawPointers();
  memoryMayOverlapOrBeMisalignedOrBeAnotherDevices();
  aFileIsCompiledOnce(arguments[1]);
}
