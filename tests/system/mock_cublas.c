/* As much of cuBLAS as tests/gpu/cublas.cu calls. It lies beside the mock GPU's runtime. */
#include "base/arena.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

#define VISIBLE __attribute__((visibility("default")))

VISIBLE int cublasCreate_v2(void **handle)
{
    *handle = handle;
    return 0;
}

VISIBLE int cublasScalEx(void *handle, int count, const float *factor, int factor_type,
                         float *values, int type, int stride)
{
    (void)handle;
    (void)factor_type;
    (void)type;
    size_t size = sizeof(float) * (size_t)(count * stride);
    float *copy = allocate_zeroed(size);
    cudaError_t error = cudaMemcpy(copy, values, size, cudaMemcpyDeviceToHost);
    for (int i = 0; i < count; i++) {
        copy[i * stride] *= *factor;
    }
    error = error ? error : cudaMemcpy(values, copy, size, cudaMemcpyHostToDevice);
    free(copy);
    return (int)error;
}
