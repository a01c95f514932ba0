/* The C interface. With an argument, the program makes the mistake of that name, which must end it. */

#include <occa.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition)                                              \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      abort();                                                        \
    }                                                                 \
  } while (0)

typedef struct {
  int scale, shift;
} affine;

static occaKernel buildAffine(void) {
  const char *source =
      "typedef struct { int scale, shift; } Affine;\n"
      "@kernel void apply(int n, Affine by, bool negate, const int *unused, int *x) {\n"
      "  for (int i = 0; i < n; ++i; @tile(TILE, @outer, @inner))\n"
      "    x[i] = (negate ? -1 : 1) * (by.scale * x[i] + by.shift) + (unused != 0);\n"
      "}\n";
  occaJson props = occaCreateJson();
  occaJsonObjectSet(props, "defines/TILE", occaInt(16));
  occaKernel kernel = occaBuildKernelFromString(source, "apply", props);
  occaFree(&props);
  return kernel;
}

static int intOf(occaJson number) { return occaJsonGetNumber(number, OCCA_INT32).value.int32_; }

static void jsonHasViews(void) {
  occaJson root = occaJsonParse("{list: [1, 'two'], nothing: null}");
  occaJson list = occaJsonObjectGet(root, "list", occaUndefined);
  occaJson first = occaJsonArrayGet(list, 0);
  for (int i = 0; i < 100; ++i) {
    occaJsonArrayPush(list, occaDouble(i));
  }
  CHECK(intOf(first) == 1 && occaJsonArraySize(list) == 102);
  CHECK(strcmp(occaJsonGetString(occaJsonArrayGet(list, 1)), "two") == 0);
  CHECK(occaJsonObjectGet(root, "nothing", occaUndefined).type == OCCA_NULL);
  CHECK(occaIsDefault(occaJsonObjectGet(root, "absent", occaDefault)));

  occaJsonArrayClear(list);
  occaJsonArrayInsert(list, 0, occaTrue);
  occaFree(&list);
  const char *text = occaJsonDump(root, 0);
  CHECK(strcmp(text, "{\"list\": [true], \"nothing\": null}") == 0);
  free((void *)text);
  occaFree(&root);
  occaFree(&root);

  occaProperties old = occaCreatePropertiesFromString("mode: 'Serial', device_id: 4");
  CHECK(intOf(occaPropertiesGet(old, "device_id", occaUndefined)) == 4);
  occaFree(&old);
}

static void dtypesAreBuilt(void) {
  occaDtype pair = occaCreateDtype("pair", 0);
  occaDtypeAddField(pair, "key", occaDtypeInt64);
  occaDtypeAddField(pair, "value", occaDtypeFloat2);
  occaDtypeRegisterType(pair);
  occaMemory pairs = occaTypedMalloc(3, pair, NULL, occaDefault);
  occaFree(&pair);
  CHECK(occaMemorySize(pairs) == (OKL_COPIES_COUNT_BYTES ? 48 : 3));
  occaFree(&pairs);

  occaDtype builtin = occaDtypeUint32;
  occaFree(&builtin);
  CHECK(occaDtypesAreEqual(occaDtypeUint32, occaDtypeInt));
}

