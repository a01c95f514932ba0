// A stand-in for libamdhip64 and libhiprtc with two devices, on which kernels do nothing. It counts what is alive,
// fails a chosen call, and aborts if a handle is used after its release or while another device is current.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum Kind { FREED, BUFFER, PINNED, STREAM, EVENT, MODULE, CAPTURE, GRAPH };
enum { INJECTED = 999, NOT_FOUND = 500, MAX_HANDLES = 4096 };

static struct { void *handle; enum Kind kind; int device; } handles[MAX_HANDLES];
static int current_device;
static void *capturing;

// The test reads and sets these.
long mock_calls, mock_fail_at = -1, mock_alive, mock_launches, mock_graph_launches, mock_coarse_launches;
long mock_captured_launches;

// If it is 1, a compile makes it 2 and then waits for a 0, though not for ever.
volatile long mock_stall;

static int status(void) { return mock_calls++ == mock_fail_at ? INJECTED : 0; }

#define MAY_FAIL if (status()) return INJECTED

static int find(const void *handle, enum Kind kind) {
  for (int i = 0; i < MAX_HANDLES; ++i) {
    if (handles[i].handle == handle && handles[i].kind == kind && handles[i].device == current_device) return i;
  }
  fprintf(stderr, "mock HIP: %p is not a live handle of kind %d on device %d\n", handle, kind, current_device);
  abort();
}

static int make(void **out, enum Kind kind, size_t bytes) {
  MAY_FAIL;
  int i = 0;
  while (handles[i].kind != FREED) ++i;
  *out = handles[i].handle = aligned_alloc(64, (bytes + 63) / 64 * 64);
  handles[i].kind = kind;
  handles[i].device = current_device;
  ++mock_alive;
  return 0;
}

// A release that fails has still released, so that trying again is a fault.
static int release(void *handle, enum Kind kind) {
  handles[find(handle, kind)].kind = FREED;
  free(handle);
  --mock_alive;
  return status();
}

static int use(const void *handle, enum Kind kind) { return find(handle, kind), status(); }

static int copy(void *to, const void *from, size_t bytes, void *stream) {
  if (use(stream, STREAM)) return INJECTED;
  if (stream != capturing) memcpy(to, from, bytes);
  return 0;
}

int hipInit(unsigned flags) { return status(); }
int hipDrvGetErrorString(int error, const char **text) { return *text = "injected", 0; }
int hipGetDeviceCount(int *count) { return *count = 2, status(); }
int hipDeviceGet(int *device, int number) { return *device = number, status(); }
int hipSetDevice(int device) { return current_device = device, status(); }
int hipDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Mock %d", device), status(); }
int hipDeviceTotalMem(size_t *bytes, int device) { return *bytes = 1 << 30, status(); }
int hipDeviceGetAttribute(int *value, int attribute, int device) {
  const int max_shared_bytes = 74;
  return *value = attribute == max_shared_bytes ? 64 << 10 : 1024 << device, status();
}
int hipGetDevicePropertiesR0600(char *properties, int device) {
  return strcpy(properties + 1160, device == 0 ? "gfx90a:sramecc+:xnack-" : "gfx1100"), status();
}

int hipMalloc(void **out, size_t bytes) { return bytes > 1 << 20 ? 2 : make(out, BUFFER, bytes); }
int hipFree(void *buffer) { return release(buffer, BUFFER); }
int hipHostMalloc(void **out, size_t bytes, unsigned flags) { return make(out, PINNED, bytes); }
int hipHostFree(void *buffer) { return release(buffer, PINNED); }
int hipMemcpyHtoDAsync(void *to, void *from, size_t bytes, void *stream) { return copy(to, from, bytes, stream); }
int hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, void *stream) { return copy(to, from, bytes, stream); }
int hipMemcpyDtoDAsync(void *to, void *from, size_t bytes, void *stream) { return copy(to, from, bytes, stream); }
int hipMemsetD8Async(void *to, uint8_t byte, size_t count, void *stream) {
  return memset(to, byte, count), use(stream, STREAM);
}
int hipMemsetD32Async(int *to, int word, size_t count, void *stream) {
  while (count--) *to++ = word;
  return use(stream, STREAM);
}

