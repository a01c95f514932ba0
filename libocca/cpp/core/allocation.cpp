// Allocating and wrapping memory.

#include <cstdlib>
#include <limits>
#include <occa/modes/cuda/utils.hpp>

#include "state.hpp"

namespace occa {
namespace internal {
namespace {

/// Managed memory is pinned host memory here, which the host and kernels can both use too. `mapped` is OCCA 1.0's
/// name for `host`.
bool isOnHost(const json &props) {
  return props.get("host", false) || props.get("mapped", false) || props.get("unified", false);
}

std::shared_ptr<buffer> wrap(const std::shared_ptr<context> &place, const void *ptr, udim_t bytes, const json &props) {
  void *const raw = const_cast<void *>(ptr);
  if (isOnHost(props) && place->mode == "OpenCL") {
    fail("OpenCL cannot wrap host memory: allocate it with `host: true`");
  }
  const deviceLock lock(*place);
  okl_memory *made = nullptr;
  check(okl_memory_wrap(lock.device(), raw, bytes, &made));
  const auto wrapped = std::make_shared<buffer>(place, made, props);
  if (isOnHost(props)) {
    wrapped->hostAddress = static_cast<char *>(raw);
  }
  return wrapped;
}

}  // namespace

buffer::buffer(const std::shared_ptr<context> &place, okl_memory *made, const json &props)
    : allocation(place, made),
      properties(props),
      isUnified(props.get("unified", false)),
      raw(okl_memory_raw(made)),
      hostAddress(static_cast<char *>(okl_memory_host_address(made))) {}

buffer::~buffer() {
  allocation.reset();
  std::free(adopted);
}

udim_t sizeInBytes(dim_t entries, const dtype_t &type) {
  const dim_t each = type.bytes();
  if (entries < 0) {
    fail("cannot make memory of " + std::to_string(entries) + " elements");
  }
  if (entries > 0 && each == 0) {
    fail("cannot make memory of the dtype `" + type.name() + "`, which has no size");
  }
  if (entries > 0 && entries > std::numeric_limits<dim_t>::max() / each) {
    fail("out of memory: cannot allocate " + std::to_string(entries) + " elements of `" + type.name() + "`");
  }
  return entries * each;
}

std::shared_ptr<buffer> allocate(const std::shared_ptr<context> &place, udim_t bytes, const json &props) {
  const deviceLock lock(*place);
  okl_memory *made = nullptr;
  check(okl_memory_allocate(lock.device(), bytes, isOnHost(props), &made));
  return std::make_shared<buffer>(place, made, props);
}

memory viewOf(const std::shared_ptr<buffer> &whole, udim_t offset, udim_t bytes, const dtype_t &type) {
  const auto state = std::make_shared<modeMemory_t>();
  state->buffer = whole;
  state->offset = offset;
  state->bytes = bytes;
  state->setDtype(type);
  return handleTo<memory>(state);
}

}  // namespace internal

using namespace internal;

memory device::malloc(dim_t entries, const dtype_t &type, const void *src, const json &props) {
  const std::shared_ptr<context> &place = stateOf(*this).place;
  const udim_t bytes = sizeInBytes(entries, type);
  if (bytes == 0) {
    return memory();
  }
  const json merged = memoryProperties(props);

  if (src && place->isHost && merged.get("use_host_pointer", false)) {
    const std::shared_ptr<buffer> wrapped = wrap(place, src, bytes, merged);
    const memory view = viewOf(wrapped, 0, bytes, type);
    if (merged.get("own_host_pointer", false)) {
      wrapped->adopted = const_cast<void *>(src);
    }
    return view;
  }

  memory made = viewOf(allocate(place, bytes, merged), 0, bytes, type);
  if (src) {
    made.copyFrom(dialect::elements, src, -1, 0, noProperties());
  }
  return made;
}

memory device::malloc(dim_t entries, const dtype_t &type, const memory &src, const json &props) {
  memory made = malloc(entries, type, nullptr, props);
  if (made.isInitialized() && src.byte_size() > 0) {
    made.copyFrom(dialect::elements, src, -1, 0, 0, noProperties());
  }
  return made;
}

memory device::wrapMemory(const void *ptr, dim_t entries, const dtype_t &type, const json &props) {
  const udim_t bytes = sizeInBytes(entries, type);
  return viewOf(wrap(stateOf(*this).place, ptr, bytes, memoryProperties(props)), 0, bytes, type);
}

memory cpu::wrapMemory(device owner, void *ptr, udim_t bytes, const json &props) {
  if (owner.hasSeparateMemorySpace()) {
    owner = host();
  }
  return owner.wrapMemory(static_cast<const void *>(ptr), bytes, dtype::byte, props);
}

memory cpu::wrapMemory(void *ptr, udim_t bytes, const json &props) { return wrapMemory(host(), ptr, bytes, props); }

memory cuda::wrapMemory(device owner, void *ptr, udim_t bytes, const json &props) {
  if (owner.mode() != "CUDA") {
    fail("cannot wrap CUDA memory for a device of the mode " + owner.mode());
  }
  return owner.wrapMemory(static_cast<const void *>(ptr), bytes, dtype::byte, props);
}

}  // namespace occa
