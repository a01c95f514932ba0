// A kernel that is ready to launch.

#pragma once

#include <initializer_list>
#include <occa/core/handle.hpp>
#include <occa/core/kernelArg.hpp>
#include <occa/defines.hpp>
#include <occa/types.hpp>
#include <occa/utils/hash.hpp>
#include <string>

namespace occa {
namespace detail {

void launch(const handle &kernel, std::initializer_list<const kernelArg *> arguments);

// Declares an `operator()` that takes `Arguments`, and one for each of the `more` longer lists.
//
// A variadic template would bind each argument to a reference, which needs a definition of a static constant member.
// Applications pass such constants, and have not defined them.
template <int more, class... Arguments>
class callable : public callable<more - 1, Arguments..., kernelArg> {
 public:
  using callable<more - 1, Arguments..., kernelArg>::operator();
  void operator()(const Arguments &...arguments) const { launch(*this, {&arguments...}); }
};

template <class... Arguments>
class callable<0, Arguments...> : public handle {
 public:
  void operator()(const Arguments &...arguments) const { launch(*this, {&arguments...}); }
};

}  // namespace detail

// Calling it queues a launch on its device's current stream. Numbers are converted as in a call of a C function.
class kernel : public detail::callable<OCCA_MAX_ARGS> {
 public:
  kernel() {}
  kernel(modeKernel_t *state);

  bool operator==(const kernel &other) const { return isSameAs(other); }
  bool operator!=(const kernel &other) const { return !isSameAs(other); }

  device getDevice() const;
  modeKernel_t *getModeKernel() const;
  const std::string &mode() const;
  const json &properties() const;

  const std::string &name() const;
  const std::string &sourceFilename() const;
  // A file for `buildKernelFromBinary`. Its folder holds this build alone.
  const std::string &binaryFilename() const;
  hash_t hash() const;

  int maxDims() const;
  dim maxOuterDims() const;
  dim maxInnerDims() const;

  // The grid and the block of a native kernel. An OKL kernel's loops give its own.
  void setRunDims(dim outer, dim inner);

  // `run()` launches with the arguments that have been pushed.
  void pushArg(const kernelArg &argument);
  void clearArgs();
  void run() const;
  void run(std::initializer_list<kernelArg> arguments) const;
};

typedef std::map<std::string, kernel> cachedKernelMap;
typedef std::map<hash_t, kernel> hashedKernelMap;

}  // namespace occa
