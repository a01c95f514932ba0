#include <mutex>

#include "handles.hpp"

using namespace occa;
using namespace occa::c;

namespace {

/// The JSON that C has handles to. Numbers are never reused.
class jsonTable {
 public:
  typedef std::function<const json &()> finder;

  /// It is never destroyed, so that `atexit` functions may free their handles.
  static jsonTable &instance() {
    static auto *table = new jsonTable;
    return *table;
  }

  uint64_t add(finder find) {
    const std::lock_guard<std::mutex> guard(lock);
    finders[++lastNumber] = find;
    return lastNumber;
  }

  /// Asking twice gives one number, so that a loop which reads a property does not grow the table.
  uint64_t addView(const occaType &owner, const std::string &name, finder find) {
    const std::lock_guard<std::mutex> guard(lock);
    uint64_t &number = views[ownerKey(owner.type, owner.value.uint64_)][name];
    if (number == 0) {
      number = ++lastNumber;
      finders[number] = find;
    }
    return number;
  }

  finder finderOf(uint64_t number) {
    const std::lock_guard<std::mutex> guard(lock);
    const auto found = finders.find(number);
    if (found == finders.end()) {
      internal::fail("this OCCA_JSON has been freed, or what it was part of has");
    }
    return found->second;
  }

  void release(const occaType &handle) {
    const std::lock_guard<std::mutex> guard(lock);
    erase(ownerKey(handle.type, handle.value.uint64_));
  }

 private:
  /// The tag and the value of a handle.
  typedef std::pair<int, uint64_t> ownerKey;

  std::mutex lock;
  uint64_t lastNumber = 0;
  std::map<uint64_t, finder> finders;
  std::map<ownerKey, std::map<std::string, uint64_t>> views;

  void erase(ownerKey owner) {
    if (owner.first == TAG_JSON) {
      finders.erase(owner.second);
    }
    for (const auto &view : views[owner]) {
      erase(ownerKey(TAG_JSON, view.second));
    }
    views.erase(owner);
  }
};

json &toContainer(const occaJson &handle, json::type_t type) {
  json &value = toJson(handle);
  if (!value.isInitialized()) {
    value = json(type);
  }
  if (value.type != type) {
    internal::fail(std::string("expected ") + (type == json::array_ ? "an array" : "an object") + ", but got " +
                   value.dump(0));
  }
  return value;
}

json &toObject(const occaJson &handle) { return toContainer(handle, json::object_); }

jsonArray &toArray(const occaJson &handle) { return toContainer(handle, json::array_).array(); }

json fromValue(const occaType &value) {
  const primitive number = toNumber(value);
  if (!number.isNaN()) {
    return number;
  }
  if (!occaIsUndefined(value)) {
    if (value.type == TAG_JSON) {
      return toJson(value);
    }
    if (value.type == TAG_STRING) {
      return json(value.value.ptr);
    }
    if (value.type == TAG_NULL || (value.type == TAG_PTR && !value.value.ptr)) {
      return json(json::null_);
    }
  }
  internal::fail("JSON cannot hold " + describe(value));
}

}  // namespace

json &c::toJson(const occaJson &handle) {
  require(handle, TAG_JSON);
  // C has no constant handles, and applications do change a device's properties through one.
  return const_cast<json &>(jsonTable::instance().finderOf(handle.value.uint64_)());
}

json c::toProperties(const occaJson &props) { return occaIsDefault(props) ? json() : toJson(props); }

occaJson c::newJson(const json &value) {
  if (value.isNull()) {
    return occaNull;
  }
  const auto owned = std::make_shared<json>(value);
  const uint64_t number = jsonTable::instance().add([owned]() -> const json & { return *owned; });
  return tagged(TAG_JSON, number, sizeof(void *), true);
}

occaJson c::jsonView(const occaType &owner, const std::string &name, std::function<const json &()> find) {
  if (find().isNull()) {
    return occaNull;
  }
  return tagged(TAG_JSON, jsonTable::instance().addView(owner, name, find));
}

void c::releaseJson(const occaType &handle) { jsonTable::instance().release(handle); }

occaJson occaCreateJson() try { return newJson(json()); }
OKL_OR_EXIT

