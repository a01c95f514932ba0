// The lifetimes of handles, on the device that the argument names.

#include <thread>

#include "check.hpp"

namespace {

// These are destroyed after `main`, and after the driver's own exit handlers.
occa::kernel globalKernel;
occa::device globalDevice;
occa::memory globalMemory;
occa::stream globalStream;

void freeEmptiesEveryCopyButNoSlice(occa::device device) {
  occa::memory memory = upload(device, {1, 2, 3});
  const occa::memory copy = memory;
  occa::memory slice = memory + 1;
  memory.free();
  CHECK(!copy.isInitialized() && copy == occa::null && copy.length() == 0);
  CHECK(contents(slice) == ints{2, 3});
  CHECK(device.memoryAllocated() == 12);
  slice = occa::memory();
  CHECK(device.memoryAllocated() == 0 && device.maxMemoryAllocated() == 12);
}

void theLastDeviceHandleEndsEverything(const char *properties) {
  occa::device device(properties);
  occa::memory memory = upload(device, {1});
  const occa::kernel add = testKernel(device, "add");
  const occa::stream stream = device.createStream();
  const occa::streamTag tag = device.tagStream();
  occa::memoryPool pool = device.createMemoryPool();
  const occa::memory reserved = pool.reserve<int>(1);
  CHECK(memory.getDevice() == device && add.getDevice() == device && tag.getDevice() == device);

  device = occa::device();
  CHECK(!memory.isInitialized() && !add.isInitialized() && !stream.isInitialized() && !tag.isInitialized());
  CHECK(!pool.isInitialized() && !reserved.isInitialized() && memory.mode() == "No Mode");
  CHECK_THROWS("the kernel is not initialized", add(1, 1, memory));
  CHECK_THROWS("the memory pool is not initialized", pool.reserve<int>(1));
  CHECK_THROWS("the device is not initialized", device.malloc<int>(1));
}

void aHandleIsRebuiltFromItsPointer(occa::device device) {
  occa::modeMemory_t *pointer;
  {
    occa::memory memory = upload(device, {4, 5});
    memory.dontUseRefs();
    pointer = memory.getModeMemory();
  }
  CHECK(contents(pointer) == ints{4, 5});
  occa::memory(pointer).free();
  CHECK(!occa::memory(pointer).isInitialized() && device.memoryAllocated() == 0);
}

void workFollowsTheCurrentStream(occa::device device) {
  const occa::kernel add = testKernel(device, "add");
  const occa::memory memory = upload(device, {1, 2});
  const occa::stream first = device.getStream();
  for (const bool nonblocking : {false, true}) {
    const occa::stream other = device.createStream({{"nonblocking", nonblocking}});
    device.setStream(other);
    CHECK(device.getStream() == other && other != first);
    const occa::streamTag start = device.tagStream();
    add(2, 10, memory);
    const occa::streamTag end = device.tagStream();
    CHECK(contents(memory) == (nonblocking ? ints{21, 22} : ints{11, 12}));
    CHECK(device.timeBetween(start, end) > 0);
  }
  device.setStream(first);
  CHECK_THROWS("the stream is not initialized", device.setStream(occa::stream()));
}

void threadsShareADevice(occa::device device) {
  const occa::kernel add = testKernel(device, "add");
  const occa::memory memory = upload(device, ints(4, 0));
  std::vector<std::thread> threads;
  for (int index = 0; index < 4; ++index) {
    threads.emplace_back([=] {
      for (int round = 0; round < 100; ++round) {
        add(1, index, memory + index);
      }
    });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
  CHECK(contents(memory) == ints{0, 100, 200, 300});
}

}  // namespace

int main(int, char **arguments) {
  const occa::device device(arguments[1]);
  freeEmptiesEveryCopyButNoSlice(device);
  aHandleIsRebuiltFromItsPointer(device);
  workFollowsTheCurrentStream(device);
  threadsShareADevice(device);
  theLastDeviceHandleEndsEverything(arguments[1]);

  globalDevice = device;
  globalKernel = testKernel(device, "add");
  globalMemory = upload(device, {1});
  globalStream = globalDevice.createStream();
}
