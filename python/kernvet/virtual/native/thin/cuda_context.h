// Stands in for <ATen/cuda/CUDAContext.h> and <ATen/cuda/Exceptions.h>.
#pragma once

#include "cuda_stream.h"

#define AT_CUDA_CHECK(expression) C10_CUDA_CHECK(expression)

#ifdef KERNVET_WANTS_CUBLAS
#include "cuda_blas.h"
#include <cublasLt.h>
#include <cublas_v2.h>
#define TORCH_CUDABLAS_CHECK(expression)                                                           \
    do {                                                                                           \
        KERNVET_REQUIRE("RuntimeError", (expression) == 0, "cuBLAS failed")                        \
    } while (false)
#endif

namespace at::cuda
{

inline int64_t getNumGPUs()
{
    return 1;
}
inline bool is_available()
{
    return true;
}

inline cudaDeviceProp *getDeviceProperties(DeviceIndex index)
{
    static cudaDeviceProp properties;
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index < 0 ? 0 : index));
    return &properties;
}

inline cudaDeviceProp *getCurrentDeviceProperties()
{
    return getDeviceProperties(0);
}
inline int warp_size()
{
    return getCurrentDeviceProperties()->warpSize;
}

} // namespace at::cuda
