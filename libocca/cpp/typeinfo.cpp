#include <occa/types/typeinfo.hpp>

namespace occa {

#define OKL_DEFINE(info, T, id_, name_, isUnsigned_) \
  template <>                                        \
  const std::string info<T>::id = id_;               \
  template <>                                        \
  const std::string info<T>::name = name_;           \
  template <>                                        \
  const bool info<T>::isUnsigned = isUnsigned_;
OKL_TYPE_INFO(OKL_DEFINE)

}  // namespace occa
