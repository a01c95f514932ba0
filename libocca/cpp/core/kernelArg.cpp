// Collecting the arguments of a launch, and describing them to the runtime.

#include "state.hpp"

namespace occa {

using namespace internal;
using detail::numberType;

kernelArgData::kernelArgData(const primitive &number) {
  if (number.isPointer()) {
    address = number.ptr();
    what = address ? form::pointer : form::null;
    return;
  }
  what = form::number;
  if (number.isFloat()) {
    type = number.sizeof_() == sizeof(float) ? numberType::f32 : numberType::f64;
    real = number.to<double>();
  } else {
    type = number.isBool() ? numberType::bool_ : detail::integerType(number.sizeof_(), number.isSigned());
    integer = number.to<uint64_t>();
  }
}

modeMemory_t *kernelArgData::getModeMemory() const { return handleTo<occa::memory>(memory).getModeMemory(); }
modeDevice_t *kernelArgData::getModeDevice() const { return handleTo<occa::memory>(memory).getModeDevice(); }

bool kernelArgData::isPointer() const { return what != form::number && what != form::bytes; }

udim_t kernelArgData::size() const {
  if (isPointer()) {
    return sizeof(void *);
  }
  switch (type) {
    case numberType::unknown: return bytes;
    case numberType::bool_:
    case numberType::i8:
    case numberType::u8: return 1;
    case numberType::i16:
    case numberType::u16: return 2;
    case numberType::i32:
    case numberType::u32:
    case numberType::f32: return 4;
    default: return 8;
  }
}

void kernelArg::append(const kernelArgData &argument) {
  if (isEmpty) {
    first = argument;
    isEmpty = false;
  } else {
    others.push_back(argument);
  }
}

void kernelArg::add(const kernelArg &more) {
  // The count is taken first, since `more` may be this one.
  const int count = more.size();
  for (int index = 0; index < count; ++index) {
    append(kernelArgData(more[index]));
  }
}

void kernelArg::addMemory(modeMemory_t *state) { add(memory(state)); }

void kernelArg::addPointer(void *pointer) { append(primitive(static_cast<const void *>(pointer))); }

void kernelArg::addPointer(void *value, size_t bytes) {
  kernelArgData argument;
  if (value) {
    argument.what = kernelArgData::form::bytes;
    argument.address = value;
    argument.bytes = bytes;
  }
  append(argument);
}

device kernelArg::getDevice() const {
  for (int index = 0; index < size(); ++index) {
    if ((*this)[index].memory) {
      return handleTo<memory>((*this)[index].memory).getDevice();
    }
  }
  return device();
}

int kernelArg::argumentCount(const std::vector<kernelArg> &arguments) {
  int count = 0;
  for (const kernelArg &argument : arguments) {
    count += argument.size();
  }
  return count;
}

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

kernelArg detail::access::argument(const memory &from) {
  kernelArg made(nullptr);
  const modeMemory_t *state = stateIfAny<modeMemory_t>(from);
  if (state && state->bytes > 0) {
    made.first.what = kernelArgData::form::memory;
    made.first.memory = shared(from);
  }
  return made;
}

void detail::access::clear(kernelArg &arguments) {
  arguments.first = kernelArgData();
  arguments.others.clear();
  arguments.isEmpty = true;
}

okl_argument detail::access::describe(const kernelArgData &argument, const modeKernel_t &kernel) {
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

}  // namespace occa
