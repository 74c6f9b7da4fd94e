// Two kernels, as a framework would run them: the activation goes through memory.
__global__ void bias_silu(const float *gate, const float *bias, float *y, int count, int cols)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        float v = gate[i] + bias[i % cols];
        y[i] = v / (1.0f + expf(-v));
    }
}

__global__ void multiply(const float *up, float *y, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        y[i] *= up[i];
    }
}

extern "C" void solve(const float *gate, const float *bias, const float *up, float *y, int rows,
                      int cols)
{
    int count = rows * cols;
    bias_silu<<<(count + 255) / 256, 256>>>(gate, bias, y, count, cols);
    multiply<<<(count + 255) / 256, 256>>>(up, y, count);
}
