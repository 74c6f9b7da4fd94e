// Stands in for <ATen/cuda/CUDAEvent.h>.
#pragma once

#include "cuda_context.h"
#include "cuda_guard.h"

namespace at::cuda
{

// The event is made when it is first recorded. Until then, nothing waits for it.
class CUDAEvent
{
    unsigned flags;
    cudaEvent_t handle = nullptr;

  public:
    CUDAEvent(unsigned flags = cudaEventDisableTiming) : flags(flags)
    {
    }
    CUDAEvent(CUDAEvent &&other) : flags(other.flags), handle(std::exchange(other.handle, nullptr))
    {
    }
    ~CUDAEvent()
    {
        if (handle) {
            cudaEventDestroy(handle);
        }
    }
    operator cudaEvent_t() const
    {
        return handle;
    }
    cudaEvent_t event() const
    {
        return handle;
    }
    bool isCreated() const
    {
        return handle != nullptr;
    }
    bool query() const
    {
        return !handle || cudaEventQuery(handle) == cudaSuccess;
    }

    void record(const CUDAStream &stream = getCurrentCUDAStream())
    {
        if (!handle) {
            C10_CUDA_CHECK(cudaEventCreateWithFlags(&handle, flags));
        }
        C10_CUDA_CHECK(cudaEventRecord(handle, stream));
    }

    void block(const CUDAStream &stream)
    {
        if (handle) {
            C10_CUDA_CHECK(cudaStreamWaitEvent(stream, handle, 0));
        }
    }

    void synchronize() const
    {
        if (handle) {
            C10_CUDA_CHECK(cudaEventSynchronize(handle));
        }
    }

    float elapsed_time(const CUDAEvent &end) const
    {
        float milliseconds = 0;
        C10_CUDA_CHECK(cudaEventElapsedTime(&milliseconds, handle, end.handle));
        return milliseconds;
    }
};

} // namespace at::cuda
