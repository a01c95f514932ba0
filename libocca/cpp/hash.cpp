#include <algorithm>
#include <cstdio>
#include <cstring>
#include <occa/utils/hash.hpp>
#include <occa/utils/io.hpp>
#include <random>

#include "support.hpp"

namespace occa {
namespace {

const int wordCount = 8;
const size_t digitsPerWord = 8;

/// The finaliser of SplitMix64, which spreads each bit over the whole word.
uint64_t scramble(uint64_t state) {
  state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
  state = (state ^ (state >> 27)) * 0x94d049bb133111eb;
  return state ^ (state >> 31);
}

}  // namespace

hash_t::hash_t(const int *words) : initialized(true) { std::copy_n(words, wordCount, h); }

hash_t hash_t::fromString(const std::string &digits) {
  const size_t digitCount = wordCount * digitsPerWord;
  if (digits.size() > digitCount || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    internal::fail("`" + digits + "` is not a hash, which has up to 64 hexadecimal digits");
  }
  const std::string padded = digits + std::string(digitCount - digits.size(), '0');
  int words[wordCount];
  for (int word = 0; word < wordCount; ++word) {
    words[word] = static_cast<int>(std::stoul(padded.substr(word * digitsPerWord, digitsPerWord), nullptr, 16));
  }
  return hash_t(words);
}

hash_t hash_t::random() {
  std::random_device entropy;
  int words[wordCount];
  for (int &word : words) {
    word = static_cast<int>(entropy());
  }
  return hash_t(words);
}

bool hash_t::operator<(const hash_t &other) const {
  return std::lexicographical_compare(h, h + wordCount, other.h, other.h + wordCount);
}

bool hash_t::operator==(const hash_t &other) const { return std::equal(h, h + wordCount, other.h); }

hash_t &hash_t::operator^=(const hash_t &other) {
  for (int word = 0; word < wordCount; ++word) {
    h[word] ^= other.h[word];
  }
  initialized = true;
  return *this;
}

std::string hash_t::getFullString() const {
  std::string text;
  for (int word : h) {
    char digits[digitsPerWord + 1];
    std::snprintf(digits, sizeof digits, "%08x", static_cast<unsigned>(word));
    text += digits;
  }
  return text;
}

std::string hash_t::getString() const { return getFullString().substr(0, 16); }

std::ostream &operator<<(std::ostream &out, const hash_t &digest) { return out << digest.getString(); }

hash_t hash(const void *data, udim_t bytes) {
  // Four chains with different seeds each absorb all the data, eight bytes at a time.
  uint64_t chains[4];
  for (uint64_t chain = 0; chain < 4; ++chain) {
    chains[chain] = scramble(scramble(chain + 1) + bytes);
  }
  for (udim_t offset = 0; offset < bytes; offset += 8) {
    uint64_t chunk = 0;
    std::memcpy(&chunk, static_cast<const char *>(data) + offset, std::min<udim_t>(8, bytes - offset));
    for (uint64_t &chain : chains) {
      chain = scramble(chain + chunk);
    }
  }
  int words[wordCount];
  std::memcpy(words, chains, sizeof words);
  return hash_t(words);
}

hash_t hash(const char *text) { return hash(text, std::strlen(text)); }

hash_t hash(const std::string &text) { return hash(text.data(), text.size()); }

hash_t hashFile(const std::string &filename) { return hash(io::read(filename)); }

}  // namespace occa
