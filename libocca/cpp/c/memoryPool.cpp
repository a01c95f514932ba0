#include "handles.hpp"

using namespace occa;
using namespace occa::c;

bool occaMemoryPoolIsInitialized(occaMemoryPool pool) try { return peek<memoryPool>(pool).isInitialized(); }
OKL_OR_EXIT

occaDevice occaMemoryPoolGetDevice(occaMemoryPool pool) try { return lend(peek<memoryPool>(pool).getDevice()); }
OKL_OR_EXIT

const char *occaMemoryPoolMode(occaMemoryPool pool) try { return peek<memoryPool>(pool).mode().c_str(); }
OKL_OR_EXIT

occaJson occaMemoryPoolGetProperties(occaMemoryPool pool) try { return propertiesOf<memoryPool>(pool); }
OKL_OR_EXIT

occaUDim_t occaMemoryPoolSize(occaMemoryPool pool) try { return peek<memoryPool>(pool).size(); }
OKL_OR_EXIT

occaUDim_t occaMemoryPoolReserved(occaMemoryPool pool) try { return peek<memoryPool>(pool).reserved(); }
OKL_OR_EXIT

occaUDim_t occaMemoryPoolNumReservations(occaMemoryPool pool) try { return peek<memoryPool>(pool).numReservations(); }
OKL_OR_EXIT

occaUDim_t occaMemoryPoolAlignment(occaMemoryPool pool) try { return peek<memoryPool>(pool).alignment(); }
OKL_OR_EXIT

void occaMemoryPoolResize(occaMemoryPool pool, occaUDim_t bytes) try { use<memoryPool>(pool).resize(bytes); }
OKL_OR_EXIT

void occaMemoryPoolShrinkToFit(occaMemoryPool pool) try { use<memoryPool>(pool).shrinkToFit(); }
OKL_OR_EXIT

void occaMemoryPoolSetAlignment(occaMemoryPool pool, occaUDim_t alignment) try {
  use<memoryPool>(pool).setAlignment(alignment);
}
OKL_OR_EXIT

occaMemory occaMemoryPoolReserve(occaMemoryPool pool, occaUDim_t bytes) try {
  return keep(use<memoryPool>(pool).reserve(bytes, dtype::byte));
}
OKL_OR_EXIT

occaMemory occaMemoryPoolTypedReserve(occaMemoryPool pool, occaUDim_t entries, occaDtype type) try {
  return keep(use<memoryPool>(pool).reserve(entries, toDtype(type)));
}
OKL_OR_EXIT
