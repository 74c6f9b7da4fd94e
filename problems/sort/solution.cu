// A bitonic network, with a block for each row and a thread for each element. Partners in one warp
// exchange by a shuffle; only the others need shared memory and barriers.

// Unsigned keys in the order of their floats, so that no value is lost even among NaNs.
__device__ unsigned to_key(float value)
{
    unsigned bits = __float_as_uint(value);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

__device__ float from_key(unsigned key)
{
    return __uint_as_float(key >> 31 ? key & 0x7fffffffu : ~key);
}

__global__ void bitonic_sort(const float *__restrict__ x, float *__restrict__ y, int cols)
{
    extern __shared__ unsigned keys[];
    int own = threadIdx.x;
    int at = blockIdx.x * cols + own;
    unsigned key = own < cols ? to_key(x[at]) : ~0u; // the padding sorts to the end
    // Runs of `length` become sorted, rising and falling by turns, until one covers the block.
    for (int length = 2; length <= blockDim.x; length *= 2) {
        for (int distance = length / 2; distance > 0; distance /= 2) {
            unsigned other;
            if (distance < 32) {
                other = __shfl_xor_sync(~0u, key, distance);
            } else {
                keys[own] = key;
                __syncthreads();
                other = keys[own ^ distance];
                __syncthreads();
            }
            bool rising = (own & length) == 0;
            bool lower = (own & distance) == 0;
            key = rising == lower ? min(key, other) : max(key, other);
        }
    }
    if (own < cols) {
        y[at] = from_key(key);
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    int threads = 32;
    while (threads < cols) {
        threads *= 2;
    }
    bitonic_sort<<<rows, threads, threads * sizeof(unsigned)>>>(x, y, cols);
}
