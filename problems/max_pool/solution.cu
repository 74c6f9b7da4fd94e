// A maximum is separable: first across, then down. A thread walks down a strip of four outputs, and
// the row that two windows share is read once. The grid's shape saves every division.
constexpr int STRIP = 4;
constexpr int WARPS = 4;

// Repeating an edge pixel does not change a maximum, so clamping stands in for padding.
__device__ float across(const float *plane, int height, int width, int row, int centre)
{
    const float *pixels = plane + min(max(row, 0), height - 1) * width;
    return fmaxf(pixels[centre],
                 fmaxf(pixels[max(centre - 1, 0)], pixels[min(centre + 1, width - 1)]));
}

__global__ void max_pool(const float *__restrict__ x, float *__restrict__ y, int height, int width,
                         int out_height, int out_width)
{
    int column = blockIdx.x * 32 + threadIdx.x;
    int first = (blockIdx.y * WARPS + threadIdx.y) * STRIP;
    if (column >= out_width || first >= out_height) {
        return;
    }
    x += blockIdx.z * height * width;
    y += blockIdx.z * out_height * out_width;
    float above = across(x, height, width, 2 * first - 1, 2 * column);
    for (int row = first; row < min(first + STRIP, out_height); row++) {
        float middle = across(x, height, width, 2 * row, 2 * column);
        float below = across(x, height, width, 2 * row + 1, 2 * column);
        y[row * out_width + column] = fmaxf(above, fmaxf(middle, below));
        above = below;
    }
}

extern "C" void solve(const float *x, float *y, int planes, int height, int width)
{
    int out_height = (height + 1) / 2;
    int out_width = (width + 1) / 2;
    dim3 grid((out_width + 31) / 32, (out_height + WARPS * STRIP - 1) / (WARPS * STRIP), planes);
    max_pool<<<grid, dim3(32, WARPS)>>>(x, y, height, width, out_height, out_width);
}
