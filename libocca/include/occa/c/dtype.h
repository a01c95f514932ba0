/* The types of the elements of memory. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

occaDtype occaCreateDtype(const char *name, int bytes);
occaDtype occaCreateDtypeTuple(occaDtype dtype, int size);
void occaDtypeAddField(occaDtype dtype, const char *field, occaDtype fieldType);
void occaDtypeRegisterType(occaDtype dtype);

const char *occaDtypeName(occaDtype dtype);
int occaDtypeBytes(occaDtype dtype);
bool occaDtypeIsRegistered(occaDtype dtype);
bool occaDtypesAreEqual(occaDtype a, occaDtype b);
bool occaDtypesMatch(occaDtype a, occaDtype b);

occaDtype occaDtypeFromJson(occaJson json);
occaDtype occaDtypeFromJsonString(const char *text);
occaJson occaDtypeToJson(occaDtype dtype);

extern const occaDtype occaDtypeNone, occaDtypeVoid, occaDtypeByte, occaDtypeBool;
extern const occaDtype occaDtypeChar, occaDtypeShort, occaDtypeInt, occaDtypeLong, occaDtypeFloat, occaDtypeDouble;
extern const occaDtype occaDtypeInt8, occaDtypeInt16, occaDtypeInt32, occaDtypeInt64;
extern const occaDtype occaDtypeUint8, occaDtypeUint16, occaDtypeUint32, occaDtypeUint64;
extern const occaDtype occaDtypeChar2, occaDtypeChar3, occaDtypeChar4;
extern const occaDtype occaDtypeUchar2, occaDtypeUchar3, occaDtypeUchar4;
extern const occaDtype occaDtypeShort2, occaDtypeShort3, occaDtypeShort4;
extern const occaDtype occaDtypeUshort2, occaDtypeUshort3, occaDtypeUshort4;
extern const occaDtype occaDtypeInt2, occaDtypeInt3, occaDtypeInt4;
extern const occaDtype occaDtypeUint2, occaDtypeUint3, occaDtypeUint4;
extern const occaDtype occaDtypeLong2, occaDtypeLong3, occaDtypeLong4;
extern const occaDtype occaDtypeUlong2, occaDtypeUlong3, occaDtypeUlong4;
extern const occaDtype occaDtypeFloat2, occaDtypeFloat3, occaDtypeFloat4;
extern const occaDtype occaDtypeDouble2, occaDtypeDouble3, occaDtypeDouble4;

OCCA_END_EXTERN_C
