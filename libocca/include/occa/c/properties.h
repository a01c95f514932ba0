/* OCCA 1.1's names for a JSON object. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

typedef occaJson occaProperties;

occaProperties occaCreateProperties(void);
occaProperties occaCreatePropertiesFromString(const char *text);
occaType occaPropertiesGet(occaProperties props, const char *key, occaType defaultValue);
void occaPropertiesSet(occaProperties props, const char *key, occaType value);
bool occaPropertiesHas(occaProperties props, const char *key);

OCCA_END_EXTERN_C
