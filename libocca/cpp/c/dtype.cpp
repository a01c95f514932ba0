#include <mutex>

#include "handles.hpp"

using namespace occa;
using namespace occa::c;

// The built-in dtypes in the order of their numbers, which fortran/occa.f90 repeats. Each row is X(C name, C++ name).
// clang-format off
#define OKL_C_VECTORS(X, Name, name) X(Name##2, name##2) X(Name##3, name##3) X(Name##4, name##4)
#define OKL_C_DTYPES(X)                                                                            \
  X(None, none) X(Void, void_) X(Byte, byte) X(Bool, bool_)                                        \
  X(Char, char_) X(Short, short_) X(Int, int_) X(Long, long_) X(Float, float_) X(Double, double_)  \
  X(Int8, int8) X(Uint8, uint8) X(Int16, int16) X(Uint16, uint16)                                  \
  X(Int32, int32) X(Uint32, uint32) X(Int64, int64) X(Uint64, uint64)                              \
  OKL_C_VECTORS(X, Char, char) OKL_C_VECTORS(X, Uchar, uchar)                                      \
  OKL_C_VECTORS(X, Short, short) OKL_C_VECTORS(X, Ushort, ushort)                                  \
  OKL_C_VECTORS(X, Int, int) OKL_C_VECTORS(X, Uint, uint)                                          \
  OKL_C_VECTORS(X, Long, long) OKL_C_VECTORS(X, Ulong, ulong)                                      \
  OKL_C_VECTORS(X, Float, float) OKL_C_VECTORS(X, Double, double)
// clang-format on

namespace {

#define OKL_DTYPE_NUMBER(Name, name) number##Name,
enum dtypeNumber { OKL_C_DTYPES(OKL_DTYPE_NUMBER) builtinCount };

/// The dtypes that C has handles to. Numbers are never reused.
struct dtypeTable {
  std::mutex lock;
  uint64_t nextNumber = builtinCount;
#define OKL_DTYPE_ROW(Name, name) {number##Name, dtype::name},
  std::map<uint64_t, dtype_t> dtypes = {OKL_C_DTYPES(OKL_DTYPE_ROW)};
};

/// It is never destroyed, so that `atexit` functions may free their handles.
dtypeTable &dtypes() {
  static auto *table = new dtypeTable;
  return *table;
}

occaDtype newDtype(const dtype_t &type) {
  dtypeTable &table = dtypes();
  const std::lock_guard<std::mutex> guard(table.lock);
  const uint64_t number = table.nextNumber++;
  table.dtypes[number] = type;
  return tagged(TAG_DTYPE, number, sizeof(void *), true);
}

}  // namespace

#define OKL_DTYPE_CONSTANT(Name, name) const occaDtype occaDtype##Name = tagged(TAG_DTYPE, number##Name);
OKL_C_DTYPES(OKL_DTYPE_CONSTANT)

dtype_t &c::toDtype(const occaDtype &handle) {
  require(handle, TAG_DTYPE);
  dtypeTable &table = dtypes();
  const std::lock_guard<std::mutex> guard(table.lock);
  const auto found = table.dtypes.find(handle.value.uint64_);
  if (found == table.dtypes.end()) {
    internal::fail("this OCCA_DTYPE has been freed");
  }
  return found->second;
}

void c::releaseDtype(const occaDtype &handle) {
  if (handle.value.uint64_ >= builtinCount) {
    const std::lock_guard<std::mutex> guard(dtypes().lock);
    dtypes().dtypes.erase(handle.value.uint64_);
  }
}

occaDtype occaCreateDtype(const char *name, int bytes) try {
  return newDtype(dtype_t(toText(name, "the name"), bytes));
}
OKL_OR_EXIT

occaDtype occaCreateDtypeTuple(occaDtype element, int size) try {
  return newDtype(dtype_t::tuple(toDtype(element), size));
}
OKL_OR_EXIT

void occaDtypeAddField(occaDtype type, const char *field, occaDtype fieldType) try {
  toDtype(type).addField(toText(field, "the field's name"), toDtype(fieldType));
}
OKL_OR_EXIT

void occaDtypeRegisterType(occaDtype type) try { toDtype(type).registerType(); }
OKL_OR_EXIT

const char *occaDtypeName(occaDtype type) try { return toDtype(type).name().c_str(); }
OKL_OR_EXIT

int occaDtypeBytes(occaDtype type) try { return toDtype(type).bytes(); }
OKL_OR_EXIT

bool occaDtypeIsRegistered(occaDtype type) try { return toDtype(type).isRegistered(); }
OKL_OR_EXIT

bool occaDtypesAreEqual(occaDtype a, occaDtype b) try { return toDtype(a) == toDtype(b); }
OKL_OR_EXIT

bool occaDtypesMatch(occaDtype a, occaDtype b) try { return toDtype(a).matches(toDtype(b)); }
OKL_OR_EXIT

occaDtype occaDtypeFromJson(occaJson description) try { return newDtype(dtype_t::fromJson(toJson(description))); }
OKL_OR_EXIT

occaDtype occaDtypeFromJsonString(const char *text) try {
  return newDtype(dtype_t::fromJson(toText(text, "the text")));
}
OKL_OR_EXIT

occaJson occaDtypeToJson(occaDtype type) try { return newJson(toDtype(type).toJson()); }
OKL_OR_EXIT
