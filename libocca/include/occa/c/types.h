/* The tagged value that stands for every number and handle. */
#pragma once

#include <occa/c/defines.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

OCCA_START_EXTERN_C

typedef int64_t occaDim_t;
typedef uint64_t occaUDim_t;

typedef struct {
  occaUDim_t x, y, z;
} occaDim;

typedef struct {
  int magicHeader;
  /* One of the tags below. */
  int type;
  occaUDim_t bytes;
  /* False for JSON that belongs to something else, and for the built-in dtypes. */
  bool needsFree;
  union {
    uint64_t uint64_;
    uint32_t uint32_;
    uint16_t uint16_;
    uint8_t uint8_;
    int64_t int64_;
    int32_t int32_;
    int16_t int16_;
    int8_t int8_;
    float float_;
    double double_;
    char *ptr;
  } value;
} occaType;

typedef occaType occaDevice, occaKernel, occaMemory, occaMemoryPool, occaStream, occaStreamTag, occaDtype, occaJson;
typedef occaType occaKernelBuilder, occaScope;

extern const int OCCA_UNDEFINED, OCCA_DEFAULT, OCCA_NULL, OCCA_PTR, OCCA_STRUCT, OCCA_STRING;
extern const int OCCA_BOOL, OCCA_FLOAT, OCCA_DOUBLE;
extern const int OCCA_INT8, OCCA_UINT8, OCCA_INT16, OCCA_UINT16, OCCA_INT32, OCCA_UINT32, OCCA_INT64, OCCA_UINT64;
extern const int OCCA_DEVICE, OCCA_KERNEL, OCCA_MEMORY, OCCA_MEMORYPOOL, OCCA_STREAM, OCCA_STREAMTAG;
extern const int OCCA_DTYPE, OCCA_JSON, OCCA_KERNELBUILDER, OCCA_SCOPE;

extern const occaType occaUndefined, occaDefault, occaNull, occaTrue, occaFalse;

/* As a count, this means the whole of a memory. */
extern const occaUDim_t occaAllBytes;

bool occaIsUndefined(occaType value);
bool occaIsDefault(occaType value);
bool occaIsNull(occaType value);

occaType occaBool(bool value);
occaType occaInt8(int8_t value);
occaType occaUInt8(uint8_t value);
occaType occaInt16(int16_t value);
occaType occaUInt16(uint16_t value);
occaType occaInt32(int32_t value);
occaType occaUInt32(uint32_t value);
occaType occaInt64(int64_t value);
occaType occaUInt64(uint64_t value);
occaType occaChar(char value);
occaType occaUChar(unsigned char value);
occaType occaShort(short value);
occaType occaUShort(unsigned short value);
occaType occaInt(int value);
occaType occaUInt(unsigned int value);
occaType occaLong(long value);
occaType occaULong(unsigned long value);
occaType occaFloat(float value);
occaType occaDouble(double value);

/* These keep the pointer, and do not copy what it points to. */
occaType occaPtr(const void *value);
occaType occaStruct(const void *value, occaUDim_t bytes);
occaType occaString(const char *text);

/* Releases what the value owns, and makes it undefined. Freeing it again does nothing. */
void occaFree(occaType *value);

void occaPrintTypeInfo(occaType value);

OCCA_END_EXTERN_C
