// What libc10_cuda and libtorch_cuda would give an extension that is built with PyTorch's own
// headers. It declares cuBLAS by hand, so that a toolkit without its headers will do.
#include "thin/cuda_blas.h"

#include <Python.h>

#include <ATen/EmptyTensor.h>
#include <ATen/cuda/EmptyTensor.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/version.h>

extern "C" {
void *kernvet_current_stream();
void kernvet_set_stream(void *stream);
int kernvetNoteTensor(const void *pointer, int event, void *stream);
}

constexpr int RECORDED = 1; // as in device.cpp

namespace c10::cuda
{

namespace CUDACachingAllocator
{
namespace
{

[[noreturn]] void lack(const char *function)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *bridge = PyImport_ImportModule("kernvet.virtual.bridge");
    PyObject_CallMethod(bridge, "lack", "s", c10::str("CUDACachingAllocator::", function).c_str());
    PyErr_Clear(); // the lack is remembered
    PyGILState_Release(state);
    TORCH_CHECK(false, function, " is not implemented");
}

struct Unanswered : CUDAAllocator {
#include "unanswered.h" // generated
};

// The device's own allocator, behind the larger interface.
struct Answered final : Unanswered {
    Allocator *device = GetAllocator(kCUDA);

    DataPtr allocate(size_t size) override
    {
        return device->allocate(size);
    }
    DeleterFnPtr raw_deleter() const override
    {
        return device->raw_deleter();
    }
    void copy_data(void *to, const void *from, size_t size) const override
    {
        device->copy_data(to, from, size);
    }
    void *raw_alloc(size_t size) override
    {
        return device->raw_allocate(size);
    }
    void raw_delete(void *pointer) override
    {
        device->raw_deallocate(pointer);
    }
    void emptyCache(MempoolId_t) override
    {
    }
    void recordStream(const DataPtr &memory, CUDAStream stream) override
    {
        kernvetNoteTensor(memory.get(), RECORDED, stream.stream());
    }
};

} // namespace

std::atomic<CUDAAllocator *> allocator = new Answered;

} // namespace CUDACachingAllocator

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

// PyTorch hands out 32 streams in turn.
CUDAStream getStreamFromPool(int, DeviceIndex)
{
    static cudaStream_t pool[32];
    static size_t taken = 0;
    cudaStream_t &handle = pool[taken++ % std::size(pool)];
    if (!handle) {
        C10_CUDA_CHECK(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
    }
    return getStreamFromExternal(handle, 0);
}

} // namespace c10::cuda

namespace at::detail
{

const DispatchKeySet KEYS(DispatchKey::CUDA);

TensorBase empty_cuda(IntArrayRef size, ScalarType type, std::optional<Device>,
                      std::optional<MemoryFormat> format)
{
    return empty_generic(size, GetAllocator(kCUDA), KEYS, type, format);
}

TensorBase empty_cuda(IntArrayRef size, std::optional<ScalarType> type, std::optional<Layout>,
                      std::optional<Device> device, std::optional<bool>,
                      std::optional<MemoryFormat> format)
{
    return empty_cuda(size, dtype_or_default(type), device, format);
}

TensorBase empty_cuda(IntArrayRef size, const TensorOptions &options)
{
    return empty_cuda(size, options.dtype().toScalarType(), {}, options.memory_format_opt());
}

TensorBase empty_strided_cuda(IntArrayRef size, IntArrayRef stride, ScalarType type,
                              std::optional<Device>)
{
    return empty_strided_generic(size, stride, GetAllocator(kCUDA), KEYS, type);
}

TensorBase empty_strided_cuda(IntArrayRef size, IntArrayRef stride, std::optional<ScalarType> type,
                              std::optional<Layout>, std::optional<Device> device,
                              std::optional<bool>)
{
    return empty_strided_cuda(size, stride, dtype_or_default(type), device);
}

TensorBase empty_strided_cuda(IntArrayRef size, IntArrayRef stride, const TensorOptions &options)
{
    return empty_strided_cuda(size, stride, options.dtype().toScalarType(), {});
}

} // namespace at::detail

namespace at::cuda
{

Allocator *getCUDADeviceAllocator()
{
    return c10::cuda::CUDACachingAllocator::get();
}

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
