/* The members of occa::kernel. */
#pragma once

#include <occa/c/types.h>
#include <stdarg.h>

OCCA_START_EXTERN_C

bool occaKernelIsInitialized(occaKernel kernel);
occaJson occaKernelGetProperties(occaKernel kernel);
occaDevice occaKernelGetDevice(occaKernel kernel);
const char *occaKernelName(occaKernel kernel);
const char *occaKernelSourceFilename(occaKernel kernel);
const char *occaKernelBinaryFilename(occaKernel kernel);

/* The caller frees these two. */
const char *occaKernelHash(occaKernel kernel);
const char *occaKernelFullHash(occaKernel kernel);

int occaKernelMaxDims(occaKernel kernel);
occaDim occaKernelMaxOuterDims(occaKernel kernel);
occaDim occaKernelMaxInnerDims(occaKernel kernel);
void occaKernelSetRunDims(occaKernel kernel, occaDim outerDims, occaDim innerDims);

void occaKernelPushArg(occaKernel kernel, occaType arg);
void occaKernelClearArgs(occaKernel kernel);
void occaKernelRunFromArgs(occaKernel kernel);

/* Each argument is an occaType. They replace those that were pushed. */
void occaKernelRunN(occaKernel kernel, int argc, ...);
void occaKernelVaRun(occaKernel kernel, int argc, va_list args);
void occaKernelRunWithArgs(occaKernel kernel, int argc, occaType *args);

OCCA_END_EXTERN_C
