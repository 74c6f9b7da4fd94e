#include "tensor/type.h"

#include "base/narrow.h"
#include "base/text.h"

#include <float.h>

static const TypeInfo types[TYPE_COUNT] = {
    [TYPE_F64] =
        {"f64", "double", "double", {"double", "float64"}, 8, -DBL_MAX, DBL_MAX, 0x1p-53, DBL_MIN},
    [TYPE_F32] =
        {"f32", "float", "float", {"float", "float32"}, 4, -FLT_MAX, FLT_MAX, 0x1p-24, FLT_MIN},
    [TYPE_F16] = {"f16",
                  "_Float16",
                  "__half",
                  {"half", "float16", "__half", "_Float16"},
                  2,
                  -65504,
                  65504,
                  0x1p-11,
                  0x1p-14},
    [TYPE_BF16] = {"bf16",
                   "__bf16",
                   "__nv_bfloat16",
                   {"bfloat16", "__nv_bfloat16", "nv_bfloat16", "__bf16"},
                   2,
                   -0x1.fep127,
                   0x1.fep127,
                   0x1p-8,
                   FLT_MIN},
    [TYPE_I64] =
        {"i64", "long", "long", {"long", "int64", "int64_t"}, 8, INT64_MIN, INT64_MAX, 0, 0},
    [TYPE_I32] = {"i32", "int", "int", {"int", "int32", "int32_t"}, 4, INT32_MIN, INT32_MAX, 0, 0},
    [TYPE_I16] =
        {"i16", "short", "short", {"short", "int16", "int16_t"}, 2, INT16_MIN, INT16_MAX, 0, 0},
    [TYPE_I8] = {"i8",
                 "signed char",
                 "signed char",
                 {"char", "int8", "int8_t"},
                 1,
                 INT8_MIN,
                 INT8_MAX,
                 0,
                 0},
    [TYPE_U64] = {"u64",
                  "unsigned long",
                  "unsigned long",
                  {"size_t", "uint64", "uint64_t"},
                  8,
                  0,
                  UINT64_MAX,
                  0,
                  0},
    [TYPE_U32] = {"u32",
                  "unsigned",
                  "unsigned",
                  {"unsigned", "uint", "uint32", "uint32_t"},
                  4,
                  0,
                  UINT32_MAX,
                  0,
                  0},
    [TYPE_U16] =
        {"u16", "unsigned short", "unsigned short", {"uint16", "uint16_t"}, 2, 0, UINT16_MAX, 0, 0},
    [TYPE_U8] =
        {"u8", "unsigned char", "unsigned char", {"uint8", "uint8_t"}, 1, 0, UINT8_MAX, 0, 0},
    [TYPE_BOOL] = {"bool", "_Bool", "bool", {"_Bool"}, 1, 0, 1, 0, 0},
};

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
    case TYPE_F16: return narrow_decode(FORMAT_F16, *(const uint16_t *)element);
    case TYPE_BF16: return narrow_decode(FORMAT_BF16, *(const uint16_t *)element);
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

void type_store(Type type, void *element, Number value)
{
    uint64_t bits = 0;
    switch (type) {
    case TYPE_F64: bits = double_to_bits((double)value); break;
    case TYPE_F32: bits = float_to_bits((float)value); break;
    case TYPE_F16: bits = narrow_encode(FORMAT_F16, (double)value, ROUND_NEAREST); break;
    case TYPE_BF16: bits = narrow_encode(FORMAT_BF16, (double)value, ROUND_NEAREST); break;
    default: bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value; break;
    }
    memcpy(element, &bits, types[type].size); /* the low bytes: hosts are little-endian */
}
