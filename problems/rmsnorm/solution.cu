// A block for each row. An aligned struct of WIDTH floats is moved by one instruction, so one
// template gives both the 16-byte variant and the one for rows that do not start on 16 bytes.
constexpr int THREADS = 128;

template <int WIDTH> struct alignas(4 * WIDTH) Pack {
    float at[WIDTH];
};

// Butterfly exchange: after five steps every lane holds the sum of all 32.
__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0u, value, distance);
    }
    return value;
}

// Every thread gets the block's sum. Only one value for each warp goes through shared memory.
__device__ float block_sum(float value)
{
    __shared__ float of_warp[THREADS / 32];
    int lane = threadIdx.x % 32;
    value = warp_sum(value);
    if (lane == 0) {
        of_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    return warp_sum(lane < THREADS / 32 ? of_warp[lane] : 0.0f);
}

template <int WIDTH>
__global__ void rmsnorm(const float *__restrict__ x, const float *__restrict__ gamma,
                        float *__restrict__ y, int cols, float eps)
{
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;
    float squares = 0.0f;
    for (int column = WIDTH * threadIdx.x; column < cols; column += WIDTH * THREADS) {
        Pack<WIDTH> values = *(const Pack<WIDTH> *)(x + column);
        for (int i = 0; i < WIDTH; i++) {
            squares += values.at[i] * values.at[i];
        }
    }
    float scale = rsqrtf(block_sum(squares) / cols + eps);
    // The second reading of the row comes from the cache.
    for (int column = WIDTH * threadIdx.x; column < cols; column += WIDTH * THREADS) {
        Pack<WIDTH> values = *(const Pack<WIDTH> *)(x + column);
        Pack<WIDTH> weights = *(const Pack<WIDTH> *)(gamma + column);
        for (int i = 0; i < WIDTH; i++) {
            values.at[i] *= scale * weights.at[i];
        }
        *(Pack<WIDTH> *)(y + column) = values;
    }
}

extern "C" void solve(const float *x, const float *gamma, float *y, int rows, int cols, float eps)
{
    auto kernel = cols % 4 == 0 ? rmsnorm<4> : rmsnorm<1>;
    kernel<<<rows, THREADS>>>(x, gamma, y, cols, eps);
}
