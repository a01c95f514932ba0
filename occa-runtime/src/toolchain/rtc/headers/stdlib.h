// <stdlib.h>, <stdio.h>, <string.h> and their C++ forms: the few functions of them that a GPU has.
#pragma once

#include <cstddef>

namespace std {
using ::abs, ::labs, ::llabs, ::malloc, ::free, ::memcpy, ::memset, ::printf;
}
