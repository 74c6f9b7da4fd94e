// A block stages its stretch of the signal, and the filter, in shared memory. A thread makes five
// neighbouring outputs from a window that slides through its registers, so two loads feed five
// multiply-adds. Five is odd, so the lanes of a warp read different banks.
constexpr int THREADS = 128;
constexpr int OWNED = 5;
constexpr int TILE = THREADS * OWNED;
constexpr int MAX_TAPS = 64;

__global__ void conv1d(const float *__restrict__ x, const float *__restrict__ weights,
                       float *__restrict__ y, int n, int taps)
{
    __shared__ float signal[TILE + MAX_TAPS - 1];
    __shared__ float filter[MAX_TAPS];
    int start = blockIdx.x * TILE;
    int halo = taps - 1;
    for (int i = threadIdx.x; i < TILE + halo; i += THREADS) {
        signal[i] = start + i < n + halo ? x[start + i] : 0.0f;
    }
    if (threadIdx.x < taps) {
        filter[threadIdx.x] = weights[threadIdx.x];
    }
    __syncthreads();
    int first = threadIdx.x * OWNED;
    float window[OWNED];
    float sums[OWNED] = {};
    for (int i = 1; i < OWNED; i++) {
        window[i] = signal[first + i - 1];
    }
    for (int tap = 0; tap < taps; tap++) {
        for (int i = 0; i < OWNED; i++) {
            window[i] = i + 1 < OWNED ? window[i + 1] : signal[first + i + tap];
            sums[i] += window[i] * filter[tap];
        }
    }
    for (int i = 0; i < OWNED; i++) {
        if (start + first + i < n) {
            y[start + first + i] = sums[i];
        }
    }
}

extern "C" void solve(const float *x, const float *weights, float *y, int n, int taps)
{
    conv1d<<<(n + TILE - 1) / TILE, THREADS>>>(x, weights, y, n, taps);
}
