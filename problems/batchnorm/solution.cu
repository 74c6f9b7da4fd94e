// A block for each channel, in which a warp takes an image at a time. Welford's method gives the
// mean and the variance in one reading, and its partial results merge in any order.
constexpr int WARPS = 8;

struct Moments {
    float count;
    float mean;
    float squares; // of the deviations from the mean
};

__device__ Moments merge(Moments a, Moments b)
{
    float count = a.count + b.count;
    float share = count > 0.0f ? b.count / count : 0.0f;
    float gap = b.mean - a.mean;
    return {count, a.mean + gap * share, a.squares + b.squares + gap * gap * a.count * share};
}

// Lane 0 gets the result.
__device__ Moments warp_merge(Moments own)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        own = merge(own, {__shfl_down_sync(~0u, own.count, distance),
                          __shfl_down_sync(~0u, own.mean, distance),
                          __shfl_down_sync(~0u, own.squares, distance)});
    }
    return own;
}

__global__ void batchnorm(const float *__restrict__ x, const float *__restrict__ gamma,
                          const float *__restrict__ beta, float *__restrict__ y, int batch,
                          int channels, int area, float eps)
{
    __shared__ Moments of_warp[WARPS];
    int channel = blockIdx.x;
    Moments own = {};
    for (int image = threadIdx.y; image < batch; image += WARPS) {
        const float *plane = x + (image * channels + channel) * area;
        for (int i = threadIdx.x; i < area; i += 32) {
            float gap = plane[i] - own.mean;
            own.count += 1.0f;
            own.mean += __fdividef(gap, own.count);
            own.squares += gap * (plane[i] - own.mean);
        }
    }
    own = warp_merge(own);
    if (threadIdx.x == 0) {
        of_warp[threadIdx.y] = own;
    }
    __syncthreads();
    Moments all = of_warp[0];
    for (int warp = 1; warp < WARPS; warp++) {
        all = merge(all, of_warp[warp]);
    }
    float scale = gamma[channel] * rsqrtf(all.squares / all.count + eps);
    float shift = beta[channel];
    for (int image = threadIdx.y; image < batch; image += WARPS) {
        int start = (image * channels + channel) * area;
        for (int i = threadIdx.x; i < area; i += 32) {
            y[start + i] = (x[start + i] - all.mean) * scale + shift;
        }
    }
}

extern "C" void solve(const float *x, const float *gamma, const float *beta, float *y, int batch,
                      int channels, int area, float eps)
{
    batchnorm<<<channels, dim3(32, WARPS)>>>(x, gamma, beta, y, batch, channels, area, eps);
}
