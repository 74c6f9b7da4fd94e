// Stands in for <ATen/cuda/EmptyTensor.h> and <c10/cuda/CUDACachingAllocator.h>.
#pragma once

#include "torch.h"

namespace at::detail
{

inline Tensor empty_cuda(IntArrayRef size, optional<ScalarType> type, optional<Layout> layout,
                         optional<Device> device, optional<bool> pinned,
                         optional<MemoryFormat> format)
{
    return at::empty(size, type, layout, device.value_or(kCUDA), pinned, format);
}

inline Tensor empty_cuda(IntArrayRef size, ScalarType type, optional<Device> device,
                         optional<MemoryFormat> format)
{
    return empty_cuda(size, type, nullopt, device, nullopt, format);
}

inline Tensor empty_cuda(IntArrayRef size, const TensorOptions &options)
{
    return empty_cuda(size, options.dtype_opt(), nullopt, options.device_opt(), nullopt,
                      options.memory_format_opt());
}

inline Tensor empty_strided_cuda(IntArrayRef size, IntArrayRef stride, optional<ScalarType> type,
                                 optional<Layout> layout, optional<Device> device,
                                 optional<bool> pinned)
{
    return at::empty_strided(size, stride, type, layout, device.value_or(kCUDA), pinned);
}

inline Tensor empty_strided_cuda(IntArrayRef size, IntArrayRef stride, ScalarType type,
                                 optional<Device> device)
{
    return empty_strided_cuda(size, stride, type, nullopt, device, nullopt);
}

inline Tensor empty_strided_cuda(IntArrayRef size, IntArrayRef stride, const TensorOptions &options)
{
    return empty_strided_cuda(size, stride, options.dtype_opt(), nullopt, options.device_opt(),
                              nullopt);
}

} // namespace at::detail

namespace c10
{

struct DataPtr {
    at::Tensor bytes;
    void *get() const
    {
        return bytes.data_ptr();
    }
    void *mutable_get()
    {
        return get();
    }
    void clear()
    {
        bytes.reset();
    }
};

struct Allocator {
    DataPtr allocate(size_t size)
    {
        return {at::detail::empty_cuda({int64_t(size)}, kByte)};
    }
};

namespace cuda::CUDACachingAllocator
{

inline Allocator *get()
{
    static Allocator only;
    return &only;
}

inline void *raw_alloc(size_t size)
{
    DataPtr memory = get()->allocate(size);
    kernvet::ask("hold_memory", {memory.bytes});
    return memory.get();
}

inline void raw_delete(void *pointer)
{
    kernvet::ask("release_memory", {reinterpret_cast<intptr_t>(pointer)});
}

inline void emptyCache()
{
}

} // namespace cuda::CUDACachingAllocator

} // namespace c10
