// What can be asked of a kernel.

#include <algorithm>

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

const context *placeOf(const kernel &of) { return of.isInitialized() ? stateOf(of).kernel.place.get() : nullptr; }

}  // namespace

void modeKernel_t::release() {
  kernel.reset();
  pushed = kernelArg();
}

kernel::kernel(modeKernel_t *state) { shared = fromPublished(state); }

device kernel::getDevice() const { return deviceOf(placeOf(*this)); }
modeKernel_t *kernel::getModeKernel() const { return published<modeKernel_t>(*this); }
const std::string &kernel::mode() const { return modeOf(placeOf(*this)); }
const json &kernel::properties() const { return isInitialized() ? stateOf(*this).properties : noProperties(); }

const std::string &kernel::name() const { return isInitialized() ? stateOf(*this).name : noText(); }
const std::string &kernel::sourceFilename() const { return isInitialized() ? stateOf(*this).sourceFilename : noText(); }
const std::string &kernel::binaryFilename() const { return isInitialized() ? stateOf(*this).binaryFilename : noText(); }
hash_t kernel::hash() const { return isInitialized() ? stateOf(*this).hash : hash_t(); }

int kernel::maxDims() const { return isInitialized() ? 3 : -1; }

dim kernel::maxOuterDims() const {
  if (!isInitialized()) {
    return dim(UDIM_DEFAULT, UDIM_DEFAULT, UDIM_DEFAULT);
  }
  const uint64_t *const limits = stateOf(getDevice()).facts.max_grid;
  return dim(limits[0], limits[1], limits[2]);
}

dim kernel::maxInnerDims() const {
  if (!isInitialized()) {
    return dim(UDIM_DEFAULT, UDIM_DEFAULT, UDIM_DEFAULT);
  }
  const uint64_t *const limits = stateOf(getDevice()).facts.max_block;
  const uint64_t total = stateOf(*this).maxBlockSize;
  return dim(std::min(limits[0], total), std::min(limits[1], total), std::min(limits[2], total));
}

void kernel::setRunDims(dim outer, dim inner) {
  if (modeKernel_t *state = stateIfAny<modeKernel_t>(*this)) {
    state->outer = outer;
    state->inner = inner;
  }
}

void kernel::pushArg(const kernelArg &argument) { stateOf(*this).pushed.add(argument); }

void kernel::clearArgs() {
  if (modeKernel_t *state = stateIfAny<modeKernel_t>(*this)) {
    detail::access::clear(state->pushed);
  }
}

}  // namespace occa
