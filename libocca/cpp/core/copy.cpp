// Copies to and from memory, in either dialect.

#include <atomic>
#include <cstring>

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

const char *const bytesAdvice =
    "Copies count bytes here, as in OCCA 1. If the application was written for OCCA 2, build libocca with "
    "OCCA_DIALECT=elements.";
const char *const elementsAdvice =
    "Copies count elements here, as in OCCA 2. If the application was written for OCCA 1, build libocca with "
    "OCCA_DIALECT=bytes.";

/// The bytes of one end of a copy, and where they are.
struct extent {
  const modeMemory_t &memory;
  udim_t offset;
  udim_t bytes;

  okl_range range() const { return {memory.buffer->allocation.get(), memory.offset + offset, bytes}; }
  char *hostAddress() const { return memory.hostAddress() ? memory.hostAddress() + offset : nullptr; }
};

udim_t unitSize(dialect unit, const modeMemory_t &of) { return unit == dialect::bytes ? 1 : of.dtype.bytes(); }

[[noreturn]] void failOutOfRange(dialect unit, const std::string &what, const modeMemory_t &of) {
  const udim_t each = unitSize(unit, of);
  const std::string units = unit == dialect::bytes ? " bytes" : " elements of `" + of.dtype.name() + "`";
  const std::string size = std::to_string(each == 0 ? 0 : of.bytes / each);
  fail("the copy is out of range: " + what + ", but the memory has " + size + units + ".\n" +
       (unit == dialect::bytes ? bytesAdvice : elementsAdvice));
}

/// An application that counts elements copies too little when bytes are counted, which no range check can see.
void warnOfPartialElement(const modeMemory_t &of, udim_t bytes) {
  static std::atomic<bool> hasWarned(false);
  const udim_t each = of.dtype.bytes();
  if (each > 0 && bytes % each != 0 && !hasWarned.exchange(true)) {
    printWarning("a copy's count or offset of " + std::to_string(bytes) + " bytes is not a whole number of `" +
                 of.dtype.name() + "`. " + bytesAdvice);
  }
}

/// The length of a copy, whose count is in the units of the memory that was called.
udim_t countedBytes(dialect unit, const modeMemory_t &called, dim_t count) {
  if (count == -1) {
    return called.bytes;
  }
  const udim_t each = unitSize(unit, called);
  if (count < 0 || (count > 0 && (each == 0 || static_cast<udim_t>(count) > called.bytes / each))) {
    failOutOfRange(unit, "its count is " + std::to_string(count), called);
  }
  warnOfPartialElement(called, count * each);
  return count * each;
}

extent locate(dialect unit, const modeMemory_t &in, dim_t offset, udim_t bytes) {
  const udim_t each = unitSize(unit, in);
  const bool startsWithin = offset == 0 || (offset > 0 && each > 0 && static_cast<udim_t>(offset) <= in.bytes / each);
  if (!startsWithin || bytes > in.bytes - offset * each) {
    const std::string count = std::to_string(each == 0 ? bytes : (bytes + each - 1) / each);
    failOutOfRange(unit, "it takes " + count + " from " + std::to_string(offset) + " on", in);
  }
  warnOfPartialElement(in, offset * each);
  return {in, offset * each, bytes};
}

bool isAsync(const json &props) {
  if (props.isString()) {
    return asProperties(props).get("async", false);
  }
  return props.isObject() && props.get("async", false);
}

/// One copy on one device. It chooses the stream, and knows whether the host must wait.
class transfer {
 public:
  transfer(context &on, const json &props) : place(on), lock(on), mustWait(!isAsync(props)) {
    if (!mustWait || !place.hasNullStream) {
      return;
    }
    stream = lock.blockingCopyStream();
    // The null stream does not wait for a stream that is not blocking, but a program expects its current one to count.
    const modeStream_t *current = stateIfAny<modeStream_t>(place.owner.lock()->currentStream);
    isOrderedWithCurrent = current && current->isBlocking;
    if (!isOrderedWithCurrent) {
      check(okl_stream_finish(lock.device(), nullptr));
    }
  }

  void write(const extent &to, const void *from) const {
    const okl_range range = to.range();
    check(okl_memory_write(stream, &range, from));
    wait();
  }

  void read(void *to, const extent &from) const {
    const okl_range range = from.range();
    check(okl_memory_read(stream, to, &range));
    wait();
  }

  void copy(const extent &to, const extent &from) const {
    const okl_range toRange = to.range();
    const okl_range fromRange = from.range();
    check(okl_memory_copy(stream, &toRange, &fromRange));
    // Later work waits for the null stream by itself, so the host goes on, as it does after `cudaMemcpy`.
    if (!isOrderedWithCurrent) {
      wait();
    }
  }

