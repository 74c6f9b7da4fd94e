// Stands in for <c10/cuda/CUDAGuard.h>. With one device, a guard only checks its argument.
#pragma once

#include "cuda_stream.h"

namespace c10::cuda
{

struct CUDAGuard {
    explicit CUDAGuard(DeviceIndex index)
    {
        C10_CUDA_CHECK(cudaSetDevice(index < 0 ? 0 : index));
    }
    explicit CUDAGuard(Device device) : CUDAGuard(device.index())
    {
        KERNVET_REQUIRE("RuntimeError", device.is_cuda(),
                        "CUDAGuardImpl initialized with non-CUDA DeviceType");
    }
};

struct OptionalCUDAGuard {
    std::optional<CUDAGuard> guard;
    explicit OptionalCUDAGuard(std::optional<Device> device) : guard(device)
    {
    }
    explicit OptionalCUDAGuard(std::optional<DeviceIndex> index) : guard(index)
    {
    }
};

class CUDAStreamGuard
{
    CUDAStream before = getCurrentCUDAStream();

  public:
    explicit CUDAStreamGuard(CUDAStream stream)
    {
        setCurrentCUDAStream(stream);
    }
    CUDAStreamGuard(const CUDAStreamGuard &) = delete;
    ~CUDAStreamGuard()
    {
        setCurrentCUDAStream(before);
    }
    void reset_stream(CUDAStream stream)
    {
        setCurrentCUDAStream(stream);
    }
    CUDAStream original_stream() const
    {
        return before;
    }
};

} // namespace c10::cuda
