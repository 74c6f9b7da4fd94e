/* Questions that launchers such as Triton's put to the driver, about pointers, limits and clusters.
 */
#include "cudart/driver.h"

/* A stale address passes, as one that PyTorch has cached would. An access through it is a fault. */
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
        return AS_DRIVER(
            context_unsupported("cuPointerGetAttribute of anything but the device pointer"));
    }
    if (!value || !is_device_address(as_pointer(address))) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *(CUdeviceptr *)value = address;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    return AS_DRIVER(cudaDeviceGetLimit(value, (enum cudaLimit)limit));
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    return AS_DRIVER(cudaDeviceSetLimit((enum cudaLimit)limit, value));
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config)
{
    cudaLaunchConfig_t converted = driver_convert_config(config);
    return AS_DRIVER(cudaOccupancyMaxActiveClusters(clusters, function, &converted));
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *shared, CUfunction function, int blocks,
                                                 int threads)
{
    return AS_DRIVER(cudaOccupancyAvailableDynamicSMemPerBlock(shared, function, blocks, threads));
}
