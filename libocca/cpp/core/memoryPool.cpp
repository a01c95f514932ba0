// A pool: one allocation, which is replaced by a packed one when it has no room.

#include <algorithm>

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

typedef std::lock_guard<std::recursive_mutex> poolLock;

udim_t roundUp(udim_t bytes, udim_t alignment) { return (bytes + alignment - 1) / alignment * alignment; }

/// Reservations that overlap, such as one and its slices. They move together.
struct run {
  udim_t start;
  udim_t end;
  std::vector<modeMemory_t *> members;
};

/// The runs in order. Each starts at a multiple of the alignment, and ends with its last byte.
std::vector<run> runsOf(const modeMemoryPool_t &pool) {
  std::vector<modeMemory_t *> sorted(pool.reservations.begin(), pool.reservations.end());
  std::sort(sorted.begin(), sorted.end(), [](modeMemory_t *a, modeMemory_t *b) { return a->offset < b->offset; });

  std::vector<run> runs;
  for (modeMemory_t *member : sorted) {
    const udim_t start = member->offset / pool.alignment * pool.alignment;
    if (runs.empty() || start >= runs.back().end) {
      runs.push_back({start, start, {}});
    }
    runs.back().end = std::max(runs.back().end, member->offset + member->bytes);
    runs.back().members.push_back(member);
  }
  return runs;
}

udim_t packedSize(const std::vector<run> &runs, udim_t alignment) {
  udim_t bytes = 0;
  for (const run &each : runs) {
    bytes += roundUp(each.end - each.start, alignment);
  }
  return bytes;
}

/// Moves the reservations to the front of a new allocation.
void repack(modeMemoryPool_t &pool, udim_t size, udim_t alignment) {
  const std::vector<run> runs = runsOf(pool);
  if (runs.empty()) {
    pool.buffer.reset();
    pool.size = 0;
  }
  const std::shared_ptr<buffer> packed = allocate(pool.place, size, pool.properties);

  // Work on any stream may be using the old allocation, and may use the new one next.
  const deviceLock lock(*pool.place);
  check(okl_device_finish(lock.device()));
  std::vector<udim_t> destinations;
  udim_t next = 0;
  for (const run &each : runs) {
    const okl_range from = {pool.buffer->allocation.get(), each.start, each.end - each.start};
    const okl_range to = {packed->allocation.get(), next, from.bytes};
    check(okl_memory_copy(nullptr, &to, &from));
    destinations.push_back(next);
    next += roundUp(from.bytes, alignment);
  }
  check(okl_stream_finish(lock.device(), nullptr));

  for (size_t index = 0; index < runs.size(); ++index) {
    for (modeMemory_t *member : runs[index].members) {
      member->buffer = packed;
      member->offset = destinations[index] + (member->offset - runs[index].start);
    }
  }
  pool.buffer = packed;
  pool.size = size;
  pool.alignment = alignment;
}

/// The first place with room for `bytes`, which is past the pool's end if there is none.
udim_t firstFit(const std::vector<run> &runs, udim_t bytes, udim_t alignment) {
  udim_t offset = 0;
  for (const run &each : runs) {
    if (offset + bytes <= each.start) {
      break;
    }
    offset = roundUp(each.end, alignment);
  }
  return offset;
}

const context *placeOf(const memoryPool &of) { return of.isInitialized() ? stateOf(of).place.get() : nullptr; }

}  // namespace

void modeMemoryPool_t::add(modeMemory_t &reservation) {
  const poolLock lock(mutex);
  reservations.insert(&reservation);
  reservation.pool = this;
}

void modeMemoryPool_t::remove(modeMemory_t &reservation) {
  const poolLock lock(mutex);
  reservations.erase(&reservation);
  reservation.pool = nullptr;
}

void modeMemoryPool_t::release() {
  const poolLock lock(mutex);
  while (!reservations.empty()) {
    (*reservations.begin())->release();
  }
  buffer.reset();
  isFreed = true;
}

memoryPool device::createMemoryPool(const json &props) {
  const auto state = std::make_shared<modeMemoryPool_t>();
  state->place = stateOf(*this).place;
  state->properties = memoryProperties(props);
  return handleTo<memoryPool>(state);
}

memoryPool::memoryPool(modeMemoryPool_t *state) { shared = fromPublished(state); }

memoryPool &memoryPool::swap(memoryPool &other) {
  shared.swap(other.shared);
  return *this;
}

device memoryPool::getDevice() const { return deviceOf(placeOf(*this)); }
modeDevice_t *memoryPool::getModeDevice() const { return getDevice().getModeDevice(); }
modeMemoryPool_t *memoryPool::getModeMemoryPool() const { return published<modeMemoryPool_t>(*this); }
const std::string &memoryPool::mode() const { return modeOf(placeOf(*this)); }
const json &memoryPool::properties() const { return isInitialized() ? stateOf(*this).properties : noProperties(); }

udim_t memoryPool::size() const { return isInitialized() ? stateOf(*this).size : 0; }
udim_t memoryPool::alignment() const { return isInitialized() ? stateOf(*this).alignment : 0; }
udim_t memoryPool::numReservations() const { return isInitialized() ? stateOf(*this).reservations.size() : 0; }

udim_t memoryPool::reserved() const {
  if (!isInitialized()) {
    return 0;
  }
  modeMemoryPool_t &pool = stateOf(*this);
  const poolLock lock(pool.mutex);
  return packedSize(runsOf(pool), pool.alignment);
}

void memoryPool::resize(udim_t bytes) {
  modeMemoryPool_t &pool = stateOf(*this);
  const poolLock lock(pool.mutex);
  if (bytes < reserved()) {
    fail("cannot resize the pool to " + std::to_string(bytes) + " bytes, since " + std::to_string(reserved()) +
         " are reserved");
  }
  const udim_t size = roundUp(sizeInBytes(static_cast<dim_t>(bytes), dtype::byte), pool.alignment);
  if (size != pool.size) {
    repack(pool, size, pool.alignment);
  }
}

void memoryPool::shrinkToFit() { resize(reserved()); }

void memoryPool::setAlignment(udim_t bytes) {
  modeMemoryPool_t &pool = stateOf(*this);
  const poolLock lock(pool.mutex);
  if (bytes == 0) {
    fail("the alignment of a pool cannot be zero");
  }
  if (bytes != pool.alignment && !pool.reservations.empty()) {
    repack(pool, packedSize(runsOf(pool), bytes), bytes);
  }
  pool.alignment = bytes;
}

memory memoryPool::reserve(dim_t entries, const dtype_t &type) {
  modeMemoryPool_t &pool = stateOf(*this);
  const udim_t bytes = sizeInBytes(entries, type);
  if (bytes == 0) {
    return memory();
  }

  const poolLock lock(pool.mutex);
  const std::vector<run> runs = runsOf(pool);
  udim_t offset = firstFit(runs, bytes, pool.alignment);
  if (offset + bytes > pool.size) {
    offset = packedSize(runs, pool.alignment);
    repack(pool, std::max(pool.size, offset + roundUp(bytes, pool.alignment)), pool.alignment);
  }
  const memory reservation = viewOf(pool.buffer, offset, bytes, type);
  pool.add(stateOf(reservation));
  return reservation;
}

}  // namespace occa
