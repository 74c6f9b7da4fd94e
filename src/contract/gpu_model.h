/* The GPUs that the virtual one can stand for, and the limits that it therefore enforces. */
#ifndef KERNVET_CONTRACT_GPU_MODEL_H
#define KERNVET_CONTRACT_GPU_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WARP_LANES = 32,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_WARPS = MAX_BLOCK_THREADS / WARP_LANES,
    MAX_BLOCK_Z = 64,
    PORTABLE_CLUSTER_BLOCKS = 8, /* more needs cudaFuncAttributeNonPortableClusterSizeAllowed */
    MAX_CLUSTER_BLOCKS = 16,
    MAX_GRID_X = INT32_MAX,
    MAX_GRID_YZ = 65535,
    DEFAULT_SHARED_BYTES = 48 * 1024, /* more needs cudaFuncAttributeMaxDynamicSharedMemorySize */
    RESERVED_SHARED_BYTES = 1024,     /* the system's share of each block */
    MAX_PARAMETER_BYTES = 32764,
    MAX_CONSTANT_BYTES = 64 * 1024,
    MULTIPROCESSOR_REGISTERS = 65536,
    DEFAULT_STACK_BYTES = 1024,   /* of each thread; see cudaLimitStackSize */
    DEFAULT_HEAP_BYTES = 8 << 20, /* see cudaLimitMallocHeapSize */
    MAX_LOCAL_BYTES = 512 * 1024,
    TENSOR_LANES = 128, /* tensor memory is so many lanes and columns of words, for each block */
    TENSOR_COLUMNS = 512,
    DEFAULT_ARCHITECTURE = 80,
};

/* How tensor cores add 16-bit products. docs/reference/virtual-gpu.md has the figures. */
typedef struct {
    unsigned terms;         /* that are added at once */
    int aligned_bits;       /* kept below the largest exponent */
    int least_f32_exponent; /* that terms are ever aligned to */
    int least_f16_exponent;
    int fp8_bits;        /* that a sum of fp8 products keeps, if fewer; else 0 */
    bool mma_widens_fp8; /* to f16, having no fp8 of its own */
} TensorCoreModel;

typedef struct {
    int architecture; /* 80 for sm_80 */
    int multiprocessors;
    int threads_per_multiprocessor;
    int blocks_per_multiprocessor;
    int shared_per_multiprocessor;
    int l2_bytes;
    TensorCoreModel tensor_core;
    bool has_clusters;
    bool has_tensor_maps;
    bool has_packed_maps; /* of 4-bit and 6-bit elements, or that swizzle wider atoms */
} GpuModel;

#define ARCHITECTURE_NAMES "sm_80, sm_89, sm_90, sm_100 or sm_120"

/* An A100, an RTX 4090, an H100, a B200 and an RTX PRO 6000. NULL beyond the last. */
static inline const GpuModel *gpu_model_at(size_t index)
{
    static const GpuModel models[] = {
        {80, 108, 2048, 32, 164 << 10, 40 << 20, {8, 24, -132, -20, 13, false}, 0, 0, 0},
        {89, 128, 1536, 24, 100 << 10, 72 << 20, {8, 24, -132, -20, 13, false}, 0, 0, 0},
        {90, 132, 2048, 32, 228 << 10, 50 << 20, {16, 25, -133, -21, 13, true}, 1, 1, 0},
        {100, 148, 2048, 32, 228 << 10, 126 << 20, {16, 25, -133, -21, 0, true}, 1, 1, 1},
        {120, 188, 1536, 24, 100 << 10, 128 << 20, {16, 25, -133, -21, 0, false}, 1, 1, 1},
    };
    return index < sizeof models / sizeof *models ? &models[index] : NULL;
}

/* NULL for an architecture that has no model. */
static inline const GpuModel *gpu_model(int architecture)
{
    const GpuModel *model = NULL;
    for (size_t i = 0; (model = gpu_model_at(i)) && model->architecture != architecture; i++) {
    }
    return model;
}