static void kernelsRunOnMemory(void) {
  const occaUDim_t unit = OKL_COPIES_COUNT_BYTES ? sizeof(int) : 1;
  int host[] = {1, 2, 3, 4};
  affine by = {10, 5};
  occaKernel apply = buildAffine();
  occaMemory all = occaTypedMalloc(4, occaDtypeInt, host, occaDefault);
  occaMemory tail = occaMemorySlice(all, 2, occaAllBytes);

  occaKernelRun(apply, occaLong(2), occaStruct(&by, sizeof by), occaFalse, occaNull, tail);
  occaKernelRunN(apply, 5, occaInt(1), occaStruct(&by, sizeof by), occaTrue, occaNull, all);
  occaCopyMemToMem(all, tail, unit, unit, unit, occaDefault);
  occaCopyPtrToMem(tail, &by.shift, unit, unit, occaDefault);
  occaCopyMemToPtr(host, all, occaAllBytes, 0, occaDefault);
  CHECK(host[0] == -15 && host[1] == 45 && host[2] == 35 && host[3] == 5);

  /* The library under test counts elements, whatever this file's dialect is. */
  CHECK((occaMemorySize)(all) == 4 && occaMemorySize(all) == 4 * unit);

  const char *hash = occaKernelHash(apply);
  CHECK(strlen(hash) == 16 && strcmp(occaKernelName(apply), "apply") == 0);
  free((void *)hash);

  occaMemory copyOfHandle = all;
  occaFree(&all);
  CHECK(!occaMemoryIsInitialized(copyOfHandle) && *(int *)occaMemoryPtr(tail) == 35);
  occaFree(&tail);
  occaFree(&apply);

  occaMemory empty = occaMalloc(0, NULL, occaDefault);
  occaCopyPtrToMem(empty, host, occaAllBytes, 0, occaDefault);
  CHECK(occaIsUndefined(empty) && occaMemorySize(empty) == 0);
}

static void devicesOwnTheirResources(void) {
  occaDevice device = occaCreateDevice(occaString("{mode: 'Serial', memory: {colour: 3}}"));
  CHECK(intOf(occaJsonObjectGet(occaDeviceGetMemoryProperties(device), "colour", occaUndefined)) == 3);

  occaStream first = occaDeviceGetStream(device);
  occaDeviceSetStream(device, occaDeviceCreateStream(device, occaDefault));
  occaStreamTag start = occaDeviceTagStream(device);
  CHECK(occaDeviceTimeBetweenTags(device, start, occaDeviceTagStream(device)) >= 0);
  occaDeviceSetStream(device, first);

  occaMemoryPool pool = occaDeviceCreateMemoryPool(device, occaDefault);
  occaMemory reserved = occaMemoryPoolTypedReserve(pool, 100, occaDtypeDouble);
  CHECK(occaMemoryPoolNumReservations(pool) == 1 && occaMemoryPoolReserved(pool) >= 800);

  occaFree(&device);
  CHECK(!occaMemoryIsInitialized(reserved) && !occaMemoryPoolIsInitialized(pool));
  occaFree(&reserved);
}

static void shout(const char *text) { fprintf(stderr, "redirected: %s", text); }

static void makeMistake(const char *name) {
  int host[4] = {0};
  occaMemory memory = occaTypedMalloc(4, occaDtypeInt, NULL, occaDefault);
  occaJson json = occaJsonParse("{inner: {}}");
  if (strcmp(name, "freed") == 0) {
    occaFree(&memory);
    occaCopyMemToPtr(host, memory, 1, 0, occaDefault);
  } else if (strcmp(name, "stale") == 0) {
    occaMemory stale = memory;
    occaFree(&memory);
    /* The allocator is likely to give this the place of the freed one. */
    occaTypedMalloc(4, occaDtypeInt, NULL, occaDefault);
    occaCopyMemToPtr(host, stale, 1, 0, occaDefault);
  } else if (strcmp(name, "view") == 0) {
    occaJson inner = occaJsonObjectGet(json, "inner", occaUndefined);
    occaFree(&json);
    occaJsonIsObject(inner);
  } else if (strcmp(name, "zeroed") == 0) {
    static occaDevice neverSet;
    occaDeviceFinish(neverSet);
  } else if (strcmp(name, "kind") == 0) {
    occaKernelRun(json, memory);
  } else if (strcmp(name, "text") == 0) {
    occaBuildKernel(NULL, "name", occaDefault);
  } else if (strcmp(name, "range") == 0) {
    occaCopyMemToPtr(host, memory, 64, 0, occaDefault);
  } else if (strcmp(name, "source") == 0) {
    occaOverrideStderr(shout);
    occaBuildKernelFromString("@kernel void broken(", "broken", occaDefault);
  }
}

int main(int argc, char **argv) {
  if (argc > 1) {
    makeMistake(argv[1]);
    return 0;
  }
  jsonHasViews();
  dtypesAreBuilt();
  kernelsRunOnMemory();
  devicesOwnTheirResources();
  return 0;
}
