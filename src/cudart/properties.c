/* What a program may ask about the device and the runtime. */
#include "cudart/registry.h"

#include "base/text.h"

enum { CLOCK_KHZ = 1410000, MEMORY_BUS_BITS = 5120, TEXTURE_ALIGNMENT = 512 };

cudaError_t cudaGetDeviceCount(int *count)
{
    cudaError_t error = CALL(CALL_DESCRIBE_DEVICE, 0, NULL, 0);
    *count = error != cudaErrorNoDevice;
    return *count ? cudaSuccess : error;
}

cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    return context_note(device == 0 ? cudaSuccess : cudaErrorInvalidDevice);
}

/* All but the number of multiprocessors. */
static void describe(struct cudaDeviceProp *properties)
{
    const GpuModel *model = context_model();
    uint64_t results[3];
    CALL(CALL_DESCRIBE_DEVICE, 0, results, 0);
    *properties = (struct cudaDeviceProp)
    {
        .totalGlobalMem = results[1], .sharedMemPerBlock = DEFAULT_SHARED_BYTES,
        .sharedMemPerBlockOptin =
            (size_t)(model->shared_per_multiprocessor - RESERVED_SHARED_BYTES),
        .sharedMemPerMultiprocessor = (size_t)model->shared_per_multiprocessor,
        .reservedSharedMemPerBlock = RESERVED_SHARED_BYTES,
        .regsPerBlock = MULTIPROCESSOR_REGISTERS, .regsPerMultiprocessor = MULTIPROCESSOR_REGISTERS,
        .warpSize = WARP_LANES, .memPitch = INT32_MAX, .maxThreadsPerBlock = MAX_BLOCK_THREADS,
        .maxThreadsDim = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z},
        .maxGridSize = {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ}, .totalConstMem = MAX_CONSTANT_BYTES,
        .major = model->architecture / 10, .minor = model->architecture % 10,
        .textureAlignment = TEXTURE_ALIGNMENT,
        .maxThreadsPerMultiProcessor = model->threads_per_multiprocessor,
        .maxBlocksPerMultiProcessor = model->blocks_per_multiprocessor,
        .l2CacheSize = model->l2_bytes, .persistingL2CacheMaxSize = persisting_l2_bytes(),
        .accessPolicyMaxWindowSize = MAX_POLICY_WINDOW_BYTES, .memoryBusWidth = MEMORY_BUS_BITS,
        .asyncEngineCount = 2, .canMapHostMemory = 1, .concurrentKernels = 1,
        .unifiedAddressing = 1, .managedMemory = 1, .concurrentManagedAccess = 1,
        .streamPrioritiesSupported = 1, .memoryPoolsSupported = 1, .cooperativeLaunch = 1,
        .clusterLaunch = model->has_clusters, .globalL1CacheSupported = 1,
        .localL1CacheSupported = 1, .hostRegisterSupported = 1,
#if CUDART_VERSION < 13000
        .clockRate = CLOCK_KHZ, .memoryClockRate = CLOCK_KHZ, .deviceOverlap = 1,
#endif
    };
    text_format(properties->name, sizeof properties->name, VGPU_NAME_PREFIX " sm_%d",
                model->architecture);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    describe(properties);
    properties->multiProcessorCount = context_count_multiprocessors(registry_has_modules());
    return cudaSetDevice(device);
}

/* Attributes of features that the virtual GPU lacks read as 0. */
static size_t attribute_value(const struct cudaDeviceProp *properties,
                              enum cudaDeviceAttr attribute)
{
    switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock: return MAX_BLOCK_THREADS;
    case cudaDevAttrMaxBlockDimX ... cudaDevAttrMaxBlockDimZ:
        return (size_t)properties->maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX];
    case cudaDevAttrMaxGridDimX ... cudaDevAttrMaxGridDimZ:
        return (size_t)properties->maxGridSize[attribute - cudaDevAttrMaxGridDimX];
    case cudaDevAttrMaxSharedMemoryPerBlock: return properties->sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return properties->sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return properties->sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return properties->reservedSharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory: return properties->totalConstMem;
    case cudaDevAttrWarpSize: return WARP_LANES;
    case cudaDevAttrMaxPitch: return properties->memPitch;
    case cudaDevAttrTextureAlignment: return properties->textureAlignment;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return MULTIPROCESSOR_REGISTERS;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate: return CLOCK_KHZ;
    case cudaDevAttrGlobalMemoryBusWidth: return MEMORY_BUS_BITS;
    case cudaDevAttrMultiProcessorCount:
        return (size_t)context_count_multiprocessors(registry_has_modules());
    case cudaDevAttrMaxThreadsPerMultiProcessor:
        return (size_t)properties->maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
        return (size_t)properties->maxBlocksPerMultiProcessor;
    case cudaDevAttrL2CacheSize: return (size_t)properties->l2CacheSize;
    case cudaDevAttrMaxPersistingL2CacheSize: return (size_t)properties->persistingL2CacheMaxSize;
    case cudaDevAttrMaxAccessPolicyWindowSize: return MAX_POLICY_WINDOW_BYTES;
    case cudaDevAttrComputeCapabilityMajor: return (size_t)properties->major;
    case cudaDevAttrComputeCapabilityMinor: return (size_t)properties->minor;
    case cudaDevAttrAsyncEngineCount: return (size_t)properties->asyncEngineCount;
    case cudaDevAttrClusterLaunch: return (size_t)properties->clusterLaunch;
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrCooperativeLaunch: return 1;
    default: return 0;
    }
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    struct cudaDeviceProp properties;
    describe(&properties);
    *value = (int)attribute_value(&properties, attribute);
    return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    if (least) {
        *least = 0;
    }
    if (greatest) {
        *greatest = -1;
    }
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return cudaRuntimeGetVersion(version);
}
