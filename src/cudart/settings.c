/* The device's flags and limits, and its reset. */
#include "base/text.h"
#include "cudart/allocation.h"

#include <sys/param.h>

typedef struct {
    unsigned flags;
    enum cudaFuncCache cache;
    size_t limits[cudaLimitPersistingL2CacheSize + 1];
} Settings;

#define DEFAULT_SETTINGS                                                                           \
    {                                                                                              \
        .limits = {                                                                                \
            [cudaLimitStackSize] = DEFAULT_STACK_BYTES,                                            \
            [cudaLimitPrintfFifoSize] = 1 << 20,                                                   \
            [cudaLimitMallocHeapSize] = DEFAULT_HEAP_BYTES,                                        \
            [cudaLimitMaxL2FetchGranularity] = 64                                                  \
        }                                                                                          \
    }

static Settings settings = DEFAULT_SETTINGS;

cudaError_t cudaDeviceReset(void)
{
    cudaError_t error = cudaDeviceSynchronize();
    allocation_free_all();
    registry_reset();
    CALL(CALL_SET_LIMIT, 0, NULL, LIMIT_RESET);
    settings = (Settings)DEFAULT_SETTINGS;
    return error;
}

/* The flags say how the host should wait, which it never has to. */
cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    cudaError_t error = context_require(!(flags & ~cudaDeviceMask), cudaErrorInvalidValue);
    settings.flags = error ? settings.flags : flags;
    return error;
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    *flags = settings.flags | cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags)
{
    cudaError_t error = cudaSetDevice(device);
    return error || !(flags & cudaInitDeviceFlagsAreValid) ? error
                                                           : cudaSetDeviceFlags(device_flags);
}

/* The other limits are only remembered. */
cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    cudaError_t error =
        context_require(limit < COUNT_OF(settings.limits), cudaErrorUnsupportedLimit);
    if (limit == cudaLimitStackSize || limit == cudaLimitMallocHeapSize) {
        DeviceLimit which = limit == cudaLimitStackSize ? LIMIT_STACK : LIMIT_HEAP;
        error = CALL(CALL_SET_LIMIT, 0, NULL, which, value);
    }
    if (!error) {
        settings.limits[limit] = limit == cudaLimitPersistingL2CacheSize
                                     ? MIN(value, (size_t)persisting_l2_bytes())
                                     : value;
    }
    return error;
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
    cudaError_t error =
        context_require(limit < COUNT_OF(settings.limits), cudaErrorUnsupportedLimit);
    *value = error ? 0 : settings.limits[limit];
    return error;
}

cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache preference)
{
    settings.cache = preference;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetCacheConfig(enum cudaFuncCache *preference)
{
    *preference = settings.cache;
    return cudaSuccess;
}

/* There is one device, and it is not its own peer. */
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    *can = 0;
    return cudaSetDevice(device ? device : peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    return context_note(cudaErrorInvalidDevice);
}

/* There is no cache to empty, and as on a GPU without a profiler, none to start or stop. */
cudaError_t cudaCtxResetPersistingL2Cache(void)
{
    return cudaSuccess;
}

EXPORTED cudaError_t cudaProfilerStart(void)
{
    return cudaSuccess;
}

EXPORTED cudaError_t cudaProfilerStop(void)
{
    return cudaSuccess;
}
