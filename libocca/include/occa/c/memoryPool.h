/* The members of occa::memoryPool. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

bool occaMemoryPoolIsInitialized(occaMemoryPool pool);
occaDevice occaMemoryPoolGetDevice(occaMemoryPool pool);
const char *occaMemoryPoolMode(occaMemoryPool pool);
occaJson occaMemoryPoolGetProperties(occaMemoryPool pool);

occaUDim_t occaMemoryPoolSize(occaMemoryPool pool);
occaUDim_t occaMemoryPoolReserved(occaMemoryPool pool);
occaUDim_t occaMemoryPoolNumReservations(occaMemoryPool pool);
occaUDim_t occaMemoryPoolAlignment(occaMemoryPool pool);

void occaMemoryPoolResize(occaMemoryPool pool, occaUDim_t bytes);
void occaMemoryPoolShrinkToFit(occaMemoryPool pool);
void occaMemoryPoolSetAlignment(occaMemoryPool pool, occaUDim_t alignment);

occaMemory occaMemoryPoolReserve(occaMemoryPool pool, occaUDim_t bytes);
occaMemory occaMemoryPoolTypedReserve(occaMemoryPool pool, occaUDim_t entries, occaDtype dtype);

OCCA_END_EXTERN_C
