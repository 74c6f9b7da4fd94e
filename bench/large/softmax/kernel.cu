// One block for each row.
constexpr int THREADS = 256;

template <bool MAXIMUM> __device__ float reduce(float value)
{
    __shared__ float values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    for (int width = THREADS / 2; width > 0; width /= 2) {
        if (threadIdx.x < width) {
            float other = values[threadIdx.x + width];
            values[threadIdx.x] = value = MAXIMUM ? fmaxf(value, other) : value + other;
        }
        __syncthreads();
    }
    return values[0];
}

__global__ void softmax(const float *x, float *y, int rows, int cols)
{
    int row = blockIdx.x;
    x += (size_t)row * cols;
    y += (size_t)row * cols;
    float largest = -INFINITY;
    for (int c = threadIdx.x; c < cols; c += THREADS) {
        largest = fmaxf(largest, x[c]);
    }
    largest = reduce<true>(largest);
    float sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += THREADS) {
        sum += expf(x[c] - largest);
    }
    sum = reduce<false>(sum);
    for (int c = threadIdx.x; c < cols; c += THREADS) {
        y[c] = expf(x[c] - largest) / sum;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    softmax<<<rows, THREADS>>>(x, y, rows, cols);
}
