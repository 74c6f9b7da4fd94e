#include "tensor/type.h"

#include "base/text.h"

#include <float.h>

enum { BOTH_HALVES = 0x11 };

#define FLOAT(bytes, most, unit, normal)                                                           \
    .size = (bytes), .lowest = -(most), .highest = (most), .roundoff = (unit),                     \
    .smallest_normal = (normal)
#define INTEGER(bytes, least, most) .size = (bytes), .lowest = (least), .highest = (most)

/* clang-format off */
static const TypeInfo types[TYPE_COUNT] = {
    [TYPE_F64] = {"f64", "double", "double", {"double", "float64"},
                  FLOAT(8, DBL_MAX, 0x1p-53, DBL_MIN)},
    [TYPE_F32] = {"f32", "float", "float", {"float", "float32"},
                  FLOAT(4, FLT_MAX, 0x1p-24, FLT_MIN)},
    [TYPE_F16] = {"f16", "_Float16", "__half", {"half", "float16", "__half", "_Float16"},
                  FLOAT(2, 65504, 0x1p-11, 0x1p-14), .cuda_header = "cuda_fp16.h"},
    [TYPE_BF16] = {"bf16", "__bf16", "__nv_bfloat16",
                   {"bfloat16", "__nv_bfloat16", "nv_bfloat16", "__bf16"},
                   FLOAT(2, 0x1.fep127, 0x1p-8, FLT_MIN), .cuda_header = "cuda_bf16.h"},
    [TYPE_F8E4M3] = {"f8e4m3", "unsigned char", "__nv_fp8_e4m3", {"float8_e4m3fn", "__nv_fp8_e4m3"},
                     FLOAT(1, 448, 0x1p-4, 0x1p-6), .cuda_header = "cuda_fp8.h"},
    [TYPE_F8E5M2] = {"f8e5m2", "unsigned char", "__nv_fp8_e5m2", {"float8_e5m2", "__nv_fp8_e5m2"},
                     FLOAT(1, 57344, 0x1p-3, 0x1p-14), .cuda_header = "cuda_fp8.h"},
    [TYPE_F4E2M1] = {"f4e2m1", "unsigned char", "unsigned char", {"float4_e2m1"},
                     FLOAT(1, 6, 0x1p-2, 1)},
    [TYPE_E8M0] = {"e8m0", "unsigned char", "unsigned char", {"float8_e8m0fnu", "__nv_fp8_e8m0"},
                   .size = 1, .lowest = 0x1p-127, .highest = 0x1p127, .roundoff = 0x1p-1,
                   .smallest_normal = 0x1p-127},
    [TYPE_I64] = {"i64", "long", "long", {"long", "int64", "int64_t"},
                  INTEGER(8, INT64_MIN, INT64_MAX)},
    [TYPE_I32] = {"i32", "int", "int", {"int", "int32", "int32_t"},
                  INTEGER(4, INT32_MIN, INT32_MAX)},
    [TYPE_I16] = {"i16", "short", "short", {"short", "int16", "int16_t"},
                  INTEGER(2, INT16_MIN, INT16_MAX)},
    [TYPE_I8] = {"i8", "signed char", "signed char", {"char", "int8", "int8_t"},
                 INTEGER(1, INT8_MIN, INT8_MAX)},
    [TYPE_U64] = {"u64", "unsigned long", "unsigned long", {"size_t", "uint64", "uint64_t"},
                  INTEGER(8, 0, UINT64_MAX)},
    [TYPE_U32] = {"u32", "unsigned", "unsigned", {"unsigned", "uint", "uint32", "uint32_t"},
                  INTEGER(4, 0, UINT32_MAX)},
    [TYPE_U16] = {"u16", "unsigned short", "unsigned short", {"uint16", "uint16_t"},
                  INTEGER(2, 0, UINT16_MAX)},
    [TYPE_U8] = {"u8", "unsigned char", "unsigned char", {"uint8", "uint8_t"},
                 INTEGER(1, 0, UINT8_MAX)},
    [TYPE_BOOL] = {"bool", "_Bool", "bool", {"_Bool"}, INTEGER(1, 0, 1)},
};
/* clang-format on */

