// What libc10_cuda and libtorch_cuda would give an extension that is built with PyTorch's own
// headers. It declares cuBLAS by hand, so that a toolkit without its headers will do.
#include "thin/cuda_blas.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/version.h>

extern "C" {
void *kernvet_current_stream();
void kernvet_set_stream(void *stream);
}

namespace c10::cuda
{

namespace CUDACachingAllocator
{
std::atomic<CUDAAllocator *> allocator; // CUDAGuard refers to it, but never uses it
}

void c10_cuda_check_implementation(int32_t error, const char *, const char *, uint32_t, bool)
{
    TORCH_CHECK(error == 0, "CUDA error: ", cudaGetErrorString(static_cast<cudaError_t>(error)));
}

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14
CUDAErrorLogCapture::CUDAErrorLogCapture() noexcept = default;

void c10_cuda_check_implementation(int32_t error, const char *, const char *, uint32_t, bool,
                                   CUDAErrorLogCapture *)
{
    TORCH_CHECK(error == 0, "CUDA error: ", cudaGetErrorString(static_cast<cudaError_t>(error)));
}
#endif

DeviceIndex device_count() noexcept
{
    return 1;
}
DeviceIndex current_device()
{
    return 0;
}
void device_synchronize()
{
    C10_CUDA_CHECK(cudaDeviceSynchronize());
}
void warn_or_error_on_sync()
{
}
void set_device(DeviceIndex device, bool)
{
    C10_CUDA_CHECK(MaybeSetDevice(device));
}
cudaError_t SetDevice(DeviceIndex device, bool)
{
    return MaybeSetDevice(device);
}
cudaError_t MaybeSetDevice(DeviceIndex device)
{
    return cudaSetDevice(device < 0 ? 0 : device);
}
DeviceIndex MaybeExchangeDevice(DeviceIndex device)
{
    return ExchangeDevice(device);
}

cudaError_t GetDevice(DeviceIndex *device)
{
    *device = 0;
    return cudaSuccess;
}

DeviceIndex ExchangeDevice(DeviceIndex device)
{
    set_device(device);
    return 0;
}

cudaStream_t CUDAStream::stream() const
{
    return reinterpret_cast<cudaStream_t>(id());
}
bool CUDAStream::query() const
{
    return cudaStreamQuery(stream()) == cudaSuccess;
}
void CUDAStream::synchronize() const
{
    C10_CUDA_CHECK(cudaStreamSynchronize(stream()));
}
void setCurrentCUDAStream(CUDAStream stream)
{
    kernvet_set_stream(stream.stream());
}
CUDAStream getDefaultCUDAStream(DeviceIndex)
{
    return getStreamFromExternal(nullptr, 0);
}
CUDAStream getStreamFromPool(bool, DeviceIndex device)
{
    return getStreamFromPool(0, device);
}

CUDAStream getStreamFromExternal(cudaStream_t handle, DeviceIndex)
{
    return CUDAStream(Stream(Stream::UNSAFE, Device(kCUDA, 0), reinterpret_cast<StreamId>(handle)));
}

CUDAStream getCurrentCUDAStream(DeviceIndex)
{
    return getStreamFromExternal(static_cast<cudaStream_t>(kernvet_current_stream()), 0);
}

CUDAStream getStreamFromPool(int, DeviceIndex)
{
    cudaStream_t handle = nullptr;
    C10_CUDA_CHECK(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
    return getStreamFromExternal(handle, 0);
}

} // namespace c10::cuda

namespace at::cuda
{

cudaDeviceProp *getDeviceProperties(DeviceIndex index)
{
    static cudaDeviceProp properties;
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index < 0 ? 0 : index));
    return &properties;
}

cudaDeviceProp *getCurrentDeviceProperties()
{
    return getDeviceProperties(0);
}
int warp_size()
{
    return getCurrentDeviceProperties()->warpSize;
}

} // namespace at::cuda

// The CPU library's own would say that there is no GPU.
namespace torch::cuda
{
bool is_available()
{
    return true;
}
void synchronize(int64_t)
{
    c10::cuda::device_synchronize();
}
} // namespace torch::cuda
