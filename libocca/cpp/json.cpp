// The tree of properties: its values, paths and merging. Its text is the business of json_text.cpp.

#include <mutex>
#include <occa/types/json.hpp>
#include <occa/utils/exception.hpp>

#include "support.hpp"

namespace occa {
namespace {

const char *describe(json::type_t type) {
  switch (type) {
    case json::null_: return "null";
    case json::number_: return "a number";
    case json::string_: return "a string";
    case json::array_: return "an array";
    case json::object_: return "an object";
    default: return "an uninitialised value";
  }
}

/// Takes the first key off a path. A backslash keeps the next character from ending the key.
std::string takeKey(const char *&path) {
  const char *start = path;
  while (*path && *path != '/') {
    path += path[0] == '\\' && path[1] ? 2 : 1;
  }
  const std::string key(start, path);
  if (*path == '/') {
    ++path;
  }
  return key;
}

/// The object that a string such as `"mode: 'CUDA'"` spells, or else the value itself. The objects are kept for good,
/// since indexing a constant string returns a reference into one.
const json &objectIfSpelled(const json &value) {
  if (!value.isString() || value.string().find_first_of(":{") == std::string::npos) {
    return value;
  }
  static std::mutex lock;
  static auto *objects = new jsonObject;
  try {
    const json parsed = json::parse(value.string());
    if (parsed.isObject()) {
      const std::lock_guard<std::mutex> guard(lock);
      return objects->emplace(value.string(), parsed).first->second;
    }
  } catch (const exception &) {
    // It is an ordinary string that happens to hold a colon.
  }
  return value;
}

const json *find(const json &root, const char *path) {
  const json *value = &objectIfSpelled(root);
  while (*path) {
    if (!value->isObject()) {
      return nullptr;
    }
    const auto member = value->object().find(takeKey(path));
    if (member == value->object().end()) {
      return nullptr;
    }
    value = &member->second;
  }
  return value;
}

void requireArray(const json &value, int index) {
  if (!value.isArray()) {
    internal::fail(std::string("only an array has numbered elements, and this is ") + describe(value.type));
  }
  if (index < 0) {
    internal::fail("an array has no element " + std::to_string(index));
  }
}

/// Numbers convert as in C, and every other value gives zero.
template <class T>
T toNumber(const json &value) {
  return value.isNumber() ? value.number().to<T>() : T();
}

template <>
bool toNumber(const json &value) {
  if (value.isNumber()) {
    return value.number();
  }
  return value.isArray() || value.isObject() || (value.isString() && !value.string().empty());
}

}  // namespace

json internal::asProperties(const json &properties) {
  if (properties.isObject()) {
    return properties;
  }
  if (properties.isNull() || (properties.size() == 0 && !properties.isNumber())) {
    return json(json::object_);
  }
  const json parsed = properties.isString() ? json::parse(properties.string()) : properties;
  if (!parsed.isObject()) {
    fail("properties must be an object, as in {mode: 'Serial'}, but are " + parsed.dump(0));
  }
  return parsed;
}

json::json(type_t initialType) : type(initialType) { value_.number = 0; }
json::json(const json &) = default;
json::json(json &&other) noexcept : type(other.type), value_(std::move(other.value_)) {}
json::~json() = default;

json::json(const primitive &number) : json(number_) { value_.number = number; }
json::json(const std::string &text) : json(string_) { value_.string = text; }
json::json(const hash_t &hash) : json(hash.getFullString()) {}
json::json(const jsonObject &members) : json(object_) { value_.object = members; }
json::json(const jsonArray &elements) : json(array_) { value_.array = elements; }
json::json(const std::string &path, const primitive &number) : json(object_) { (*this)[path] = number; }

json::json(const char *text) : json(text ? string_ : null_) {
  if (text) {
    value_.string = text;
  }
}

json::json(std::initializer_list<jsonKeyValue> members) : json(object_) {
  for (const jsonKeyValue &member : members) {
    (*this)[member.name] = member.value;
  }
}

jsonKeyValue::jsonKeyValue(const std::string &path, const json &member) : name(path), value(member) {}

jsonKeyValue::jsonKeyValue(const std::string &path, std::initializer_list<jsonKeyValue> members)
    : name(path), value(members) {}

json &json::operator=(const json &other) {
  // The copy comes first, because `other` may be one of this value's members.
  json copy(other);
  type = copy.type;
  value_ = std::move(copy.value_);
  return *this;
}

json &json::operator=(const primitive &number) { return *this = json(number); }
json &json::operator=(const char *text) { return *this = json(text); }
json &json::operator=(const std::string &text) { return *this = json(text); }
json &json::operator=(const hash_t &hash) { return *this = json(hash); }
json &json::operator=(const jsonObject &members) { return *this = json(members); }
json &json::operator=(const jsonArray &elements) { return *this = json(elements); }

#define OKL_CONVERSIONS(T, tag)                                    \
  json::json(T number) : json(primitive(number)) {}                \
  json &json::operator=(T number) { return *this = json(number); } \
  json::operator T() const { return toNumber<T>(*this); }
OKL_NUMBER_TYPES(OKL_CONVERSIONS)

bool json::isInitialized() const { return type != none_; }

dtype_t json::dtype() const {
  if (isNumber()) {
    return number().dtype();
  }
  return isNull() ? dtype::byte : dtype::none;
}

json &json::clear() { return *this = json(); }

json &json::as(type_t wanted) {
  if (isString() && wanted == object_) {
    *this = objectIfSpelled(*this);
  }
  if (type != wanted && type != none_) {
    clear();
  }
  type = wanted;
  return *this;
}

json &json::asBoolean() { return *this = isNumber() && number().to<bool>(); }

json &json::operator[](const char *path) {
  if (isString()) {
    *this = objectIfSpelled(*this);
  }
  json *value = this;
  const char *rest = path;
  while (*rest) {
    if (value->type != none_ && !value->isObject()) {
      const std::string owner = rest == path ? "the value" : "`" + std::string(path, rest - 1) + "`";
      internal::fail("there can be no `" + std::string(path) + "`, because " + owner + " is " + describe(value->type));
    }
    value = &value->asObject().object()[takeKey(rest)];
  }
  return *value;
}

const json &json::operator[](const char *path) const {
  static const json *const missing = new json;
  const json *member = find(*this, path);
  return member ? *member : *missing;
}

json &json::operator[](int index) {
  requireArray(*this, index);
  if (index >= size()) {
    array().resize(index, json(null_));
    array().emplace_back();
  }
  return array()[index];
}

const json &json::operator[](int index) const {
  requireArray(*this, index);
  if (index >= size()) {
    internal::fail("an array of " + std::to_string(size()) + " has no element " + std::to_string(index));
  }
  return array()[index];
}

bool json::has(const std::string &path) const { return find(*this, path.c_str()) != nullptr; }

json &json::remove(const std::string &path) {
  if (!has(path)) {
    return *this;
  }
  const char *rest = path.c_str();
  const char *lastKey = rest;
  std::string key;
  while (*rest) {
    lastKey = rest;
    key = takeKey(rest);
  }
  (*this)[std::string(path.c_str(), lastKey)].object().erase(key);
  return *this;
}

int json::size() const {
  switch (type) {
    case string_: return static_cast<int>(string().size());
    case array_: return static_cast<int>(array().size());
    case object_: return static_cast<int>(object().size());
    default: return 0;
  }
}

strVector json::keys() const {
  strVector names;
  for (const auto &member : object()) {
    names.push_back(member.first);
  }
  return names;
}

jsonArray json::values() const {
  jsonArray members;
  for (const auto &member : object()) {
    members.push_back(member.second);
  }
  return members;
}

json &json::operator+=(const json &other) {
  if (other.type == none_) {
    return *this;
  }
  // The copy is needed when `other` is this value or one of its members.
  const json addend = isObject() ? objectIfSpelled(other) : other;
  if (isString() && addend.isObject()) {
    *this = objectIfSpelled(*this);
  }
  if (type == none_) {
    type = addend.type;
  }
  if (isArray()) {
    array().push_back(addend);
  } else if (type != addend.type) {
    internal::fail(std::string("cannot add ") + describe(addend.type) + " to " + describe(type));
  } else if (isNumber()) {
    primitive::addEq(number(), addend.number());
  } else if (isString()) {
    string() += addend.string();
  } else if (isObject()) {
    mergeWithObject(addend.object());
  }
  return *this;
}

json json::operator+(const json &other) const {
  json sum(*this);
  sum += other;
  return sum;
}

void json::mergeWithObject(const jsonObject &members) {
  asObject();
  for (const auto &member : members) {
    json &existing = object()[member.first];
    if (existing.isObject() && member.second.isObject()) {
      existing.mergeWithObject(member.second.object());
    } else if (member.second.isInitialized()) {
      // A member that was only ever looked up overrides nothing.
      existing = member.second;
    }
  }
}

bool json::operator==(const json &other) const {
  if (type != other.type) {
    return false;
  }
  switch (type) {
    case number_: return primitive::equal(number(), other.number());
    case string_: return string() == other.string();
    case array_: return array() == other.array();
    case object_: return object() == other.object();
    default: return true;
  }
}

hash_t json::hash() const { return occa::hash(dump(0)); }

template <>
hash_t hash(const json &value) {
  return value.hash();
}

}  // namespace occa
