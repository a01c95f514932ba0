// Values of which each thread has its own.

#pragma once

#include <pthread.h>

#include "support.hpp"

namespace occa {
namespace internal {

template <class T>
pthread_key_t createKey() {
  pthread_key_t key;
  if (pthread_key_create(&key, [](void *value) { delete static_cast<T *>(value); }) != 0) {
    fail("there is no thread-local storage left");
  }
  return key;
}

/// This thread's `T`, which `make` gives at its first use. Unlike a `thread_local` object, the main thread's outlives
/// the static destructors.
template <class T, T (*make)()>
T &ofThisThread() {
  static const pthread_key_t key = createKey<T>();
  T *value = static_cast<T *>(pthread_getspecific(key));
  if (!value) {
    value = new T(make());
    pthread_setspecific(key, value);
  }
  return *value;
}

}  // namespace internal
}  // namespace occa
