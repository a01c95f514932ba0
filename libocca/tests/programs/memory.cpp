// Slices, copies and pools in the elements dialect, on the device that the argument names.

#include "check.hpp"

namespace {

void copiesCountElements(occa::device device) {
  occa::memory memory = upload(device, {0, 1, 2, 3, 4});
  CHECK(memory.size() == 5 && memory.length() == 5 && memory.byte_size() == 20);
  const ints host = {8, 9};
  memory.copyFrom(host.data(), 2, 3);
  CHECK(contents(memory) == ints{0, 1, 2, 8, 9});

  // The count is in the elements of the memory that is called, and each offset in its own memory's.
  occa::memory bytes = device.malloc(8);
  memory.copyTo(bytes, 1, 4, 3);
  bytes.copyFrom(memory, 4, 0, 4);
  CHECK(contents(bytes) == ints{9, 8});

  CHECK_THROWS("Copies count elements here", memory.copyFrom(host.data(), 20));
  CHECK_THROWS("it takes 5 from 1 on, but the memory has 5 elements of `int`", memory.copyFrom(host.data(), -1, 1));
  CHECK_THROWS("out of range", memory.copyFrom(host.data(), 1, -1));
  CHECK_THROWS("out of range", memory.copyFrom(bytes));
  CHECK_THROWS("the memory is not initialized", memory.copyFrom(occa::memory()));
  CHECK_THROWS("null pointer", memory.copyTo(static_cast<void *>(nullptr)));
}

void slicesShareTheAllocation(occa::device device) {
  occa::memory memory = upload(device, {0, 1, 2, 3, 4});
  const occa::memory tail = memory + 3;
  CHECK(contents(tail.slice(-2, 3)) == ints{1, 2, 3});
  CHECK_THROWS("cannot slice", tail.slice(-4));
  CHECK_THROWS("cannot slice 3 elements from 0 on: the memory has 2", tail.slice(0, 3));

  const occa::memory copy = memory;
  const occa::memory clone = memory.clone();
  memory.setDtype(occa::dtype::byte);
  CHECK(copy.length() == 20 && tail.length() == 2 && clone.length() == 5 && clone != copy);
  CHECK(tail.cast(occa::dtype::short_).length() == 4 && contents(clone) == contents(copy));
}

void nothingIsAnUninitializedHandle(occa::device device) {
  occa::memory nothing = device.malloc<int>(0);
  nothing.copyFrom(&device, 3);
  CHECK(!nothing.isInitialized() && !(nothing + 5).isInitialized() && nothing.ptr() == nullptr);
  CHECK_THROWS("-1 elements", device.malloc<int>(-1));
  CHECK_THROWS("out of memory", device.malloc<double>(occa::dim_t(1) << 58));

  struct Particle {
    double position[3];
  };
  CHECK(device.malloc<Particle>(2).byte_size() == 48);
}

void hostMemoryIsFullMemory(occa::device device) {
  const occa::json async("async", true);
  occa::memory pinned = device.malloc<int>(4, {{"host", true}});
  occa::memory onDevice = upload(device, {1, 2, 3, 4});
  onDevice.copyTo(pinned, async);
  testKernel(device, "add")(2, 10, pinned + 2);
  device.finish();
  CHECK(ints(pinned.ptr<int>(), pinned.ptr<int>() + 4) == ints{1, 2, 13, 14});

  (pinned + 1).ptr<int>()[0] = 7;
  onDevice.copyFrom(pinned, 3, 1, 1, async);
  CHECK(contents(onDevice) == ints{1, 7, 13, 14});
}

void copiesCrossDevices(occa::device device) {
  occa::device other(device.properties());
  occa::memory there = other.malloc<int>(2, upload(device, {5, 6}));
  CHECK(contents(occa::host().malloc<int>(2, there)) == ints{5, 6});
}

void aPoolPacksItsReservations(occa::device device) {
  const occa::udim_t before = device.memoryAllocated();
  occa::memoryPool pool = device.createMemoryPool();
  pool.setAlignment(16);
  pool.resize(60);
  occa::memory gap = pool.reserve<int>(4);
  occa::memory kept = pool.reserve<int>(5);
  kept.copyFrom(ints{1, 2, 3, 4, 5}.data());
  const occa::memory slice = kept + 1;
  CHECK(pool.size() == 64 && pool.reserved() == 48 && pool.numReservations() == 3);
  CHECK_THROWS("48 are reserved", pool.resize(47));

  gap.free();
  const occa::memory large = pool.reserve<int>(9);
  CHECK(pool.size() == 80 && pool.reserved() == 80 && device.memoryAllocated() == before + 80);
  CHECK(contents(kept) == ints{1, 2, 3, 4, 5} && contents(slice) == ints{2, 3, 4, 5});

  pool.setAlignment(64);
  CHECK(pool.size() == 128 && contents(slice) == ints{2, 3, 4, 5});
  pool.free();
  CHECK(!kept.isInitialized() && device.memoryAllocated() == before);
}

}  // namespace

int main(int, char **arguments) {
  const occa::device device(arguments[1]);
  copiesCountElements(device);
  slicesShareTheAllocation(device);
  nothingIsAnUninitializedHandle(device);
  hostMemoryIsFullMemory(device);
  copiesCrossDevices(device);
  aPoolPacksItsReservations(device);
}
