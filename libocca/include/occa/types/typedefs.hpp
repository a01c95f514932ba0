#pragma once

#include <stdint.h>

#include <map>
#include <string>
#include <vector>

namespace occa {

typedef int64_t dim_t;
typedef uint64_t udim_t;

const udim_t UDIM_DEFAULT = static_cast<udim_t>(-1);

typedef std::vector<int> intVector;
typedef std::vector<std::string> strVector;
typedef std::map<std::string, bool> strToBoolMap;

typedef signed char schar_t;
typedef unsigned char uchar_t;
typedef unsigned short ushort_t;
typedef unsigned int uint_t;
typedef unsigned long ulong_t;

}  // namespace occa
