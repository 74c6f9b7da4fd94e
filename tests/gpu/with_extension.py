"""An extension as KernelBench's solutions build them."""

from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

__global__ void kernel(const float *x, float *y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}

torch::Tensor twice(torch::Tensor x) {
    auto y = torch::empty_like(x);
    kernel<<<x.numel() / 256 + 1, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
    return y;
}
"""

extension = load_inline("twice", "torch::Tensor twice(torch::Tensor x);", SOURCE, functions="twice")


def solve(x):
    return extension.twice(x.contiguous())
