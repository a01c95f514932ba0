// Stands in for libamdhip64 and libhiprtc on an NVIDIA GPU, so that the HIP back end and its generated code can run
// where there is no AMD GPU. It says nothing about AMD's own runtime. docs/backends.md shows how to use it.
//
// The numbers and layouts here are those of ROCm 6.3's headers. Statuses pass through: the two agree on all we test for.

#include <cuda.h>
#include <nvrtc.h>
#include <stdio.h>
#include <string.h>

#define FORWARD(hip, cuda, parameters, arguments) int hip parameters { return cuda arguments; }

FORWARD(hipInit, cuInit, (unsigned flags), (flags))
FORWARD(hipDrvGetErrorString, cuGetErrorString, (int error, const char **text), (error, text))
FORWARD(hipGetDeviceCount, cuDeviceGetCount, (int *count), (count))
FORWARD(hipDeviceGet, cuDeviceGet, (int *device, int number), (device, number))
FORWARD(hipDeviceGetName, cuDeviceGetName, (char *name, int size, int device), (name, size, device))
FORWARD(hipDeviceTotalMem, cuDeviceTotalMem, (size_t *bytes, int device), (bytes, device))

int hipSetDevice(int device) {
  static _Thread_local CUcontext contexts[64];
  CUresult status = contexts[device] ? CUDA_SUCCESS : cuDevicePrimaryCtxRetain(&contexts[device], device);
  return status ? status : cuCtxSetCurrent(contexts[device]);
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
  static const CUdevice_attribute as_cuda[128] = {
      [26] = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,       [27] = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
      [28] = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,       [29] = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
      [30] = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,        [31] = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
      [56] = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, [63] = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
      [74] = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
  };
  return cuDeviceGetAttribute(value, as_cuda[attribute], device);
}

int hipGetDevicePropertiesR0600(char *properties, int device) {
  memset(properties, 0, 1472);
  strcpy(properties + 1160, "gfx90a:sramecc+:xnack-");
  return 0;
}

FORWARD(hipMalloc, cuMemAlloc, (CUdeviceptr *out, size_t bytes), (out, bytes))
FORWARD(hipFree, cuMemFree, (CUdeviceptr buffer), (buffer))
FORWARD(hipHostMalloc, cuMemHostAlloc, (void **out, size_t bytes, unsigned flags), (out, bytes, flags))
FORWARD(hipHostFree, cuMemFreeHost, (void *buffer), (buffer))
FORWARD(hipMemcpyHtoDAsync, cuMemcpyHtoDAsync, (CUdeviceptr to, void *from, size_t n, CUstream s), (to, from, n, s))
FORWARD(hipMemcpyDtoHAsync, cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t n, CUstream s), (to, from, n, s))
FORWARD(hipMemcpyDtoDAsync, cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s), (to, from, n, s))
FORWARD(hipMemsetD8Async, cuMemsetD8Async, (CUdeviceptr to, unsigned char byte, size_t n, CUstream s), (to, byte, n, s))
FORWARD(hipMemsetD32Async, cuMemsetD32Async, (CUdeviceptr to, int word, size_t n, CUstream s), (to, word, n, s))

FORWARD(hipStreamCreateWithFlags, cuStreamCreate, (CUstream *out, unsigned flags), (out, flags))
FORWARD(hipStreamDestroy, cuStreamDestroy, (CUstream stream), (stream))
FORWARD(hipStreamSynchronize, cuStreamSynchronize, (CUstream stream), (stream))
FORWARD(hipStreamWaitEvent, cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), (stream, event, flags))

FORWARD(hipEventCreateWithFlags, cuEventCreate, (CUevent *out, unsigned flags), (out, flags))
FORWARD(hipEventDestroy, cuEventDestroy, (CUevent event), (event))
FORWARD(hipEventRecord, cuEventRecord, (CUevent event, CUstream stream), (event, stream))
FORWARD(hipEventQuery, cuEventQuery, (CUevent event), (event))
FORWARD(hipEventSynchronize, cuEventSynchronize, (CUevent event), (event))
FORWARD(hipEventElapsedTime, cuEventElapsedTime, (float *ms, CUevent start, CUevent end), (ms, start, end))

FORWARD(hipModuleLoadData, cuModuleLoadData, (CUmodule *out, const void *code), (out, code))
FORWARD(hipModuleUnload, cuModuleUnload, (CUmodule module), (module))
FORWARD(hipModuleGetFunction, cuModuleGetFunction, (CUfunction *out, CUmodule in, const char *name), (out, in, name))
FORWARD(hipFuncGetAttribute, cuFuncGetAttribute, (int *value, int which, CUfunction function), (value, which, function))
FORWARD(hipModuleLaunchKernel, cuLaunchKernel,
        (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z, unsigned shared,
         CUstream stream, void **arguments, void **extra),
        (function, gx, gy, gz, x, y, z, shared, stream, arguments, extra))

FORWARD(hipStreamIsCapturing, cuStreamIsCapturing, (CUstream stream, int *out), (stream, (CUstreamCaptureStatus *)out))
FORWARD(hipThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (int *mode), ((CUstreamCaptureMode *)mode))
FORWARD(hipStreamBeginCapture, cuStreamBeginCapture, (CUstream stream, int mode), (stream, mode))
FORWARD(hipStreamEndCapture, cuStreamEndCapture, (CUstream stream, CUgraph *out), (stream, out))
FORWARD(hipGraphDestroy, cuGraphDestroy, (CUgraph graph), (graph))
FORWARD(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags,
        (CUgraphExec *out, CUgraph graph, unsigned long long flags), (out, graph, flags))
FORWARD(hipGraphLaunch, cuGraphLaunch, (CUgraphExec graph, CUstream stream), (graph, stream))
FORWARD(hipGraphExecDestroy, cuGraphExecDestroy, (CUgraphExec graph), (graph))

FORWARD(hiprtcVersion, nvrtcVersion, (int *major, int *minor), (major, minor))
FORWARD(hiprtcCreateProgram, nvrtcCreateProgram,
        (nvrtcProgram *out, const char *source, const char *name, int count, const char **headers, const char **names),
        (out, source, name, count, headers, names))
FORWARD(hiprtcDestroyProgram, nvrtcDestroyProgram, (nvrtcProgram *program), (program))
FORWARD(hiprtcGetProgramLogSize, nvrtcGetProgramLogSize, (nvrtcProgram program, size_t *size), (program, size))
FORWARD(hiprtcGetProgramLog, nvrtcGetProgramLog, (nvrtcProgram program, char *log), (program, log))
FORWARD(hiprtcGetCodeSize, nvrtcGetCUBINSize, (nvrtcProgram program, size_t *size), (program, size))
FORWARD(hiprtcGetCode, nvrtcGetCUBIN, (nvrtcProgram program, char *code), (program, code))

const char *hiprtcGetErrorString(int error) { return nvrtcGetErrorString(error); }

// Builds for the first GPU, whichever of AMD's was asked for.
int hiprtcCompileProgram(nvrtcProgram program, int count, const char **options) {
  int major = 8, minor = 0;
  cuInit(0);
  cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  char architecture[32];
  snprintf(architecture, sizeof architecture, "-arch=sm_%d%d", major, minor);
  const char *kept[count + 2];
  int length = 0;
  kept[length++] = architecture;
  kept[length++] = "-DunsafeAtomicAdd=atomicAdd";
  for (int i = 0; i < count; ++i) {
    if (strncmp(options[i], "--offload-arch", 14) && strncmp(options[i], "-O", 2)) kept[length++] = options[i];
  }
  return nvrtcCompileProgram(program, length, kept);
}
