/* The GPUs that the virtual one can stand for, and the limits that it therefore enforces. */
#ifndef KERNVET_CONTRACT_GPU_MODEL_H
#define KERNVET_CONTRACT_GPU_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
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
    DEFAULT_ARCHITECTURE = 80,
};

/* How tensor cores add 16-bit products. docs/reference/virtual-gpu.md has the figures. */
typedef struct {
    unsigned terms;         /* that are added at once */
    int aligned_bits;       /* kept below the largest exponent */
    int least_f32_exponent; /* that terms are ever aligned to */
    int least_f16_exponent;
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
} GpuModel;

/* An A100, an RTX 4090 or an H100; NULL for any other architecture. */
static inline const GpuModel *gpu_model(int architecture)
{
    static const GpuModel models[] = {
        {80, 108, 2048, 32, 164 * 1024, 40 << 20, {8, 24, -132, -20, false}, false, false},
        {89, 128, 1536, 24, 100 * 1024, 72 << 20, {8, 24, -132, -20, false}, false, false},
        {90, 132, 2048, 32, 228 * 1024, 50 << 20, {16, 25, -133, -21, true}, true, true},
    };
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        if (models[i].architecture == architecture) {
            return &models[i];
        }
    }
    return NULL;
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
        {"A30", 80, 56}, {"L40S", 89, 142}, {"L4", 89, 58}, {"H100 PCIe", 90, 114}, {"H20", 90, 78},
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
