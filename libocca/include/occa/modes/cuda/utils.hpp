// OCCA 1.1's way to use memory from the CUDA runtime.

#pragma once

#include <occa/core/device.hpp>

namespace occa {
namespace cuda {

memory wrapMemory(device owner, void *ptr, udim_t bytes, const json &props = json());

}  // namespace cuda
}  // namespace occa