 private:
  void wait() const {
    if (mustWait && !place.isHost) {
      check(okl_stream_finish(lock.device(), stream));
    }
  }

  context &place;
  const deviceLock lock;
  const bool mustWait;
  bool isOrderedWithCurrent = false;
  okl_stream *stream = nullptr;
};

/// The host copies pinned memory at once. Programs fill their buffers that way while kernels run, so on CUDA and HIP
/// it waits for nothing. Unified memory is copied in the order of its stream, as device memory is.
void copyPinned(const modeMemory_t &pinned, void *to, const void *from, udim_t bytes, const json &props) {
  context &place = *pinned.place();
  if (pinned.buffer->isUnified || (!place.hasNullStream && !isAsync(props))) {
    const deviceLock lock(place);
    check(okl_stream_finish(lock.device(), nullptr));
  }
  std::memmove(to, from, bytes);
}

bool isPinned(const modeMemory_t &memory) { return memory.hostAddress() && !memory.place()->isHost; }

void copyFromHost(const extent &to, const void *from, const json &props) {
  if (to.bytes == 0) {
    return;
  }
  if (!from) {
    fail("cannot copy from a null pointer");
  }
  if (isPinned(to.memory)) {
    copyPinned(to.memory, to.hostAddress(), from, to.bytes, props);
  } else {
    transfer(*to.memory.place(), props).write(to, from);
  }
}

void copyToHost(void *to, const extent &from, const json &props) {
  if (from.bytes == 0) {
    return;
  }
  if (!to) {
    fail("cannot copy to a null pointer");
  }
  if (isPinned(from.memory)) {
    copyPinned(from.memory, to, from.hostAddress(), from.bytes, props);
  } else {
    transfer(*from.memory.place(), props).read(to, from);
  }
}

void copyBetween(const extent &to, const extent &from, const json &props) {
  if (to.bytes == 0) {
    return;
  }
  if (from.hostAddress()) {
    copyFromHost(to, from.hostAddress(), props);
  } else if (to.hostAddress()) {
    copyToHost(to.hostAddress(), from, props);
  } else if (to.memory.place() == from.memory.place()) {
    transfer(*to.memory.place(), props).copy(to, from);
  } else {
    std::vector<char> staged(to.bytes);
    copyToHost(staged.data(), from, noProperties());
    copyFromHost(to, staged.data(), noProperties());
  }
}

/// Applications pass on their empty arrays, which are uninitialised handles.
bool copiesNothing(const memory &called, const memory &other, dim_t count) {
  const bool isEmpty = count == 0 || (count == -1 && called.byte_size() == 0 && other.byte_size() == 0);
  const bool areBothUnset = !called.isInitialized() && !other.isInitialized();
  return areBothUnset || (isEmpty && !(called.isInitialized() && other.isInitialized()));
}

}  // namespace

void memory::copyFrom(dialect unit, const void *src, dim_t count, dim_t offset, const json &props) {
  if (const modeMemory_t *to = stateIfAny<modeMemory_t>(*this)) {
    copyFromHost(locate(unit, *to, offset, countedBytes(unit, *to, count)), src, props);
  }
}

void memory::copyTo(dialect unit, void *dest, dim_t count, dim_t offset, const json &props) const {
  if (const modeMemory_t *from = stateIfAny<modeMemory_t>(*this)) {
    copyToHost(dest, locate(unit, *from, offset, countedBytes(unit, *from, count)), props);
  }
}

void memory::copyFrom(dialect unit, const memory &src, dim_t count, dim_t destOffset, dim_t srcOffset,
                      const json &props) {
  if (copiesNothing(*this, src, count)) {
    return;
  }
  const udim_t bytes = countedBytes(unit, stateOf(*this), count);
  const extent to = locate(unit, stateOf(*this), destOffset, bytes);
  const extent from = locate(unit, stateOf(src), srcOffset, bytes);
  copyBetween(to, from, props);
}

void memory::copyTo(dialect unit, const memory &dest, dim_t count, dim_t destOffset, dim_t srcOffset,
                    const json &props) const {
  if (copiesNothing(*this, dest, count)) {
    return;
  }
  const udim_t bytes = countedBytes(unit, stateOf(*this), count);
  const extent from = locate(unit, stateOf(*this), srcOffset, bytes);
  const extent to = locate(unit, stateOf(dest), destOffset, bytes);
  copyBetween(to, from, props);
}

}  // namespace occa
