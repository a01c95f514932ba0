#pragma once

#include <pthread.h>

namespace occa {

class mutex_t {
 public:
  pthread_mutex_t mutexHandle = PTHREAD_MUTEX_INITIALIZER;

  void lock() { pthread_mutex_lock(&mutexHandle); }
  void unlock() { pthread_mutex_unlock(&mutexHandle); }
  void free() { pthread_mutex_destroy(&mutexHandle); }
};

}  // namespace occa
