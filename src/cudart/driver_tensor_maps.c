/* Tensor maps, which describe a tensor and its tiles to Hopper's bulk copies. */
#include "base/text.h"
#include "contract/tensor_map.h"
#include "cudart/driver.h"

#include <string.h>

/* The driver's documented limits. */
enum { MAP_ALIGNMENT = 64, DATA_ALIGNMENT = 16, MAX_BOX = 256, MAX_STEP = 8 };
#define MAX_SIZE (1ULL << 32)
#define STRIDE_LIMIT (1ULL << 40)

/* By CUtensorMapDataType. The packed types that follow these need a later GPU. */
static const uint8_t element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
static const uint8_t swizzle_bytes[] = {0, 32, 64, 128};

/* CUTLASS encodes a null address for an operand that it will not use. */
static bool is_valid_place(const CUtensorMap *map, const void *address)
{
    return map && (uintptr_t)map % MAP_ALIGNMENT == 0 && (uintptr_t)address % DATA_ALIGNMENT == 0;
}

static bool set_dimensions(TensorMap *map, const cuuint64_t *sizes, const cuuint64_t *strides,
                           const cuuint32_t *box, const cuuint32_t *steps)
{
    bool valid = sizes && box && steps && (strides || map->rank == 1);
    for (size_t i = 0; valid && i < map->rank; i++) {
        map->sizes[i] = sizes[i];
        map->strides[i] = i ? strides[i - 1] : map->element_bytes;
        map->box[i] = (uint16_t)box[i];
        map->steps[i] = i ? (uint8_t)steps[i] : 1; /* the hardware ignores the first */
        valid =
            sizes[i] >= 1 && sizes[i] <= MAX_SIZE && box[i] >= 1 && box[i] <= MAX_BOX &&
            steps[i] >= 1 && steps[i] <= MAX_STEP &&
            (i == 0 || (map->strides[i] % DATA_ALIGNMENT == 0 && map->strides[i] < STRIDE_LIMIT));
    }
    unsigned row_bytes = map->box[0] * map->element_bytes;
    return valid && row_bytes % DATA_ALIGNMENT == 0 &&
           (!map->swizzle_bytes || row_bytes <= map->swizzle_bytes);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    if (!context_model()->has_tensor_maps) {
        return AS_DRIVER(context_unsupported("tensor maps without --arch sm_90"));
    }
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
        return AS_DRIVER(context_unsupported("interleaved tensor maps"));
    }
    bool fills_nan = fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA;
    if (!is_valid_place(result, address) || type >= COUNT_OF(element_bytes) || rank < 1 ||
        rank > TENSOR_MAP_RANK || swizzle >= COUNT_OF(swizzle_bytes) ||
        promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
        (fills_nan ? type < CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                   : fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    TensorMap map = {.magic = TENSOR_MAP_MAGIC,
                     .rank = (uint8_t)rank,
                     .element_bytes = element_bytes[type],
                     .swizzle_bytes = swizzle_bytes[swizzle],
                     .fills_nan = fills_nan,
                     .address = (uintptr_t)address,
                     .data_type = (uint8_t)type};
    if (!set_dimensions(&map, sizes, strides, box, steps)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memset(result, 0, sizeof *result);
    memcpy(result, &map, sizeof map);
    return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address)
{
    if (!is_valid_place(map, address) || ((TensorMap *)map)->magic != TENSOR_MAP_MAGIC) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    ((TensorMap *)map)->address = (uintptr_t)address;
    return CUDA_SUCCESS;
}
