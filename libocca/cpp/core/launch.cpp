// Describing the arguments of a launch to the runtime, and launching.

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

/// `kernel.described` holds the arguments before the one that is at fault.
[[noreturn]] void failArgument(const modeKernel_t &kernel, const std::string &problem) {
  fail("argument " + std::to_string(kernel.described.size() + 1) + " of `" + kernel.name + "`: " + problem);
}

okl_argument describeMemory(const modeMemory_t &memory, const modeKernel_t &kernel) {
  if (!memory.isLive()) {
    failArgument(kernel, "the memory has been freed");
  }
  okl_argument described = {};
  described.number_type = static_cast<uint8_t>(memory.numbers);
  const context &from = *memory.place();
  const context &to = *kernel.kernel.place;
  if (&from == &to) {
    described.kind = OKL_MEMORY;
    described.range = memory.range();
    return described;
  }

  // The CPU devices share an address space, and so do the GPUs of one driver.
  const bool canReach = (from.isHost && to.isHost) || (from.hasNullStream && from.mode == to.mode);
  if (!canReach) {
    failArgument(kernel, "the memory belongs to another device, of the mode " + from.mode + ", and the kernel is for " +
                             to.mode);
  }
  described.kind = OKL_FOREIGN_MEMORY;
  described.address = static_cast<const char *>(memory.buffer->raw) + memory.offset;
  described.range.bytes = memory.bytes;
  return described;
}

okl_argument describePointer(const void *pointer, const modeKernel_t &kernel) {
  const bool isOnHost = kernel.kernel.place->isHost;
  if (!kernel.isNative && (kernel.checksTypes || !isOnHost)) {
    failArgument(kernel, "a raw pointer is not device memory: pass an occa::memory, perhaps from `wrapMemory`");
  }
  okl_argument described = {};
  described.address = pointer;
  if (isOnHost) {
    described.kind = OKL_FOREIGN_MEMORY;
  } else {
    // As in the drivers' own launch calls, it is the address of the value to pass.
    described.kind = OKL_BYTES;
    described.range.bytes = sizeof(void *);
  }
  return described;
}

}  // namespace

inline okl_argument detail::access::describe(const kernelArgData &argument, const modeKernel_t &kernel) {
  okl_argument described = {};
  switch (argument.what) {
    case kernelArgData::form::null: described.kind = OKL_NULL; break;
    case kernelArgData::form::number:
      described.kind = OKL_NUMBER;
      described.number_type = static_cast<uint8_t>(argument.type);
      described.bits = argument.integer;
      break;
    case kernelArgData::form::bytes:
      described.kind = OKL_BYTES;
      described.address = argument.address;
      described.range.bytes = argument.bytes;
      break;
    case kernelArgData::form::pointer: return describePointer(argument.address, kernel);
    case kernelArgData::form::memory: return describeMemory(static_cast<modeMemory_t &>(*argument.memory), kernel);
  }
  return described;
}

namespace {

const kernelArg &dereference(const kernelArg &argument) { return argument; }
const kernelArg &dereference(const kernelArg *argument) { return *argument; }

template <class Argument>
void launchWith(modeKernel_t &state, std::initializer_list<Argument> arguments) {
  if (state.outer.isZero() || state.inner.isZero()) {
    return;
  }
  const deviceLock lock(*state.kernel.place);
  state.described.clear();
  for (const Argument &each : arguments) {
    const kernelArg &argument = dereference(each);
    for (int index = 0; index < argument.size(); ++index) {
      state.described.push_back(detail::access::describe(argument[index], state));
    }
  }
  const okl_launch launch = {
      state.described.data(),
      state.described.size(),
      {state.outer.x, state.outer.y, state.outer.z},
      {state.inner.x, state.inner.y, state.inner.z},
      state.checksTypes,
  };
  check(okl_kernel_launch(state.kernel.get(), &launch));
}

}  // namespace

void detail::launch(const handle &kernel, std::initializer_list<const kernelArg *> arguments) {
  launchWith(stateOf<modeKernel_t>(kernel, "kernel"), arguments);
}

void kernel::run() const { detail::launch(*this, {&stateOf(*this).pushed}); }

void kernel::run(std::initializer_list<kernelArg> arguments) const { launchWith(stateOf(*this), arguments); }

}  // namespace occa
