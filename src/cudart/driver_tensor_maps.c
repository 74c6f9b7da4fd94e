/* Tensor maps, which describe a tensor and its tiles to bulk copies. */
#include "base/text.h"
#include "contract/tensor_map.h"
#include "cudart/driver.h"

#include <string.h>

/* The driver's documented limits. */
enum { MAP_ALIGNMENT = 64, DATA_ALIGNMENT = 16, MAX_BOX = 256, MAX_STEP = 8, MAX_PIXELS = 1024 };
#define MAX_SIZE (1ULL << 32)
#define STRIDE_LIMIT (1ULL << 40)

/* By CUtensorMapDataType: what an element takes up in shared memory. */
static const uint8_t element_bits[] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 8, 8};

/* By CUtensorMapSwizzle. The one that flips halves of its pieces is not implemented. */
static const struct {
    uint8_t bytes;
    uint8_t atom_shift;
} swizzles[] = {{0, 0}, {32, 0}, {64, 0}, {128, 0}, {128, 1}, {128, 1}, {128, 2}};
enum { FIRST_WIDE_SWIZZLE = 4, FLIPPING_SWIZZLE = 5 };

/* What every kind of map is given. */
typedef struct {
    CUtensorMapDataType type;
    cuuint32_t rank;
    void *address;
    const cuuint64_t *sizes;
    const cuuint64_t *strides;
    const cuuint32_t *steps;
    CUtensorMapInterleave interleave;
    CUtensorMapSwizzle swizzle;
    CUtensorMapL2promotion promotion;
    CUtensorMapFloatOOBfill fill;
} Request;

/* CUTLASS encodes a null address for an operand that it will not use. */
static bool is_valid_place(const CUtensorMap *map, const void *address)
{
    return map && (uintptr_t)map % MAP_ALIGNMENT == 0 && (uintptr_t)address % DATA_ALIGNMENT == 0;
}

static bool has_valid_options(const Request *request)
{
    unsigned type = request->type;
    bool is_packed = type >= TENSOR_MAP_NIBBLES;
    bool may_be_nan = type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16 && !is_packed;
    return type < COUNT_OF(element_bits) && request->swizzle < COUNT_OF(swizzles) &&
           (context_model()->has_packed_maps ||
            !(is_packed || (int)request->swizzle >= FIRST_WIDE_SWIZZLE)) &&
           request->rank >= 1 && request->rank <= TENSOR_MAP_RANK &&
           request->promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
           (request->fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
            (request->fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA && may_be_nan));
}

static bool set_dimensions(TensorMap *map, const Request *request)
{
    const cuuint64_t *sizes = request->sizes;
    const cuuint32_t *steps = request->steps;
    bool valid = sizes && steps && (request->strides || map->rank == 1);
    for (size_t i = 0; valid && i < map->rank; i++) {
        map->sizes[i] = sizes[i];
        map->strides[i] = i ? request->strides[i - 1] : map->element_bytes;
        map->steps[i] = i ? (uint8_t)steps[i] : 1; /* the hardware ignores the first */
        valid =
            sizes[i] >= 1 && sizes[i] <= MAX_SIZE && steps[i] >= 1 && steps[i] <= MAX_STEP &&
            (i == 0 || (map->strides[i] % DATA_ALIGNMENT == 0 && map->strides[i] < STRIDE_LIMIT));
    }
    return valid;
}

