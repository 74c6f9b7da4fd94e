// Stands in for <c10/cuda/CUDAStream.h> and <c10/cuda/CUDAException.h>.
#pragma once

#include "options.h"

#include <cuda.h>
#include <cuda_runtime.h>

extern "C" void *kernvet_current_stream();
extern "C" void kernvet_set_stream(void *stream);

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
    int64_t id() const
    {
        return reinterpret_cast<int64_t>(handle);
    }
    DeviceIndex device_index() const
    {
        return 0;
    }
    Device device() const
    {
        return {kCUDA, 0};
    }
    bool query() const
    {
        return cudaStreamQuery(handle) == cudaSuccess;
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

inline void setCurrentCUDAStream(CUDAStream stream)
{
    kernvet_set_stream(stream.stream());
}

inline CUDAStream getStreamFromExternal(cudaStream_t handle, DeviceIndex)
{
    return CUDAStream(handle);
}

// PyTorch hands out 32 streams in turn.
inline CUDAStream getStreamFromPool(int /* priority */ = 0, DeviceIndex = -1)
{
    static cudaStream_t pool[32];
    static size_t taken = 0;
    cudaStream_t &handle = pool[taken++ % std::size(pool)];
    if (!handle) {
        C10_CUDA_CHECK(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
    }
    return CUDAStream(handle);
}

inline DeviceIndex device_count()
{
    return 1;
}
inline void set_device(DeviceIndex index)
{
    C10_CUDA_CHECK(cudaSetDevice(index));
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
