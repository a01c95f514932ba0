#pragma once

#include <occa/types/typedefs.hpp>
#include <ostream>

namespace occa {

/// A digest of 256 bits. It is the same in every process, and is not meant to resist an attacker.
class hash_t {
 public:
  bool initialized = false;
  int h[8] = {};

  hash_t() {}
  hash_t(const int *words);

  /// Reads up to 64 hexadecimal digits, as `getFullString` writes them.
  static hash_t fromString(const std::string &digits);
  static hash_t random();

  void clear() { *this = hash_t(); }
  bool isInitialized() const { return initialized; }

  bool operator<(const hash_t &other) const;
  bool operator==(const hash_t &other) const;
  bool operator!=(const hash_t &other) const { return !(*this == other); }

  hash_t &operator^=(const hash_t &other);
  hash_t operator^(const hash_t &other) const { return hash_t(*this) ^= other; }
  template <class T>
  hash_t operator^(const T &value) const;

  int getInt() const { return h[0]; }
  std::string getFullString() const;
  /// The first 16 digits.
  std::string getString() const;
  operator std::string() const { return getString(); }
};

std::ostream &operator<<(std::ostream &out, const hash_t &digest);

hash_t hash(const void *data, udim_t bytes);
hash_t hash(const char *text);
hash_t hash(const std::string &text);
hash_t hashFile(const std::string &filename);

template <class T>
hash_t hash(const T &value) {
  return hash(&value, sizeof(T));
}

template <class T>
hash_t hash(const std::vector<T> &values) {
  hash_t digest = hash("");
  for (const T &value : values) {
    // Hashing the digest again makes the order count, and keeps equal elements from cancelling.
    digest = hash(digest.h) ^ hash(value);
  }
  return digest;
}

template <class T>
hash_t hash_t::operator^(const T &value) const {
  return *this ^ hash(value);
}

}  // namespace occa
