import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <torch/extension.h>
#include <cuda_runtime.h>

constexpr int THREADS = 256;

__global__ void rms_norm_kernel(const float *x, float *y, int dim) {
    __shared__ float partial[THREADS];
    size_t start = (size_t)blockIdx.x * dim;
    float squares = 0;
    for (int i = threadIdx.x; i < dim; i += THREADS) squares += x[start + i] * x[start + i];
    partial[threadIdx.x] = squares;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    float scale = rsqrtf(partial[0] / dim + 1e-5f);
    for (int i = threadIdx.x; i < dim; i += THREADS) y[start + i] = x[start + i] * scale;
}

torch::Tensor rms_norm(torch::Tensor x) {
    x = x.contiguous();
    auto y = torch::empty_like(x);
    rms_norm_kernel<<<x.size(0), THREADS>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
    return y;
}
"""

extension = load_inline(
    "rms_norm", "torch::Tensor rms_norm(torch::Tensor x);", SOURCE, functions=["rms_norm"]
)


class ModelNew(nn.Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.rms_norm(x)
