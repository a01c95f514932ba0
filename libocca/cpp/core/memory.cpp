// Slices, dtypes and addresses of memory.

#include <occa/array/linalg.hpp>

#include "state.hpp"

namespace occa {

using namespace internal;
using detail::numberType;

namespace {

const context *placeOf(const memory &of) { return of.isInitialized() ? stateOf(of).place().get() : nullptr; }

numberType numberTypeOfLeaf(const dtype_t &leaf) {
  const std::pair<const dtype_t *, numberType> builtins[] = {
      {&dtype::double_, numberType::f64}, {&dtype::float_, numberType::f32}, {&dtype::int_, numberType::i32},
      {&dtype::long_, numberType::i64},   {&dtype::short_, numberType::i16}, {&dtype::char_, numberType::i8},
      {&dtype::bool_, numberType::bool_},
  };
  for (const auto &builtin : builtins) {
    if (leaf == *builtin.first) {
      return builtin.second;
    }
  }
  return numberType::unknown;
}

/// The one type of number that a dtype is made of, such as `float` for `float4`.
numberType numbersIn(const dtype_t &type) {
  dtypeVector_t leaves;
  type.addFlatDtypes(leaves);
  for (const dtype_t *leaf : leaves) {
    if (*leaf != *leaves.front()) {
      return numberType::unknown;
    }
  }
  return leaves.empty() ? numberType::unknown : numberTypeOfLeaf(*leaves.front());
}

}  // namespace

memory null;

void modeMemory_t::release() {
  if (pool) {
    pool->remove(*this);
  }
  buffer.reset();
}

void modeMemory_t::setDtype(const dtype_t &type) {
  if (!type.isRegistered()) {
    fail("the dtype `" + type.name() + "` must be registered before memory can have it");
  }
  dtype = type;
  numbers = numbersIn(type);
}

memory::memory(modeMemory_t *state) { shared = fromPublished(state); }

memory &memory::swap(memory &other) {
  shared.swap(other.shared);
  return *this;
}

memory::operator kernelArg() const { return detail::access::argument(*this); }

device memory::getDevice() const { return deviceOf(placeOf(*this)); }
modeDevice_t *memory::getModeDevice() const { return getDevice().getModeDevice(); }
modeMemory_t *memory::getModeMemory() const { return published<modeMemory_t>(*this); }
const std::string &memory::mode() const { return modeOf(placeOf(*this)); }
const json &memory::properties() const { return isInitialized() ? stateOf(*this).buffer->properties : noProperties(); }

void *memory::address() const {
  const modeMemory_t *state = stateIfAny<modeMemory_t>(*this);
  if (!state) {
    return nullptr;
  }
  if (char *const onHost = state->hostAddress()) {
    return onHost;
  }
  if (state->offset == 0) {
    return state->buffer->raw;
  }
  if (mode() == "OpenCL") {
    fail("a slice of OpenCL memory has no `cl_mem` of its own: use that of the whole allocation");
  }
  return static_cast<char *>(state->buffer->raw) + state->offset;
}

void *memory::unwrap() {
  modeMemory_t &state = stateOf(*this);
  const bool isWholeOpenClBuffer = mode() == "OpenCL" && state.offset == 0;
  state.unwrapped = isWholeOpenClBuffer ? state.buffer->raw : address();
  return &state.unwrapped;
}

void memory::detach() {
  const modeMemory_t *state = stateIfAny<modeMemory_t>(*this);
  if (state && !state->pool) {
    const deviceLock lock(*state->place());
    okl_memory_leak(state->buffer->allocation.get());
    state->buffer->adopted = nullptr;
  }
  free();
}

const dtype_t &memory::dtype() const { return isInitialized() ? stateOf(*this).dtype : dtype::none; }

void memory::setDtype(const dtype_t &type) { stateOf(*this).setDtype(type); }

udim_t memory::byte_size() const { return isInitialized() ? stateOf(*this).bytes : 0; }

udim_t memory::length() const {
  const udim_t each = dtype().bytes();
  return each == 0 ? 0 : byte_size() / each;
}

udim_t memory::size(dialect unit) const { return unit == dialect::bytes ? byte_size() : length(); }

memory memory::slice(dim_t offset, dim_t count) const {
  const modeMemory_t *parent = stateIfAny<modeMemory_t>(*this);
  if (!parent) {
    return memory();
  }
  const dim_t each = parent->dtype.bytes();
  const dim_t available = length();
  // A slice of a slice may reach back as far as the start of the allocation.
  const dim_t earliest = each == 0 ? 0 : -(static_cast<dim_t>(parent->offset) / each);
  const bool startsWithin = earliest <= offset && offset <= available;
  if (!startsWithin || count < -1 || count > available - offset) {
    const std::string extent = count == -1 ? "the elements" : std::to_string(count) + " elements";
    fail("cannot slice " + extent + " from " + std::to_string(offset) + " on: the memory has " +
         std::to_string(available));
  }

  const auto state = std::make_shared<modeMemory_t>();
  state->buffer = parent->buffer;
  state->offset = parent->offset + offset * each;
  state->bytes = (count == -1 ? available - offset : count) * each;
  state->dtype = parent->dtype;
  state->numbers = parent->numbers;
  if (parent->pool) {
    parent->pool->add(*state);
  }
  return handleTo<memory>(state);
}

memory memory::cast(const dtype_t &type) const {
  const modeMemory_t &parent = stateOf(*this);
  const memory view = viewOf(parent.buffer, parent.offset, parent.bytes, type);
  if (parent.pool) {
    parent.pool->add(stateOf(view));
  }
  return view;
}

memory memory::clone() const {
  if (byte_size() == 0) {
    return memory();
  }
  json props = properties();
  props.remove("use_host_pointer");
  memory copy = getDevice().malloc(byte_size(), dtype::byte, *this, props);
  copy.setDtype(dtype());
  return copy;
}

std::ostream &operator<<(std::ostream &out, const memory &value) { return out << value.properties(); }

void detail::reduce(reduction which, numberType type, const memory &x, const memory &y, void *result) {
  const modeMemory_t &first = stateOf(x);
  const modeMemory_t &second = stateOf(y);
  if (first.place() != second.place()) {
    fail("the two vectors belong to different devices");
  }
  const deviceLock lock(*first.place());
  const okl_range firstRange = first.range();
  const okl_range secondRange = second.range();
  check(okl_memory_reduce(static_cast<uint8_t>(which), static_cast<uint8_t>(type), &firstRange, &secondRange, result));
}

}  // namespace occa
