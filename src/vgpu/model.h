/* The GPUs that the virtual one can stand for, and the limits that it therefore enforces. */
#ifndef KERNVET_VGPU_MODEL_H
#define KERNVET_VGPU_MODEL_H

#include <stddef.h>
#include <stdint.h>

enum {
    WARP_LANES = 32,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_WARPS = MAX_BLOCK_THREADS / WARP_LANES,
    MAX_BLOCK_Z = 64,
    MAX_CLUSTER_BLOCKS = 16,
    MAX_GRID_X = INT32_MAX,
    MAX_GRID_YZ = 65535,
    DEFAULT_SHARED_BYTES = 48 * 1024, /* more needs cudaFuncAttributeMaxDynamicSharedMemorySize */
    RESERVED_SHARED_BYTES = 1024,     /* the system's share of each block */
    MAX_PARAMETER_BYTES = 32764,
    MAX_CONSTANT_BYTES = 64 * 1024,
    DEFAULT_ARCHITECTURE = 80,
};

typedef struct {
    int architecture; /* 80 for sm_80 */
    int multiprocessors;
    int threads_per_multiprocessor;
    int blocks_per_multiprocessor;
    int shared_per_multiprocessor;
    int l2_bytes;
} GpuModel;

/* An A100, an RTX 4090 or an H100; NULL for any other architecture. */
static inline const GpuModel *gpu_model(int architecture)
{
    static const GpuModel models[] = {
        {80, 108, 2048, 32, 164 * 1024, 40 << 20},
        {89, 128, 1536, 24, 100 * 1024, 72 << 20},
        {90, 132, 2048, 32, 228 * 1024, 50 << 20},
    };
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        if (models[i].architecture == architecture) {
            return &models[i];
        }
    }
    return NULL;
}

/* Registers are not counted: only the assembler knows how many a kernel needs. */
static inline int gpu_blocks_per_multiprocessor(const GpuModel *model, uint64_t threads,
                                                uint64_t shared_bytes)
{
    uint64_t warps = threads ? (threads + WARP_LANES - 1) / WARP_LANES : 1;
    uint64_t by_threads = (uint64_t)model->threads_per_multiprocessor / WARP_LANES / warps;
    uint64_t by_shared =
        (uint64_t)model->shared_per_multiprocessor / (shared_bytes + RESERVED_SHARED_BYTES);
    int blocks = (int)(by_threads < by_shared ? by_threads : by_shared);
    return blocks < model->blocks_per_multiprocessor ? blocks : model->blocks_per_multiprocessor;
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
