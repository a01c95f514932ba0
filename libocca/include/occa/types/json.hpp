#pragma once

#include <initializer_list>
#include <occa/dtype/builtins.hpp>
#include <occa/types/primitive.hpp>
#include <occa/utils/hash.hpp>

namespace occa {

class json;
class jsonKeyValue;

typedef json properties;
typedef std::map<std::string, json> jsonObject;
typedef std::vector<json> jsonArray;
typedef std::initializer_list<jsonKeyValue> jsonInitializerList;

struct jsonValue_t {
  primitive number;
  std::string string;
  jsonArray array;
  jsonObject object;
};

/// A tree of properties. A path names a nested member, as in `props["defines/N"]`.
///
/// A string is never parsed on construction. Programs written for OCCA 1.1 spell properties as `"mode: 'CUDA'"`, so
/// a string of that form stands for its object when it is indexed by a path, or merged with an object.
class json {
 public:
  /// A value of the type `none_` is uninitialised, as is a member that indexing has just created.
  enum type_t { none_ = 1, null_ = 2, number_ = 4, string_ = 8, array_ = 16, object_ = 32 };

  type_t type;
  jsonValue_t value_;

  json(type_t initialType = none_);
  json(const json &other);
  json(json &&other) noexcept;
  json(const primitive &number);
  json(const char *text);
  json(const std::string &text);
  json(const hash_t &hash);
  json(const jsonObject &members);
  json(const jsonArray &elements);
  json(const std::string &path, const primitive &number);
  json(std::initializer_list<jsonKeyValue> members);
  virtual ~json();

  json &operator=(const json &other);
  json &operator=(const primitive &number);
  json &operator=(const char *text);
  json &operator=(const std::string &text);
  json &operator=(const hash_t &hash);
  json &operator=(const jsonObject &members);
  json &operator=(const jsonArray &elements);

#define OKL_CONVERSIONS(T, tag) \
  json(T number);               \
  json &operator=(T number);    \
  operator T() const;
  OKL_NUMBER_TYPES(OKL_CONVERSIONS)
#undef OKL_CONVERSIONS
  operator std::string() const { return toString(); }

  /// Reads one value. Keys may be bare, strings in single quotes, and the outermost braces left out. Text that holds
  /// only a comment gives an uninitialised value.
  json &load(const char *&text);
  json &load(const std::string &text);
  static json parse(const char *&text);
  static json parse(const std::string &text);
  static json read(const std::string &filename);

  std::string dump(int indent = 2) const;
  void dumpToString(std::string &out, const std::string &indent = "", const std::string &currentIndent = "") const;
  /// As `dump`, but a string comes without quotes.
  std::string toString() const;
  void write(const std::string &filename) const;
  hash_t hash() const;

  virtual bool isInitialized() const;
  bool isNull() const { return type == null_; }
  bool isBool() const { return type == number_ && value_.number.isBool(); }
  bool isNumber() const { return type == number_; }
  bool isString() const { return type == string_; }
  bool isArray() const { return type == array_; }
  bool isObject() const { return type == object_; }
  dtype_t dtype() const;

  /// Each of these keeps a value of that type, and replaces any other with an empty one.
  json &asNull() { return as(null_); }
  json &asBoolean();
  json &asNumber() { return as(number_); }
  json &asString() { return as(string_); }
  json &asArray() { return as(array_); }
  json &asObject() { return as(object_); }
  json &clear();

  bool &boolean() { return value_.number.value.bool_; }
  primitive &number() { return value_.number; }
  std::string &string() { return value_.string; }
  jsonArray &array() { return value_.array; }
  jsonObject &object() { return value_.object; }
  bool boolean() const { return value_.number; }
  const primitive &number() const { return value_.number; }
  const std::string &string() const { return value_.string; }
  const jsonArray &array() const { return value_.array; }
  const jsonObject &object() const { return value_.object; }

  /// Indexing a mutable value creates what is missing.
  json &operator[](const char *path);
  json &operator[](const std::string &path) { return (*this)[path.c_str()]; }
  json &operator[](int index);
  const json &operator[](const char *path) const;
  const json &operator[](const std::string &path) const { return (*this)[path.c_str()]; }
  const json &operator[](int index) const;

  bool has(const std::string &path) const;
  json getPathValue(const char *path) const { return (*this)[path]; }
  json &remove(const std::string &path);
  int size() const;
  strVector keys() const;
  jsonArray values() const;

  /// Sets one member. The key is not a path.
  template <class T>
  json &set(const std::string &key, const T &value) {
    asObject().object()[key] = value;
    return *this;
  }

  template <class T>
  T get(const std::string &path, const T &fallback = T()) const {
    const json &member = (*this)[path];
    return member.isInitialized() ? member.convertTo(static_cast<T *>(nullptr)) : fallback;
  }

  template <class T>
  std::vector<T> toVector(const std::vector<T> &fallback = std::vector<T>()) const {
    if (!isArray()) {
      return fallback;
    }
    std::vector<T> elements;
    for (const json &element : array()) {
      elements.push_back(element.convertTo(static_cast<T *>(nullptr)));
    }
    return elements;
  }

  template <class T>
  std::vector<T> toVector(const std::string &path, const std::vector<T> &fallback = std::vector<T>()) const {
    return (*this)[path].toVector<T>(fallback);
  }

  /// Adds numbers, joins strings, appends one element to an array, or merges objects.
  json &operator+=(const json &other);
  json operator+(const json &other) const;
  /// Members that are objects on both sides are merged in turn, and the others are replaced.
  void mergeWithObject(const jsonObject &members);

  bool operator==(const json &other) const;
  bool operator!=(const json &other) const { return !(*this == other); }

 private:
  json &as(type_t wanted);

  // A cast to a string is ambiguous under some compilers, so the pointer's type selects the conversion.
  template <class T>
  T convertTo(T *) const {
    return static_cast<T>(*this);
  }
  std::string convertTo(std::string *) const { return toString(); }
};

/// One member in a braced list, as in `json props{{"mode", "CUDA"}, {"kernel", {{"verbose", true}}}}`.
class jsonKeyValue {
 public:
  std::string name;
  json value;

  jsonKeyValue(const std::string &path, const json &member);
  jsonKeyValue(const std::string &path, std::initializer_list<jsonKeyValue> members);
};

template <>
hash_t hash(const json &value);

std::ostream &operator<<(std::ostream &out, const json &value);

}  // namespace occa
