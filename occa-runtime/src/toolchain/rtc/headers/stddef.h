// <stddef.h> and <cstddef>.
#pragma once

#ifndef NULL
#define NULL 0
#endif
#ifndef offsetof
#ifdef __clang__
#define offsetof(type, member) __builtin_offsetof(type, member)
#else
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
#endif

typedef long ptrdiff_t;
namespace std {
using ::size_t, ::ptrdiff_t;
typedef decltype(nullptr) nullptr_t;
}
