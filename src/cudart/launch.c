/* Launches, and questions about kernels. */
#include "cudart/registry.h"

#include <string.h>
#include <sys/param.h>

/* Arguments of a launch may themselves launch, so configurations nest. */
enum { MAX_NESTED_LAUNCHES = 16 };

static _Thread_local cudaLaunchConfig_t pushed[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned pushed_count;

static cudaError_t launch(const void *function, const cudaLaunchConfig_t *config,
                          const LaunchDescription *extras, void **arguments)
{
    const Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (error) {
        return error;
    }
    context_lock();
    LaunchDescription *staged = context_staging();
    *staged = *extras;
    memcpy(staged->grid, &config->gridDim, sizeof staged->grid);
    memcpy(staged->block, &config->blockDim, sizeof staged->block);
    staged->dynamic_shared_bytes = config->dynamicSmemBytes;
    for (uint32_t i = 0; i < kernel->description->parameter_count; i++) {
        ParameterPlace place = kernel->description->parameters[i];
        memcpy(staged->parameters + place.offset, arguments[i], place.size);
    }
    error = CALL(CALL_LAUNCH, config->stream, NULL, kernel->number);
    context_unlock();
    return error;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    return launch(function, &(cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0},
                  &(LaunchDescription){0}, arguments);
}

// NOLINTBEGIN(bugprone-reserved-identifier): what <<<...>>> compiles to

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                              cudaStream_t stream)
{
    pushed[pushed_count++ % MAX_NESTED_LAUNCHES] =
        (cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0};
    return 0;
}

EXPORTED cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                                void *stream)
{
    const cudaLaunchConfig_t *config = &pushed[--pushed_count % MAX_NESTED_LAUNCHES];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared = config->dynamicSmemBytes;
    *(cudaStream_t *)stream = config->stream;
    return cudaSuccess;
}

/* A kernel's handle is its host function. */
EXPORTED cudaError_t __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return cudaSuccess;
}

EXPORTED cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
    enum { NOMINAL_REGISTERS = 32 };
    const Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (!error) {
        const KernelDescription *description = kernel->description;
        *attributes = (struct cudaFuncAttributes){
            .sharedSizeBytes = description->static_shared_bytes,
            .localSizeBytes = description->local_bytes,
            .maxThreadsPerBlock = (int)description->max_threads,
            .numRegs = NOMINAL_REGISTERS,
            .ptxVersion = context_model()->architecture,
            .binaryVersion = context_model()->architecture,
            .maxDynamicSharedSizeBytes = (int)description->max_dynamic_shared_bytes,
        };
    }
    return error;
}

/* The other attributes are advice. */
cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value)
{
    const Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (error || attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
        return error;
    }
    error = CALL(CALL_ALLOW_SHARED, NULL, NULL, kernel->number, (uint64_t)value);
    if (!error) {
        kernel->description->max_dynamic_shared_bytes = (uint64_t)value;
    }
    return error;
}

cudaError_t cudaFuncSetCacheConfig(const void *function, enum cudaFuncCache preference)
{
    const Kernel *kernel = NULL;
    return registry_kernel(function, &kernel);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t shared)
{
    const Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (!error) {
        const KernelDescription *description = kernel->description;
        bool fits = (uint64_t)threads <= description->max_threads &&
                    shared <= description->max_dynamic_shared_bytes;
        *blocks = fits ? gpu_blocks_per_multiprocessor(context_model(), (uint64_t)threads,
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
