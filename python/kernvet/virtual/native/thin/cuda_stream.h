// Stands in for <c10/cuda/CUDAStream.h> and <c10/cuda/CUDAException.h>.
#pragma once

#include "options.h"

#include <cuda.h>
#include <cuda_runtime.h>

extern "C" void *kernvet_current_stream();

#define C10_CUDA_CHECK(expression)                                                                 \
    do {                                                                                           \
        const cudaError_t checked_status = expression;                                             \
        KERNVET_REQUIRE("RuntimeError", checked_status == cudaSuccess,                             \
                        "CUDA error: ", cudaGetErrorString(checked_status));                       \
    } while (false)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

namespace c10::cuda
{

class CUDAStream
{
    cudaStream_t handle;

  public:
    explicit CUDAStream(cudaStream_t handle) : handle(handle)
    {
    }
    operator cudaStream_t() const
    {
        return handle;
    }
    cudaStream_t stream() const
    {
        return handle;
    }
    void synchronize() const
    {
        C10_CUDA_CHECK(cudaStreamSynchronize(handle));
    }
};

inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1)
{
    return CUDAStream(nullptr);
}

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1)
{
    return CUDAStream(static_cast<cudaStream_t>(kernvet_current_stream()));
}

inline DeviceIndex current_device()
{
    return 0;
}
inline void device_synchronize()
{
    C10_CUDA_CHECK(cudaDeviceSynchronize());
}

} // namespace c10::cuda
