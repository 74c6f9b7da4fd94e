/* Questions about kernels, and their attributes. */
#include "cudart/launch.h"

#include <sys/param.h>

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
    enum { NOMINAL_REGISTERS = 32 }; /* without ptxas */
    Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (!error) {
        const KernelDescription *description = kernel->description;
        *attributes = (struct cudaFuncAttributes){
            .sharedSizeBytes = description->static_shared_bytes,
            .localSizeBytes = description->local_bytes,
            .maxThreadsPerBlock = (int)description->max_threads,
            .numRegs = description->registers ? (int)description->registers : NOMINAL_REGISTERS,
            .ptxVersion = context_model()->architecture,
            .binaryVersion = context_model()->architecture,
            .maxDynamicSharedSizeBytes = (int)description->max_dynamic_shared_bytes,
            .requiredClusterWidth = (int)kernel->cluster[0],
            .requiredClusterHeight = (int)kernel->cluster[1],
            .requiredClusterDepth = (int)kernel->cluster[2],
            .nonPortableClusterSizeAllowed = kernel->allows_large_clusters,
        };
    }
    return error;
}

/* The other attributes are advice. */
cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value)
{
    Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (!error && attribute >= cudaFuncAttributeRequiredClusterWidth &&
        attribute <= cudaFuncAttributeRequiredClusterDepth) {
        kernel->cluster[attribute - cudaFuncAttributeRequiredClusterWidth] = (uint32_t)value;
    }
    if (!error && attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
        kernel->allows_large_clusters = value != 0;
        return CALL(CALL_ALLOW_CLUSTERS, 0, NULL, kernel->number, value != 0);
    }
    if (error || attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
        return error;
    }
    error = CALL(CALL_ALLOW_SHARED, 0, NULL, kernel->number, (uint64_t)value);
    if (!error) {
        kernel->description->max_dynamic_shared_bytes = (uint64_t)value;
    }
    return error;
}

cudaError_t cudaFuncSetCacheConfig(const void *function, enum cudaFuncCache preference)
{
    Kernel *kernel = NULL;
    return registry_kernel(function, &kernel);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t shared)
{
    Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (!error) {
        const KernelDescription *description = kernel->description;
        bool fits = (uint64_t)threads <= description->max_threads &&
                    shared <= description->max_dynamic_shared_bytes;
        *blocks = fits ? gpu_blocks_per_multiprocessor(context_model(), (uint64_t)threads,
                                                       description->registers,
                                                       shared + description->static_shared_bytes)
                       : 0;
    }
    return error;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *function,
                                                                   int threads, size_t shared,
                                                                   unsigned flags)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared, const void *function,
                                                      int blocks, int threads)
{
    Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    error = error ? error : context_require(blocks > 0, cudaErrorInvalidValue);
    if (!error) {
        size_t share = (size_t)(context_model()->shared_per_multiprocessor / blocks);
        size_t taken = kernel->description->static_shared_bytes + RESERVED_SHARED_BYTES;
        *shared = MIN(share - MIN(share, taken), kernel->description->max_dynamic_shared_bytes);
    }
    return error;
}

static int largest_cluster(const Kernel *kernel)
{
    if (!context_model()->has_clusters) {
        return 1;
    }
    return kernel->allows_large_clusters ? MAX_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
}

cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *function,
                                           const cudaLaunchConfig_t *config)
{
    LaunchBuffer buffer;
    Work work;
    int blocks = 0;
    dim3 block = config->blockDim;
    cudaError_t error = launch_describe(function, config, &buffer, &work);
    error = error
                ? error
                : cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function,
                                                                (int)(block.x * block.y * block.z),
                                                                config->dynamicSmemBytes);
    if (!error) {
        const uint32_t *cluster = work.launch.description->cluster;
        int size = (int)MAX(1, cluster[0] * cluster[1] * cluster[2]);
        bool fits = size <= largest_cluster(work.launch.kernel);
        *clusters = fits ? blocks * context_count_multiprocessors(true) / size : 0;
    }
    return error;
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *size, const void *function,
                                                 const cudaLaunchConfig_t *config)
{
    Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    *size = error ? 0 : largest_cluster(kernel);
    return error;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *handle, const void *function)
{
    Kernel *kernel = NULL;
    *handle = (cudaFunction_t)function;
    return registry_kernel(function, &kernel);
}
