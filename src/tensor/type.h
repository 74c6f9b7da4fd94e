/* The element types of buffers and scalars. */
#ifndef KERNVET_TENSOR_TYPE_H
#define KERNVET_TENSOR_TYPE_H

#include "base/narrow.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    TYPE_F64,
    TYPE_F32,
    TYPE_F16,
    TYPE_BF16,
    TYPE_F8E4M3,
    TYPE_F8E5M2,
    TYPE_F4E2M1,
    TYPE_E8M0,
    TYPE_I64,
    TYPE_I32,
    TYPE_I16,
    TYPE_I8,
    TYPE_U64,
    TYPE_U32,
    TYPE_U16,
    TYPE_U8,
    TYPE_BOOL,
    TYPE_COUNT
} Type;

/* Holds any value of any Type exactly. */
typedef long double Number;

typedef struct {
    const char *name;
    const char *in_c; /* needs no header */
    const char *in_cuda;
    const char *aliases[4]; /* C's and PyTorch's names for it */
    size_t size;            /* as the judge holds it; see type_is_packed */
    Number lowest;
    Number highest;
    double roundoff;         /* half the spacing of values at 1; 0 for an integer */
    double smallest_normal;  /* 0 for an integer */
    const char *cuda_header; /* that `in_cuda` needs, or NULL */
} TypeInfo;

const TypeInfo *type_info(Type type);
bool type_find(const char *name, Type *type);

static inline bool type_is_float(Type type)
{
    return type <= TYPE_E8M0;
}

/* Floats of a byte or less. Values are stored in them, but arithmetic is done in a wider type. */
static inline bool type_is_quantised(Type type)
{
    return type >= TYPE_F8E4M3 && type <= TYPE_E8M0;
}

/*
 * Kernels and files have two of these elements in a byte, the first in the low half. The judge
 * gives each a byte of its own, with its bits in both halves.
 */
static inline bool type_is_packed(Type type)
{
    return type == TYPE_F4E2M1;
}

/* What so many elements take up for a kernel. */
static inline size_t type_device_bytes(Type type, size_t count)
{
    return type_is_packed(type) ? (count + 1) / 2 : count * type_info(type)->size;
}

/* Between `count` packed bytes and twice as many elements. Both may begin at the same address. */
void type_pack(void *bytes, const void *elements, size_t count);
void type_unpack(void *elements, const void *bytes, size_t count);

/* To a value of a float type. Integers and f64 are left as they are. */
Number type_round(Type type, Number value, Rounding rounding);

Number type_load(Type type, const void *element);

/* Floats round to nearest. An integer must be in the type's range. */
void type_store(Type type, void *element, Number value);

/* The same for consecutive elements, and much faster for the common floats. */
void type_load_many(Type type, const void *elements, double *values, size_t count);
void type_store_many(Type type, void *elements, const double *values, size_t count);

#endif
