// The tagged value itself: making, checking, printing and freeing one.

#include <cstring>

#include "handles.hpp"

using namespace occa;
using namespace occa::c;

// Each row is X(constructor, C type, tag, member of the union).
#define OKL_C_NUMBERS(X)                       \
  X(occaBool, bool, TAG_BOOL, int8_)           \
  X(occaInt8, int8_t, TAG_INT8, int8_)         \
  X(occaUInt8, uint8_t, TAG_UINT8, uint8_)     \
  X(occaInt16, int16_t, TAG_INT16, int16_)     \
  X(occaUInt16, uint16_t, TAG_UINT16, uint16_) \
  X(occaInt32, int32_t, TAG_INT32, int32_)     \
  X(occaUInt32, uint32_t, TAG_UINT32, uint32_) \
  X(occaInt64, int64_t, TAG_INT64, int64_)     \
  X(occaUInt64, uint64_t, TAG_UINT64, uint64_) \
  X(occaFloat, float, TAG_FLOAT, float_)       \
  X(occaDouble, double, TAG_DOUBLE, double_)

#define OKL_TAG_CONSTANT(name) const int OCCA_##name = TAG_##name;
OKL_TAGS(OKL_TAG_CONSTANT)

const occaType occaUndefined = {OCCA_C_TYPE_UNDEFINED_HEADER, TAG_UNDEFINED, 0, false, {0}};
const occaType occaDefault = tagged(TAG_DEFAULT, 0);
const occaType occaNull = tagged(TAG_NULL, 0);
const occaType occaTrue = tagged(TAG_BOOL, 1, sizeof(bool));
const occaType occaFalse = tagged(TAG_BOOL, 0, sizeof(bool));
const occaUDim_t occaAllBytes = UDIM_DEFAULT;

static std::string tagName(int type) {
#define OKL_TAG_NAME(name) "OCCA_" #name,
  static const char *const names[] = {OKL_TAGS(OKL_TAG_NAME)};
  return names[type >= 0 && type <= TAG_JSON ? type : TAG_UNDEFINED];
}

void c::exitWithError(const char *function) {
  std::string cause = "an unknown exception was thrown";
  try {
    throw;
  } catch (const std::exception &failure) {
    cause = failure.what();
  } catch (...) {
  }
  internal::printDiagnostic(std::string("okl: error in ") + function + ": " + cause + "\n");
  std::exit(EXIT_FAILURE);
}

occaType c::taggedPointer(tag type, const void *pointer, occaUDim_t bytes) {
  occaType result = tagged(type, 0, bytes);
  result.value.ptr = static_cast<char *>(const_cast<void *>(pointer));
  return result;
}

std::string c::describe(const occaType &value) {
  if (!occaIsUndefined(value)) {
    return tagName(value.type);
  }
  if (value.magicHeader != OCCA_C_TYPE_UNDEFINED_HEADER) {
    return "a value that was never set, or is no occaType";
  }
  return value.type == TAG_UNDEFINED ? "occaUndefined" : "an " + tagName(value.type) + " that has been freed";
}

void c::require(const occaType &value, tag type) {
  if (occaIsUndefined(value) || value.type != type) {
    internal::fail("expected " + tagName(type) + ", but got " + describe(value));
  }
}

std::string c::toText(const char *text, const char *meaning) {
  if (!text) {
    internal::fail(std::string(meaning) + " is a null pointer");
  }
  return text;
}

const char *c::newText(const std::string &text) {
  const char *copy = strdup(text.c_str());
  if (!copy) {
    throw std::bad_alloc();
  }
  return copy;
}

primitive c::toNumber(const occaType &value) {
  switch (occaIsUndefined(value) ? TAG_UNDEFINED : value.type) {
#define OKL_READ(constructor, T, TAG, member) \
  case TAG: return static_cast<T>(value.value.member);
    OKL_C_NUMBERS(OKL_READ)
    default: return primitive();
  }
}

bool occaIsUndefined(occaType value) { return value.magicHeader != OCCA_C_TYPE_MAGIC_HEADER; }
bool occaIsDefault(occaType value) { return !occaIsUndefined(value) && value.type == TAG_DEFAULT; }
bool occaIsNull(occaType value) { return !occaIsUndefined(value) && value.type == TAG_NULL; }

