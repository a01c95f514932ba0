// <assert.h> and <cassert>. NVRTC has `assert` built in, and hipRTC does not.
#pragma once

#if defined(__clang__) && !defined(assert)
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
  ((condition) ? (void)0 : (printf("%s:%d: assertion failed: %s\n", __FILE__, __LINE__, #condition), __builtin_trap()))
#endif
#endif