static NarrowFormat format_of(Type type)
{
    switch (type) {
    case TYPE_F16: return FORMAT_F16;
    case TYPE_BF16: return FORMAT_BF16;
    case TYPE_F8E4M3: return FORMAT_E4M3;
    case TYPE_F8E5M2: return FORMAT_E5M2;
    case TYPE_F4E2M1: return FORMAT_E2M1;
    case TYPE_E8M0: return FORMAT_E8M0;
    default: return FORMAT_F32;
    }
}

const TypeInfo *type_info(Type type)
{
    return &types[type];
}

bool type_find(const char *name, Type *type)
{
    for (Type each = 0; each < TYPE_COUNT; each++) {
        bool matches = text_equal(name, types[each].name);
        for (size_t i = 0; i < COUNT_OF(types[each].aliases) && types[each].aliases[i]; i++) {
            matches |= text_equal(name, types[each].aliases[i]);
        }
        if (matches) {
            *type = each;
            return true;
        }
    }
    return false;
}

Number type_load(Type type, const void *element)
{
    switch (type) {
    case TYPE_F64: return *(const double *)element;
    case TYPE_F32: return *(const float *)element;
    case TYPE_F16:
    case TYPE_BF16: return narrow_decode(format_of(type), *(const uint16_t *)element);
    case TYPE_F8E4M3:
    case TYPE_F8E5M2:
    case TYPE_F4E2M1:
    case TYPE_E8M0: return narrow_decode(format_of(type), *(const uint8_t *)element);
    case TYPE_I64: return *(const int64_t *)element;
    case TYPE_I32: return *(const int32_t *)element;
    case TYPE_I16: return *(const int16_t *)element;
    case TYPE_I8: return *(const int8_t *)element;
    case TYPE_U64: return *(const uint64_t *)element;
    case TYPE_U32: return *(const uint32_t *)element;
    case TYPE_U16: return *(const uint16_t *)element;
    default: return *(const uint8_t *)element;
    }
}

static uint64_t bits_of(Type type, Number value)
{
    if (!type_is_float(type)) {
        return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
    if (type == TYPE_F64 || type == TYPE_F32) {
        return type == TYPE_F64 ? double_to_bits((double)value) : float_to_bits((float)value);
    }
    uint64_t bits = narrow_encode(format_of(type), (double)value, ROUND_NEAREST);
    return type_is_packed(type) ? bits * BOTH_HALVES : bits;
}

void type_store(Type type, void *element, Number value)
{
    uint64_t bits = bits_of(type, value);
    memcpy(element, &bits, types[type].size); /* the low bytes: hosts are little-endian */
}

void type_load_many(Type type, const void *elements, double *values, size_t count)
{
    if (type == TYPE_F32) {
        for (size_t i = 0; i < count; i++) {
            values[i] = ((const float *)elements)[i];
        }
    } else if (type == TYPE_F16 || type == TYPE_BF16) {
        narrow_decode_halves(format_of(type), elements, values, count);
    } else {
        for (size_t i = 0; i < count; i++) {
            values[i] = (double)type_load(type, (const char *)elements + i * types[type].size);
        }
    }
}

void type_store_many(Type type, void *elements, const double *values, size_t count)
{
    if (type == TYPE_F32) {
        for (size_t i = 0; i < count; i++) {
            ((float *)elements)[i] = (float)values[i];
        }
    } else if (type == TYPE_F16 || type == TYPE_BF16) {
        narrow_encode_halves(format_of(type), values, elements, count);
    } else {
        for (size_t i = 0; i < count; i++) {
            type_store(type, (char *)elements + i * types[type].size, values[i]);
        }
    }
}

Number type_round(Type type, Number value, Rounding rounding)
{
    if (type == TYPE_F64 || !type_is_float(type)) {
        return value;
    }
    return narrow_decode(format_of(type), narrow_encode(format_of(type), (double)value, rounding));
}

void type_pack(void *bytes, const void *elements, size_t count)
{
    const uint8_t *from = elements;
    uint8_t *to = bytes;
    for (size_t i = 0; i < count; i++) {
        to[i] = (from[2 * i] & 0x0f) | (from[2 * i + 1] & 0xf0);
    }
}

void type_unpack(void *elements, const void *bytes, size_t count)
{
    const uint8_t *from = bytes;
    uint8_t *to = elements;
    for (size_t i = count; i-- > 0;) {
        uint8_t pair = from[i];
        to[2 * i] = (uint8_t)((pair & 0x0f) * BOTH_HALVES);
        to[2 * i + 1] = (uint8_t)((pair >> 4) * BOTH_HALVES);
    }
}