/* The newest model of a GPU's generation that is no newer than the GPU, or else the default. */
static inline int gpu_nearest_architecture(int architecture)
{
    int nearest = architecture;
    while (nearest % 10 > 0 && !gpu_model(nearest)) {
        nearest--;
    }
    return gpu_model(nearest) ? nearest : DEFAULT_ARCHITECTURE;
}

/* Of a compiler's target: from Hopper on, only this variant has all of a GPU's instructions. */
static inline const char *gpu_target_suffix(int architecture)
{
    return architecture >= 90 ? "a" : "";
}

/* Reads "sm_90" or "sm_90a". 0 unless it names a model. */
static inline int gpu_architecture_named(const char *name)
{
    if (strncmp(name, "sm_", 3) != 0 || name[3] < '1' || name[3] > '9') {
        return 0;
    }
    char *end = NULL;
    int number = (int)MIN(strtol(name + 3, &end, 10), INT16_MAX);
    bool has_suffix =
        strcmp(end, gpu_target_suffix(number)) == 0 || (number >= 100 && strcmp(end, "f") == 0);
    return gpu_model(number) && (!*end || has_suffix) ? number : 0;
}

/* Card 0 of an architecture is its model. These differ from that only in their multiprocessors. */
typedef struct {
    const char *name;
    int architecture;
    int multiprocessors;
} GpuCard;

/* The card of a virtual GPU that stands beside a real device, which enforces its own limits. */
enum { CARD_BESIDE_REAL = 255 };

/* NULL for card 0, and beyond the last. */
static inline const GpuCard *gpu_other_card(int architecture, int card)
{
    static const GpuCard cards[] = {
        {"A30", 80, 56}, {"L40S", 89, 142},   {"L4", 89, 58},         {"H100 PCIe", 90, 114},
        {"H20", 90, 78}, {"GB200", 100, 152}, {"RTX 5090", 120, 170}, {"RTX 5080", 120, 84},
    };
    for (size_t i = 0; i < sizeof cards / sizeof *cards; i++) {
        if (cards[i].architecture == architecture && --card == 0) {
            return &cards[i];
        }
    }
    return NULL;
}

/*
 * A multiprocessor has four quarters with a register file each, and a warp takes its registers
 * from one of them, 256 at a time. `registers` is 0 where ptxas has not said.
 */
static inline uint64_t gpu_warps_by_registers(uint64_t registers)
{
    enum { QUARTERS = 4, GRANULE = 256 };
    uint64_t granules = registers ? (registers * WARP_LANES + GRANULE - 1) / GRANULE : 1;
    return MULTIPROCESSOR_REGISTERS / QUARTERS / GRANULE / granules * QUARTERS;
}

static inline int gpu_blocks_per_multiprocessor(const GpuModel *model, uint64_t threads,
                                                uint64_t registers, uint64_t shared_bytes)
{
    enum { SHARED_ALLOCATION = 128 };
    uint64_t warps = threads ? howmany(threads, WARP_LANES) : 1;
    uint64_t most_warps = MIN((uint64_t)model->threads_per_multiprocessor / WARP_LANES,
                              gpu_warps_by_registers(registers));
    uint64_t by_shared = (uint64_t)model->shared_per_multiprocessor /
                         roundup(shared_bytes + RESERVED_SHARED_BYTES, SHARED_ALLOCATION);
    return MIN((int)MIN(most_warps / warps, by_shared), model->blocks_per_multiprocessor);
}

/*
 * Device addresses lie where a Linux process maps nothing, so host code that follows one crashes.
 * The windows are how generic addresses name the other state spaces.
 */
#define DEVICE_ADDRESS_START 0x200000000000ULL
#define DEVICE_ADDRESS_END 0x500000000000ULL
#define SHARED_WINDOW 0x1f0000000000ULL
#define LOCAL_WINDOW 0x1e0000000000ULL
#define PARAMETER_WINDOW 0x1d0000000000ULL
#define FUNCTION_WINDOW 0x1c0000000000ULL
#define WINDOW_BYTES (1ULL << 32)

#endif
