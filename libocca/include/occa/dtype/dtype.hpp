#pragma once

#include <memory>
#include <occa/types/typedefs.hpp>
#include <ostream>

namespace occa {

class json;

/// The type of the elements of a memory: a built-in, an opaque type, or a struct, tuple, enum or union.
///
/// Equality is identity, which copies share. Changing an unregistered dtype gives it an identity of its own, while
/// the copies of a registered one see the change.
class dtype_t {
 public:
  struct definition;
  /// A place in the table of built-in types.
  enum class builtinIndex : int {};

  constexpr dtype_t() : builtin() {}
  /// Being constant expressions, the built-in dtypes are ready before any static constructor runs.
  constexpr explicit dtype_t(builtinIndex index) : builtin(index) {}
  dtype_t(const std::string &name, int bytes = 0, bool registered = false);
  dtype_t(const std::string &name, const dtype_t &other, bool registered = false);

  static dtype_t tuple(const dtype_t &element, int size, bool registered = false);
  /// Returns `dtype::none` for an unknown name.
  static const dtype_t &getBuiltin(const std::string &name);

  const dtype_t &self() const { return *this; }
  const std::string &name() const;
  int bytes() const;

  void registerType();
  bool isRegistered() const;

  bool isEnum() const;
  int enumEnumeratorCount() const;
  const strVector &enumEnumeratorNames() const;
  dtype_t &addEnumerator(const std::string &enumerator);

  bool isStruct() const;
  int structFieldCount() const;
  const strVector &structFieldNames() const;

  bool isUnion() const;
  int unionFieldCount() const;
  const strVector &unionFieldNames() const;

  bool isTuple() const;
  int tupleSize() const;

  /// The size grows by that of the field, with no padding.
  dtype_t &addField(const std::string &field, const dtype_t &type, int tupleSize = 1);
  const dtype_t &operator[](int field) const;
  const dtype_t &operator[](const std::string &field) const;

  /// Appends the types that remain when structs, tuples and unions are taken apart, in order.
  void addFlatDtypes(std::vector<const dtype_t *> &leaves) const;

  bool operator==(const dtype_t &other) const { return builtin == other.builtin && custom == other.custom; }
  bool operator!=(const dtype_t &other) const { return !(*this == other); }
  /// This dtype, or `other` if this is `dtype::none`.
  const dtype_t &operator||(const dtype_t &other) const;

  /// Whether the two are equal, or are both unregistered and have the same structure.
  bool matches(const dtype_t &other) const;
  /// Whether either is `byte`, or the flattened types of one repeat those of the other, as `float4` does `float`.
  bool canBeCastedTo(const dtype_t &other) const;

  json toJson(const std::string &name = "") const;
  void toJson(json &out, const std::string &name = "") const;
  static dtype_t fromJson(const std::string &text);
  static dtype_t fromJson(const json &description);

  std::string toString(const std::string &varName = "") const;

 private:
  /// Counts only if `custom` is null.
  builtinIndex builtin;
  std::shared_ptr<definition> custom;

  const definition &read() const;
  definition &edit();
};

typedef std::vector<dtype_t> dtypeVector;
typedef std::vector<const dtype_t *> dtypeVector_t;

std::ostream &operator<<(std::ostream &out, const dtype_t &type);

}  // namespace occa
