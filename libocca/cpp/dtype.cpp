#include <algorithm>
#include <climits>
#include <occa/dtype.hpp>

#include "support.hpp"

namespace occa {

struct dtype_t::definition {
  enum kind_t { opaque, structure, tuple, enumeration, union_ };

  std::string name;
  int bytes = 0;
  bool isRegistered = false;
  kind_t kind = opaque;
  /// The names of the fields or enumerators.
  strVector names;
  /// The types of the fields, or the one type of a tuple's elements.
  dtypeVector parts;
  int tupleSize = 0;
};

// Each row is X(constant, name, bytes).
#define OKL_SCALARS(X)              \
  X(none, "none", 0)                \
  X(void_, "void", 0)               \
  X(byte, "byte", 1)                \
  X(memory, "occa::memory", 0)      \
  X(bool_, "bool", sizeof(bool))    \
  X(char_, "char", sizeof(char))    \
  X(short_, "short", sizeof(short)) \
  X(int_, "int", sizeof(int))       \
  X(long_, "long", sizeof(long))    \
  X(float_, "float", sizeof(float)) \
  X(double_, "double", sizeof(double))

// Each row is X(constant, scalar).
#define OKL_ALIASES(X) \
  X(int8, char_)       \
  X(uint8, char_)      \
  X(int16, short_)     \
  X(uint16, short_)    \
  X(int32, int_)       \
  X(uint32, int_)      \
  X(int64, long_)      \
  X(uint64, long_)

// Each row is X(constant, scalar, size).
#define OKL_SIZES(X, name, scalar) X(name##2, scalar, 2) X(name##3, scalar, 3) X(name##4, scalar, 4)
#define OKL_VECTORS(X)         \
  OKL_SIZES(X, char, char_)    \
  OKL_SIZES(X, uchar, char_)   \
  OKL_SIZES(X, short, short_)  \
  OKL_SIZES(X, ushort, short_) \
  OKL_SIZES(X, int, int_)      \
  OKL_SIZES(X, uint, int_)     \
  OKL_SIZES(X, long, long_)    \
  OKL_SIZES(X, ulong, long_)   \
  OKL_SIZES(X, float, float_)  \
  OKL_SIZES(X, double, double_)

namespace {

typedef dtype_t::definition definition;

// The first place is for a default-constructed dtype, which has no name and is not registered.
#define OKL_PLACE(constant, ...) constant,
enum class place { blank, OKL_SCALARS(OKL_PLACE) OKL_VECTORS(OKL_PLACE) };

definition define(const std::string &name, int bytes, bool isRegistered) {
  definition type;
  type.name = name;
  type.bytes = bytes;
  type.isRegistered = isRegistered;
  return type;
}

int checkedSize(int64_t bytes) {
  if (bytes < 0 || bytes > INT_MAX) {
    internal::fail("a dtype cannot have " + std::to_string(bytes) + " bytes");
  }
  return static_cast<int>(bytes);
}

void makeTuple(definition &type, const dtype_t &element, int size) {
  type.kind = definition::tuple;
  type.parts.push_back(element);
  type.tupleSize = size;
}

/// The definitions of the built-in dtypes, by place.
std::vector<definition> defineBuiltins() {
  std::vector<definition> table(1);
#define OKL_ADD_SCALAR(constant, name, bytes) table.push_back(define(name, bytes, true));
  OKL_SCALARS(OKL_ADD_SCALAR)
  const auto addVector = [&table](const char *name, place scalar, int size) {
    table.push_back(define(name, table[static_cast<int>(scalar)].bytes * size, true));
    makeTuple(table.back(), dtype_t(static_cast<dtype_t::builtinIndex>(scalar)), size);
  };
#define OKL_ADD_VECTOR(constant, scalar, size) addVector(#constant, place::scalar, size);
  OKL_VECTORS(OKL_ADD_VECTOR)
  return table;
}

void addName(definition &type, const std::string &name) {
  if (std::find(type.names.begin(), type.names.end(), name) != type.names.end()) {
    internal::fail("the dtype `" + type.name + "` already has a `" + name + "`");
  }
  type.names.push_back(name);
}

const strVector &namesOf(const definition &type, definition::kind_t kind, const char *description) {
  if (type.kind != kind) {
    internal::fail("the dtype `" + type.name + "` is not " + description);
  }
  return type.names;
}

const json &required(const json &description, const char *key, json::type_t type) {
  if (description[key].type != type) {
    internal::fail(std::string("`") + key + "` is missing or has the wrong type in the dtype " + description.dump(0));
  }
  return description[key];
}

}  // namespace

namespace dtype {
#define OKL_ALIAS(constant, target) const dtype_t constant(static_cast<dtype_t::builtinIndex>(place::target));
#define OKL_CONSTANT(constant, ...) OKL_ALIAS(constant, constant)
OKL_SCALARS(OKL_CONSTANT)
OKL_VECTORS(OKL_CONSTANT)
OKL_ALIASES(OKL_ALIAS)
}  // namespace dtype

const dtype_t &dtype_t::getBuiltin(const std::string &name) {
  static const struct {
    const char *name;
    const dtype_t *type;
  } builtins[] = {
#define OKL_BY_NAME(constant, name, bytes) {name, &dtype::constant},
#define OKL_BY_CONSTANT(constant, ...) {#constant, &dtype::constant},
      OKL_SCALARS(OKL_BY_NAME) OKL_ALIASES(OKL_BY_CONSTANT) OKL_VECTORS(OKL_BY_CONSTANT)};
  for (const auto &builtin : builtins) {
    if (name == builtin.name) {
      return *builtin.type;
    }
  }
  return dtype::none;
}

const definition &dtype_t::read() const {
  // The table is never destroyed, so that static destructors may use it.
  static const auto *const builtins = new std::vector<definition>(defineBuiltins());
  return custom ? *custom : (*builtins)[static_cast<int>(builtin)];
}

definition &dtype_t::edit() {
  if (!custom && isRegistered()) {
    internal::fail("the built-in dtype `" + name() + "` cannot be changed");
  }
  if (!isRegistered() && custom.use_count() != 1) {
    custom = std::make_shared<definition>(read());
  }
  return *custom;
}

dtype_t::dtype_t(const std::string &name, int bytes, bool registered)
    : builtin(), custom(std::make_shared<definition>(define(name, checkedSize(bytes), registered))) {}

dtype_t::dtype_t(const std::string &name, const dtype_t &other, bool registered) : dtype_t(other) {
  // Another name for a registered dtype is that same dtype, as with a typedef.
  if (!isRegistered()) {
    edit().name = name;
    edit().isRegistered = registered;
  }
}

dtype_t dtype_t::tuple(const dtype_t &element, int size, bool registered) {
  if (size < 1) {
    internal::fail("a tuple cannot have " + std::to_string(size) + " elements");
  }
  dtype_t type("", checkedSize(int64_t(element.bytes()) * size), registered);
  makeTuple(type.edit(), element, size);
  return type;
}

const std::string &dtype_t::name() const { return read().name; }
int dtype_t::bytes() const { return read().bytes; }
bool dtype_t::isRegistered() const { return read().isRegistered; }

void dtype_t::registerType() {
  if (!isRegistered()) {
    edit().isRegistered = true;
  }
}

bool dtype_t::isEnum() const { return read().kind == definition::enumeration; }
bool dtype_t::isStruct() const { return read().kind == definition::structure; }
bool dtype_t::isUnion() const { return read().kind == definition::union_; }
bool dtype_t::isTuple() const { return read().kind == definition::tuple; }

int dtype_t::enumEnumeratorCount() const { return isEnum() ? static_cast<int>(read().names.size()) : 0; }
int dtype_t::structFieldCount() const { return isStruct() ? static_cast<int>(read().names.size()) : 0; }
int dtype_t::unionFieldCount() const { return isUnion() ? static_cast<int>(read().names.size()) : 0; }
int dtype_t::tupleSize() const { return read().tupleSize; }

const strVector &dtype_t::enumEnumeratorNames() const { return namesOf(read(), definition::enumeration, "an enum"); }
const strVector &dtype_t::structFieldNames() const { return namesOf(read(), definition::structure, "a struct"); }
const strVector &dtype_t::unionFieldNames() const { return namesOf(read(), definition::union_, "a union"); }

dtype_t &dtype_t::addEnumerator(const std::string &enumerator) {
  if (!isEnum() && read().kind != definition::opaque) {
    internal::fail("the dtype `" + name() + "` is not an enum, so it cannot have the enumerator `" + enumerator + "`");
  }
  addName(edit(), enumerator);
  edit().kind = definition::enumeration;
  return *this;
}

dtype_t &dtype_t::addField(const std::string &field, const dtype_t &type, int tupleSize) {
  if (isTuple() || isEnum()) {
    internal::fail("a tuple or an enum cannot have the field `" + field + "`");
  }
  const dtype_t part = tupleSize == 1 ? type : tuple(type, tupleSize);
  const int size = isUnion() ? std::max(bytes(), part.bytes()) : checkedSize(int64_t(bytes()) + part.bytes());
  definition &whole = edit();

  dtypeVector_t unvisited = {&part};
  while (!unvisited.empty()) {
    const definition &inner = unvisited.back()->read();
    unvisited.pop_back();
    if (&inner == &whole) {
      internal::fail("the field `" + field + "` would make the dtype `" + name() + "` contain itself");
    }
    for (const dtype_t &next : inner.parts) {
      unvisited.push_back(&next);
    }
  }

  addName(whole, field);
  whole.parts.push_back(part);
  whole.bytes = size;
  if (!isUnion()) {
    whole.kind = definition::structure;
  }
  return *this;
}

const dtype_t &dtype_t::operator[](int field) const {
  if (field < 0 || field >= structFieldCount() + unionFieldCount()) {
    internal::fail("the dtype `" + name() + "` has no field number " + std::to_string(field));
  }
  return read().parts[field];
}

const dtype_t &dtype_t::operator[](const std::string &field) const {
  const strVector &names = read().names;
  const auto found = std::find(names.begin(), names.end(), field);
  if (found == names.end() || isEnum()) {
    internal::fail("the dtype `" + name() + "` has no field `" + field + "`");
  }
  return read().parts[found - names.begin()];
}

void dtype_t::addFlatDtypes(dtypeVector_t &leaves) const {
  if (read().parts.empty()) {
    leaves.push_back(this);
  }
  for (int repeat = 0; repeat < std::max(tupleSize(), 1); ++repeat) {
    for (const dtype_t &part : read().parts) {
      part.addFlatDtypes(leaves);
    }
  }
}

const dtype_t &dtype_t::operator||(const dtype_t &other) const { return *this == dtype::none ? other : *this; }

bool dtype_t::matches(const dtype_t &other) const {
  if (*this == other) {
    return true;
  }
  const definition &a = read();
  const definition &b = other.read();
  if (a.isRegistered || b.isRegistered || a.kind == definition::opaque) {
    return false;
  }
  if (a.kind != b.kind || a.names != b.names || a.tupleSize != b.tupleSize) {
    return false;
  }
  for (size_t part = 0; part < a.parts.size(); ++part) {
    if (!a.parts[part].matches(b.parts[part])) {
      return false;
    }
  }
  return true;
}

bool dtype_t::canBeCastedTo(const dtype_t &other) const {
  if (*this == other || *this == dtype::byte || other == dtype::byte) {
    return true;
  }
  dtypeVector_t shorter;
  dtypeVector_t longer;
  addFlatDtypes(shorter);
  other.addFlatDtypes(longer);
  if (shorter.size() > longer.size()) {
    shorter.swap(longer);
  }
  for (size_t leaf = 0; leaf < longer.size(); ++leaf) {
    if (*longer[leaf] != *shorter[leaf % shorter.size()]) {
      return false;
    }
  }
  return longer.size() % shorter.size() == 0;
}

json dtype_t::toJson(const std::string &name) const {
  const definition &type = read();
  if (type.kind == definition::opaque) {
    if (!custom && isRegistered()) {
      return json{{"type", "builtin"}, {"name", type.name}};
    }
    return json{{"type", "custom"}, {"name", type.name}, {"bytes", type.bytes}};
  }
  json description;
  if (!name.empty()) {
    description["name"] = name;
  }
  if (isTuple()) {
    return description + json{{"type", "tuple"}, {"dtype", type.parts[0].toJson()}, {"size", type.tupleSize}};
  }
  description["type"] = isEnum() ? "enum" : isUnion() ? "union" : "struct";
  json &members = description[isEnum() ? "enumerators" : "fields"].asArray();
  for (size_t index = 0; index < type.names.size(); ++index) {
    json member;
    member["name"] = type.names[index];
    if (!isEnum()) {
      member["dtype"] = type.parts[index].toJson();
    }
    members += member;
  }
  return description;
}

void dtype_t::toJson(json &out, const std::string &name) const { out = toJson(name); }

dtype_t dtype_t::fromJson(const std::string &text) {
  const json description = json::parse(text);
  return description.isInitialized() ? fromJson(description) : dtype::none;
}

dtype_t dtype_t::fromJson(const json &description) {
  const std::string kind = required(description, "type", json::string_).string();
  const std::string name = description["name"].toString();
  if (kind == "builtin") {
    if (getBuiltin(name).name() == "none" && name != "none") {
      internal::fail("there is no built-in dtype `" + name + "`");
    }
    return getBuiltin(name);
  }
  if (kind == "custom") {
    return dtype_t(name, description.get<int>("bytes"));
  }
  if (kind == "tuple") {
    const dtype_t element = fromJson(required(description, "dtype", json::object_));
    return dtype_t(name, tuple(element, required(description, "size", json::number_)));
  }
  dtype_t type(name);
  if (kind == "enum") {
    type.edit().kind = definition::enumeration;
    for (const json &enumerator : required(description, "enumerators", json::array_).array()) {
      type.addEnumerator(required(enumerator, "name", json::string_).string());
    }
  } else if (kind == "struct" || kind == "union") {
    type.edit().kind = kind == "union" ? definition::union_ : definition::structure;
    for (const json &field : required(description, "fields", json::array_).array()) {
      type.addField(required(field, "name", json::string_).string(), fromJson(required(field, "dtype", json::object_)));
    }
  } else {
    internal::fail("the type of a dtype is builtin, custom, tuple, enum, struct or union, but not `" + kind + "`");
  }
  return type;
}

std::string dtype_t::toString(const std::string &varName) const {
  const definition &type = read();
  const std::string label = varName.empty() ? type.name : varName;
  if (type.kind == definition::opaque) {
    return label;
  }
  const std::string spacedLabel = label.empty() ? "" : " " + label;
  if (isTuple()) {
    return type.parts[0].toString() + spacedLabel + "[" + std::to_string(type.tupleSize) + "]";
  }
  std::string text = (isEnum() ? "enum" : isUnion() ? "union" : "struct") + spacedLabel + " {";
  for (size_t index = 0; index < type.names.size(); ++index) {
    const std::string &member = type.names[index];
    if (isEnum()) {
      text += " " + member + ",";
    } else if (type.parts[index].isTuple()) {
      text += " " + type.parts[index].toString(member) + ";";
    } else {
      text += " " + type.parts[index].toString() + " " + member + ";";
    }
  }
  return text + " }";
}

std::ostream &operator<<(std::ostream &out, const dtype_t &type) { return out << type.toString(); }

}  // namespace occa
