/* Trees of properties. A key is a path, as in "defines/N". */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

occaJson occaCreateJson(void);
occaJson occaJsonParse(const char *text);
occaJson occaJsonRead(const char *filename);
void occaJsonWrite(occaJson json, const char *filename);
/* The caller frees the text. */
const char *occaJsonDump(occaJson json, int indent);

bool occaJsonIsBoolean(occaJson json);
bool occaJsonIsNumber(occaJson json);
bool occaJsonIsString(occaJson json);
bool occaJsonIsArray(occaJson json);
bool occaJsonIsObject(occaJson json);

void occaJsonCastToBoolean(occaJson json);
void occaJsonCastToNumber(occaJson json);
void occaJsonCastToString(occaJson json);
void occaJsonCastToArray(occaJson json);
void occaJsonCastToObject(occaJson json);

bool occaJsonGetBoolean(occaJson json);
/* `type` is a tag such as OCCA_INT32. */
occaType occaJsonGetNumber(occaJson json, int type);
const char *occaJsonGetString(occaJson json);

/* A member or an element is a view of its parent, and ends with it. JSON's null comes back as occaNull. */
occaType occaJsonObjectGet(occaJson json, const char *key, occaType defaultValue);
occaType occaJsonArrayGet(occaJson json, int index);

void occaJsonObjectSet(occaJson json, const char *key, occaType value);
bool occaJsonObjectHas(occaJson json, const char *key);

int occaJsonArraySize(occaJson json);
void occaJsonArrayPush(occaJson json, occaType value);
void occaJsonArrayPop(occaJson json);
void occaJsonArrayInsert(occaJson json, int index, occaType value);
void occaJsonArrayClear(occaJson json);

OCCA_END_EXTERN_C
