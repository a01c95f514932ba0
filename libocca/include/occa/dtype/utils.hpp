#pragma once

#include <occa/dtype/dtype.hpp>
#include <occa/types/json.hpp>

namespace occa {
namespace dtype {

inline json toJson(const dtype_t &type, const std::string &name = "") { return type.toJson(name); }
inline dtype_t fromJson(const std::string &text) { return dtype_t::fromJson(text); }
inline dtype_t fromJson(const json &description) { return dtype_t::fromJson(description); }

}  // namespace dtype
}  // namespace occa
