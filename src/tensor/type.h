/* The element types of buffers and scalars. */
#ifndef KERNVET_TENSOR_TYPE_H
#define KERNVET_TENSOR_TYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    TYPE_F64,
    TYPE_F32,
    TYPE_F16,
    TYPE_BF16,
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
    const char *in_c; /* with no header needed but for CUDA's narrow floats */
    const char *in_cuda;
    const char *aliases[4]; /* C's and PyTorch's names for it */
    size_t size;
    Number lowest;
    Number highest;
    double roundoff;        /* half the spacing of values at 1; 0 for an integer */
    double smallest_normal; /* 0 for an integer */
} TypeInfo;

const TypeInfo *type_info(Type type);
bool type_find(const char *name, Type *type);

static inline bool type_is_float(Type type)
{
    return type <= TYPE_BF16;
}

Number type_load(Type type, const void *element);

/* Floats round to nearest. An integer must be in the type's range. */
void type_store(Type type, void *element, Number value);

#endif