int hipStreamCreateWithFlags(void **out, unsigned flags) { return make(out, STREAM, 1); }
int hipStreamDestroy(void *stream) { return stream == capturing ? abort(), 0 : release(stream, STREAM); }
int hipStreamSynchronize(void *stream) { return use(stream, STREAM); }
int hipStreamWaitEvent(void *stream, void *event, unsigned flags) { return find(event, EVENT), use(stream, STREAM); }

int hipEventCreateWithFlags(void **out, unsigned flags) { return make(out, EVENT, 1); }
int hipEventDestroy(void *event) { return release(event, EVENT); }
int hipEventRecord(void *event, void *stream) { return find(event, EVENT), use(stream, STREAM); }
// Never ready, so that whatever is dropped has to be kept.
int hipEventQuery(void *event) { return use(event, EVENT) ? INJECTED : 600; }
int hipEventSynchronize(void *event) { return use(event, EVENT); }
int hipEventElapsedTime(float *ms, void *start, void *end) { return *ms = 1, find(start, EVENT), use(end, EVENT); }

// A program's code is its source, and a function is the module that mentions its name. For the coarse-grained form of
// an entry point, the lowest bit of that address is set.
int hipModuleLoadData(void **out, const char *code) {
  return make(out, MODULE, strlen(code) + 1) ? INJECTED : (strcpy(*out, code), 0);
}
int hipModuleUnload(void *module) { return release(module, MODULE); }
int hipModuleGetFunction(void **out, void *module, const char *name) {
  *out = (char *)module + (strstr(name, "_coarse") != NULL);
  return use(module, MODULE) ? INJECTED : strstr(module, name) ? 0 : NOT_FOUND;
}
int hipFuncGetAttribute(int *value, int attribute, void *function) { return *value = 1024, use(function, MODULE); }
int hipModuleLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                          unsigned shared, void *stream, void **arguments, void **extra) {
  const int is_coarse = (uintptr_t)function & 1;
  mock_coarse_launches += is_coarse;
  mock_captured_launches += stream == capturing;
  return mock_launches += stream != capturing, find((char *)function - is_coarse, MODULE), use(stream, STREAM);
}

int hipStreamIsCapturing(void *stream, int *out) { return *out = stream == capturing, use(stream, STREAM); }
int hipThreadExchangeStreamCaptureMode(int *mode) { return 0; }
int hipStreamBeginCapture(void *stream, int mode) { return use(stream, STREAM) ? INJECTED : (capturing = stream, 0); }
int hipStreamEndCapture(void *stream, void **out) { return capturing = NULL, make(out, CAPTURE, 1); }
int hipGraphDestroy(void *capture) { return release(capture, CAPTURE); }
int hipGraphInstantiateWithFlags(void **out, void *capture, unsigned long long flags) {
  return find(capture, CAPTURE), make(out, GRAPH, 1);
}
int hipGraphLaunch(void *graph, void *stream) { return ++mock_graph_launches, find(graph, GRAPH), use(stream, STREAM); }
int hipGraphExecDestroy(void *graph) { return release(graph, GRAPH); }

int hiprtcVersion(int *major, int *minor) { return *major = 9, *minor = 0; }
const char *hiprtcGetErrorString(int error) { return "injected"; }
int hiprtcCreateProgram(char **out, const char *source, const char *name, int count, char **headers, char **names) {
  MAY_FAIL;
  return ++mock_alive, *out = strdup(source), 0;
}
int hiprtcCompileProgram(char *program, int count, const char **options) {
  if (mock_stall == 1) mock_stall = 2;
  for (int waits = 0; mock_stall && waits < 60000; ++waits) usleep(1000);
  mock_stall = 0;
  return status();
}
int hiprtcDestroyProgram(char **program) { return --mock_alive, free(*program), status(); }
int hiprtcGetProgramLogSize(char *program, size_t *size) { return *size = 0, status(); }
int hiprtcGetProgramLog(char *program, char *log) { return status(); }
int hiprtcGetCodeSize(char *program, size_t *size) { return *size = strlen(program) + 1, status(); }
int hiprtcGetCode(char *program, char *code) { return strcpy(code, program), status(); }
