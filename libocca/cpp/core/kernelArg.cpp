// Collecting the arguments of a launch.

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

}  // namespace occa