/* All but the box. */
static CUresult begin_map(const CUtensorMap *result, const Request *request, TensorMap *map)
{
    if (!context_model()->has_tensor_maps) {
        return AS_DRIVER(context_unsupported("tensor maps without --arch sm_90"));
    }
    if (request->interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
        (int)request->swizzle == FLIPPING_SWIZZLE) {
        return AS_DRIVER(context_unsupported("interleaved tensor maps, or a swizzle that flips"));
    }
    if (!is_valid_place(result, request->address) || !has_valid_options(request)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *map = (TensorMap){.magic = TENSOR_MAP_MAGIC,
                       .rank = (uint8_t)request->rank,
                       .element_bytes = howmany(element_bits[request->type], 8),
                       .swizzle_bytes = swizzles[request->swizzle].bytes,
                       .atom_shift = swizzles[request->swizzle].atom_shift,
                       .fills_nan = request->fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                       .address = (uintptr_t)request->address,
                       .data_type = (uint8_t)request->type};
    return set_dimensions(map, request) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool has_valid_rows(const TensorMap *map)
{
    enum { PADDED_ROW = 128, PADDED_ALIGNMENT = 32 };
    unsigned row_bits = map->box[0] * element_bits[map->data_type];
    bool valid = row_bits % (8 * DATA_ALIGNMENT) == 0 &&
                 (!map->swizzle_bytes || row_bits / 8 <= map->swizzle_bytes);
    if (map->data_type <= TENSOR_MAP_NIBBLES) {
        return valid && (map->data_type < TENSOR_MAP_NIBBLES || map->sizes[0] % 2 == 0);
    }
    for (size_t i = 1; i < map->rank; i++) {
        valid &= map->strides[i] % PADDED_ALIGNMENT == 0;
    }
    return valid && map->box[0] == PADDED_ROW && map->sizes[0] % PADDED_ROW == 0 &&
           map->address % PADDED_ALIGNMENT == 0;
}

static CUresult finish_map(CUtensorMap *result, const TensorMap *map, bool has_valid_box)
{
    if (!has_valid_box || !has_valid_rows(map)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memset(result, 0, sizeof *result);
    memcpy(result, map, sizeof *map);
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    Request request = {type,  rank,       address, sizes,     strides,
                       steps, interleave, swizzle, promotion, fill};
    TensorMap map = {0};
    CUresult status = begin_map(result, &request, &map);
    if (status != CUDA_SUCCESS) {
        return status;
    }
    bool valid = box != NULL;
    for (size_t i = 0; valid && i < rank; i++) {
        map.box[i] = (uint16_t)box[i];
        valid = box[i] >= 1 && box[i] <= MAX_BOX;
    }
    return finish_map(result, &map, valid);
}

/* The corners share 16 bits. */
static bool set_corners(TensorMap *map, const int *lower, const int *upper)
{
    bool valid = lower && upper && map->rank >= 3;
    int count = map->layout == TENSOR_MAP_WIDE ? 1 : map->rank - 2;
    for (int i = 0; valid && i < count; i++) {
        int limit = 1 << (16 / count - 1);
        map->lower_corner[i] = (int16_t)lower[i];
        map->upper_corner[i] = (int16_t)upper[i];
        valid = MIN(lower[i], upper[i]) >= -limit && MAX(lower[i], upper[i]) < limit &&
                (int64_t)map->sizes[i + 1] + upper[i] > lower[i];
    }
    return valid;
}

static bool set_column(TensorMap *map, cuuint32_t channels, cuuint32_t pixels)
{
    map->channels_and_pixels[0] = (uint16_t)channels;
    map->channels_and_pixels[1] = (uint16_t)pixels;
    return channels >= 1 && channels <= MAX_BOX && pixels >= 1 && pixels <= MAX_PIXELS;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
                                 void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                 const int *lower, const int *upper, cuuint32_t channels,
                                 cuuint32_t pixels, const cuuint32_t *steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    Request request = {type,  rank,       address, sizes,     strides,
                       steps, interleave, swizzle, promotion, fill};
    TensorMap map = {0};
    CUresult status = begin_map(result, &request, &map);
    if (status != CUDA_SUCCESS) {
        return status;
    }
    map.layout = TENSOR_MAP_IM2COL;
    return finish_map(result, &map,
                      set_column(&map, channels, pixels) && set_corners(&map, lower, upper));
}

CUresult cuTensorMapEncodeIm2colWide(CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
                                     void *address, const cuuint64_t *sizes,
                                     const cuuint64_t *strides, int lower, int upper,
                                     cuuint32_t channels, cuuint32_t pixels,
                                     const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                     CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle,
                                     CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    if (!context_model()->has_packed_maps) {
        return AS_DRIVER(context_unsupported("wide im2col without --arch sm_100"));
    }
    Request request = {type,  rank,       address, sizes,     strides,
                       steps, interleave, swizzle, promotion, fill};
    TensorMap map = {0};
    CUresult status = begin_map(result, &request, &map);
    if (status != CUDA_SUCCESS) {
        return status;
    }
    map.layout = TENSOR_MAP_WIDE;
    bool has_128 = mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128;
    return finish_map(result, &map,
                      (has_128 || mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W) &&
                          map.swizzle_bytes >= 64 && map.atom_shift <= 1 &&
                          set_column(&map, channels, has_128 ? 128 : pixels) &&
                          set_corners(&map, &lower, &upper));
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address)
{
    if (!is_valid_place(map, address) || ((TensorMap *)map)->magic != TENSOR_MAP_MAGIC) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    ((TensorMap *)map)->address = (uintptr_t)address;
    return CUDA_SUCCESS;
}
