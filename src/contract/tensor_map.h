/* What the stand-in driver puts in a CUtensorMap, whose 128 bytes are opaque to programs. */
#ifndef KERNVET_CONTRACT_TENSOR_MAP_H
#define KERNVET_CONTRACT_TENSOR_MAP_H

#include <stdint.h>

enum { TENSOR_MAP_RANK = 5, TENSOR_MAP_BYTES = 128, TENSOR_MAP_MAGIC = 0x4b56544d };

/* The data types that a load rounds, from f32. */
enum { TENSOR_MAP_TF32 = 11, TENSOR_MAP_TF32_FTZ };

/* The data types whose elements are smaller than a byte. In shared memory, 16 padded ones take 16.
 */
enum { TENSOR_MAP_NIBBLES = 13, TENSOR_MAP_PADDED_NIBBLES, TENSOR_MAP_PADDED_SIXES };

/* Which of the driver's functions made a map. */
typedef enum { TENSOR_MAP_TILED, TENSOR_MAP_IM2COL, TENSOR_MAP_WIDE } TensorMapLayout;

/* Dimension 0 is the contiguous one. Interleaved layouts are not described. */
typedef struct {
    uint32_t magic;
    uint8_t rank;
    uint8_t element_bytes;
    uint8_t swizzle_bytes; /* 0, 32, 64 or 128 */
    uint8_t fills_nan;     /* outside the tensor, instead of zeros */
    uint64_t unused; /* CUTLASS and Triton clear a bit here, around a fault of NVIDIA's driver */
    uint64_t address;
    uint64_t sizes[TENSOR_MAP_RANK];
    uint64_t strides[TENSOR_MAP_RANK]; /* in bytes; the first is element_bytes */
    union {
        uint16_t box[TENSOR_MAP_RANK];
        struct {
            uint16_t channels_and_pixels[2];
            int16_t lower_corner[TENSOR_MAP_RANK - 2];
        }; /* of im2col */
    };
    int16_t upper_corner[TENSOR_MAP_RANK - 2];
    uint8_t steps[TENSOR_MAP_RANK]; /* elementStrides */
    uint8_t data_type;              /* CUtensorMapDataType */
    uint8_t atom_shift;             /* the swizzle moves pieces of 16 bytes, shifted left by this */
    uint8_t layout;                 /* TensorMapLayout */
} TensorMap;

_Static_assert(sizeof(TensorMap) <= TENSOR_MAP_BYTES, "it must fit a CUtensorMap");

#endif
