/* OCCA's C interface, implemented by okl.
 *
 * A handle lives until `occaFree`. Wherever properties are taken, `occaDefault` means none. An error prints its cause
 * and ends the program with a failure status. */
#pragma once

#include <occa/c/base.h>
#include <occa/c/device.h>
#include <occa/c/dtype.h>
#include <occa/c/io.h>
#include <occa/c/json.h>
#include <occa/c/kernel.h>
#include <occa/c/memory.h>
#include <occa/c/memoryPool.h>
#include <occa/c/properties.h>
#include <occa/c/stream.h>

/* Launches a kernel, as in `occaKernelRun(add, occaInt(n), a, b, sum)`. */
#define occaKernelRun(kernel, ...)                                                              \
  do {                                                                                          \
    occaType oklArguments[] = {__VA_ARGS__};                                                    \
    occaKernelRunWithArgs(kernel, (int)(sizeof oklArguments / sizeof(occaType)), oklArguments); \
  } while (0)
