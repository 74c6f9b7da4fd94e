/* Memory pools. They cache nothing: a free goes to the device at once, so that a later use shows.
 */
#include "base/arena.h"
#include "cudart/context.h"

#include <stdlib.h>

struct CUmemPoolHandle_st {
    uint64_t release_threshold;
    int reuse[cudaMemPoolReuseAllowInternalDependencies + 1]; /* by attribute */
};

static struct CUmemPoolHandle_st default_pool = {.reuse = {0, 1, 1, 1}};
static cudaMemPool_t current_pool = &default_pool;

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    *pool = &default_pool;
    return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device)
{
    *pool = current_pool;
    return cudaSetDevice(device);
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool)
{
    current_pool = pool ? pool : current_pool;
    return pool ? cudaSetDevice(device) : context_note(cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties)
{
    if (properties->location.type != cudaMemLocationTypeDevice || properties->handleTypes ||
        properties->maxSize) {
        return context_unsupported("memory pools that are shared, limited in size or on the host");
    }
    *pool = allocate_zeroed(sizeof **pool);
    **pool = (struct CUmemPoolHandle_st){.reuse = {0, 1, 1, 1}};
    return cudaSetDevice(properties->location.id);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    if (!pool || pool == &default_pool) {
        return context_note(cudaErrorInvalidValue);
    }
    current_pool = current_pool == pool ? &default_pool : current_pool;
    free(pool);
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes)
{
    return context_require(pool, cudaErrorInvalidValue);
}

static cudaError_t check_attribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute)
{
    return attribute > cudaMemPoolAttrReleaseThreshold
               ? context_unsupported("the statistics of memory pools")
               : context_require(pool, cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    cudaError_t error = check_attribute(pool, attribute);
    if (!error && attribute == cudaMemPoolAttrReleaseThreshold) {
        pool->release_threshold = *(uint64_t *)value;
    } else if (!error) {
        pool->reuse[attribute] = *(int *)value;
    }
    return error;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    cudaError_t error = check_attribute(pool, attribute);
    if (!error && attribute == cudaMemPoolAttrReleaseThreshold) {
        *(uint64_t *)value = pool->release_threshold;
    } else if (!error) {
        *(int *)value = pool->reuse[attribute];
    }
    return error;
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return pool ? cudaMallocAsync(pointer, size, stream) : context_note(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGraphMemTrim(int device)
{
    return cudaSetDevice(device);
}