occaJson occaJsonParse(const char *text) try { return newJson(json::parse(toText(text, "the text"))); }
OKL_OR_EXIT

occaJson occaJsonRead(const char *filename) try { return newJson(json::read(toText(filename, "the file's name"))); }
OKL_OR_EXIT

void occaJsonWrite(occaJson handle, const char *filename) try {
  toJson(handle).write(toText(filename, "the file's name"));
}
OKL_OR_EXIT

const char *occaJsonDump(occaJson handle, int indent) try { return newText(toJson(handle).dump(indent)); }
OKL_OR_EXIT

#define OKL_JSON_TYPE(Name, test)                                               \
  bool occaJsonIs##Name(occaJson handle) try { return toJson(handle).test(); }  \
  OKL_OR_EXIT                                                                   \
  void occaJsonCastTo##Name(occaJson handle) try { toJson(handle).as##Name(); } \
  OKL_OR_EXIT
OKL_JSON_TYPE(Boolean, isBool)
OKL_JSON_TYPE(Number, isNumber)
OKL_JSON_TYPE(String, isString)
OKL_JSON_TYPE(Array, isArray)
OKL_JSON_TYPE(Object, isObject)

bool occaJsonGetBoolean(occaJson handle) try { return toJson(handle).number().to<bool>(); }
OKL_OR_EXIT

const char *occaJsonGetString(occaJson handle) try { return toJson(handle).string().c_str(); }
OKL_OR_EXIT

occaType occaJsonObjectGet(occaJson handle, const char *key, occaType defaultValue) try {
  const std::string path = toText(key, "the key");
  if (!toObject(handle).has(path)) {
    return defaultValue;
  }
  return jsonView(handle, "/" + path, [handle, path]() -> const json & {
    if (!toJson(handle).has(path)) {
      internal::fail("the member `" + path + "` has been removed");
    }
    return toJson(handle)[path];
  });
}
OKL_OR_EXIT

void occaJsonObjectSet(occaJson handle, const char *key, occaType value) try {
  const json member = fromValue(value);
  toObject(handle)[toText(key, "the key")] = member;
}
OKL_OR_EXIT

bool occaJsonObjectHas(occaJson handle, const char *key) try { return toObject(handle).has(toText(key, "the key")); }
OKL_OR_EXIT

int occaJsonArraySize(occaJson handle) try { return static_cast<int>(toArray(handle).size()); }
OKL_OR_EXIT

occaType occaJsonArrayGet(occaJson handle, int index) try {
  // As in C++, asking for an element past the end grows the array.
  toContainer(handle, json::array_)[index];
  return jsonView(handle, std::to_string(index), [handle, index]() -> const json & {
    const json &array = toJson(handle);
    return array[index];
  });
}
OKL_OR_EXIT

void occaJsonArrayPush(occaJson handle, occaType value) try { toArray(handle).push_back(fromValue(value)); }
OKL_OR_EXIT

void occaJsonArrayPop(occaJson handle) try {
  if (toArray(handle).empty()) {
    internal::fail("the array is empty");
  }
  toArray(handle).pop_back();
}
OKL_OR_EXIT

void occaJsonArrayInsert(occaJson handle, int index, occaType value) try {
  jsonArray &array = toArray(handle);
  if (index < 0 || static_cast<size_t>(index) > array.size()) {
    internal::fail("an array of " + std::to_string(array.size()) + " has no place " + std::to_string(index));
  }
  array.insert(array.begin() + index, fromValue(value));
}
OKL_OR_EXIT

void occaJsonArrayClear(occaJson handle) try { toArray(handle).clear(); }
OKL_OR_EXIT

occaProperties occaCreateProperties() try { return newJson(json(json::object_)); }
OKL_OR_EXIT

occaProperties occaCreatePropertiesFromString(const char *text) try {
  return newJson(internal::asProperties(toText(text, "the text")));
}
OKL_OR_EXIT

occaType occaPropertiesGet(occaProperties props, const char *key, occaType defaultValue) {
  return occaJsonObjectGet(props, key, defaultValue);
}

void occaPropertiesSet(occaProperties props, const char *key, occaType value) { occaJsonObjectSet(props, key, value); }

bool occaPropertiesHas(occaProperties props, const char *key) { return occaJsonObjectHas(props, key); }