#define OKL_CONSTRUCTOR(constructor, T, TAG, member) \
  occaType constructor(T number) {                   \
    occaType result = tagged(TAG, 0, sizeof(T));     \
    result.value.member = number;                    \
    return result;                                   \
  }
OKL_C_NUMBERS(OKL_CONSTRUCTOR)

occaType occaChar(char value) { return occaInt8(value); }
occaType occaUChar(unsigned char value) { return occaUInt8(value); }
occaType occaShort(short value) { return occaInt16(value); }
occaType occaUShort(unsigned short value) { return occaUInt16(value); }
occaType occaInt(int value) { return occaInt32(value); }
occaType occaUInt(unsigned int value) { return occaUInt32(value); }
occaType occaLong(long value) { return occaInt64(value); }
occaType occaULong(unsigned long value) { return occaUInt64(value); }

occaType occaPtr(const void *value) { return taggedPointer(TAG_PTR, value); }
occaType occaStruct(const void *value, occaUDim_t bytes) { return taggedPointer(TAG_STRUCT, value, bytes); }

occaType occaString(const char *text) try { return taggedPointer(TAG_STRING, text, toText(text, "the text").size()); }
OKL_OR_EXIT

occaType occaJsonGetNumber(occaJson json, int type) try {
  const primitive &number = toJson(json).number();
  switch (type) {
#define OKL_CONVERT(constructor, T, TAG, member) \
  case TAG: return constructor(number.to<T>());
    OKL_C_NUMBERS(OKL_CONVERT)
    default: return occaUndefined;
  }
}
OKL_OR_EXIT

void occaFree(occaType *value) try {
  if (!value) {
    internal::fail("the address of the value is a null pointer");
  }
  if (occaIsUndefined(*value)) {
    return;
  }
  switch (value->type) {
    case TAG_DEVICE: peek<device>(*value).free(); break;
    case TAG_KERNEL: peek<kernel>(*value).free(); break;
    case TAG_MEMORY: peek<memory>(*value).free(); break;
    case TAG_MEMORYPOOL: peek<memoryPool>(*value).free(); break;
    case TAG_STREAM: peek<stream>(*value).free(); break;
    case TAG_STREAMTAG: peek<streamTag>(*value).free(); break;
    case TAG_DTYPE: releaseDtype(*value); break;
    default: break;
  }
  // Other handles may share a view, which therefore lasts as long as its owner.
  if (value->type != TAG_JSON || value->needsFree) {
    releaseJson(*value);
  }
  value->magicHeader = OCCA_C_TYPE_UNDEFINED_HEADER;
}
OKL_OR_EXIT

template <class Handle>
static json summary(const occaType &value) {
  const Handle handle = peek<Handle>(value);
  if (!handle.isInitialized()) {
    return json{{"initialized", false}};
  }
  return json{{"mode", handle.mode()}, {"props", handle.properties()}};
}

void occaPrintTypeInfo(occaType value) try {
  const int type = occaIsUndefined(value) ? TAG_UNDEFINED : value.type;
  json info;
  switch (type) {
    case TAG_STRUCT: info["bytes"] = value.bytes; break;
    case TAG_STRING: info["value"] = value.value.ptr; break;
    case TAG_JSON: info["value"] = toJson(value); break;
    case TAG_DTYPE: info["dtype"] = toDtype(value).toJson(); break;
    case TAG_DEVICE: info = summary<device>(value); break;
    case TAG_KERNEL: info = summary<kernel>(value); break;
    case TAG_MEMORY: info = summary<memory>(value); break;
    case TAG_MEMORYPOOL: info = summary<memoryPool>(value); break;
    case TAG_STREAM: info = summary<stream>(value); break;
    default: break;
  }
  if (!toNumber(value).isNaN()) {
    info["value"] = toNumber(value);
  }
  info["type"] = tagName(type);
  internal::printOutput(info.dump() + "\n");
}
OKL_OR_EXIT
