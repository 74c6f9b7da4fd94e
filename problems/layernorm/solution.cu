// A block for each row, which is read once and kept in shared memory. The variance is taken about
// the mean: E[x^2] - E[x]^2 would save a pass, but loses every digit when the mean is large.
constexpr int THREADS = 128;

// Butterfly exchange: after five steps every lane holds the sum of all 32.
__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0u, value, distance);
    }
    return value;
}

// Every thread gets the block's sum. `of_warp` is shared memory with a place for each warp; giving
// each call its own saves a second barrier.
__device__ float block_sum(float value, float *of_warp)
{
    int lane = threadIdx.x % 32;
    value = warp_sum(value);
    if (lane == 0) {
        of_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    return warp_sum(lane < THREADS / 32 ? of_warp[lane] : 0.0f);
}

__global__ void layernorm(const float *__restrict__ x, const float *__restrict__ gamma,
                          const float *__restrict__ beta, float *__restrict__ y, int cols,
                          float eps)
{
    extern __shared__ float row[]; // a thread reads back only what it wrote itself
    __shared__ float warp_sums[THREADS / 32];
    __shared__ float warp_squares[THREADS / 32];
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;
    float sum = 0.0f;
    for (int column = threadIdx.x; column < cols; column += THREADS) {
        row[column] = x[column];
        sum += row[column];
    }
    float mean = block_sum(sum, warp_sums) / cols;
    float squares = 0.0f;
    for (int column = threadIdx.x; column < cols; column += THREADS) {
        float deviation = row[column] - mean;
        squares += deviation * deviation;
    }
    float scale = rsqrtf(block_sum(squares, warp_squares) / cols + eps);
    for (int column = threadIdx.x; column < cols; column += THREADS) {
        y[column] = (row[column] - mean) * scale * gamma[column] + beta[column];
    }
}

extern "C" void solve(const float *x, const float *gamma, const float *beta, float *y, int rows,
                      int cols, float eps)
{
    layernorm<<<rows, THREADS, cols * sizeof(float)>>>(x, gamma, beta, y, cols, eps);
}
