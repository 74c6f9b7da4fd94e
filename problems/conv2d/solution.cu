// A block makes a 16 x 8 patch of four filters' outputs. For each channel it stages the patch and a
// border of one pixel in shared memory; each pixel that a thread loads then serves all four
// filters.
constexpr int ACROSS = 16;
constexpr int DOWN = 8;
constexpr int GROUP = 4;

__global__ void conv2d(const float *__restrict__ x, const float *__restrict__ weights,
                       float *__restrict__ y, int channels, int filters, int height, int width)
{
    __shared__ float patch[DOWN + 2][ACROSS + 2];
    __shared__ __align__(16) float taps[9][GROUP];
    int top = blockIdx.y * DOWN;
    int left = blockIdx.x * ACROSS;
    int first_filter = blockIdx.z * GROUP;
    int thread = threadIdx.y * ACROSS + threadIdx.x;
    float sums[GROUP] = {};
    for (int channel = 0; channel < channels; channel++) {
        for (int i = thread; i < (DOWN + 2) * (ACROSS + 2); i += DOWN * ACROSS) {
            int patch_row = i / (ACROSS + 2);
            int patch_column = i % (ACROSS + 2);
            int row = top + patch_row - 1;
            int column = left + patch_column - 1;
            bool inside = row >= 0 && row < height && column >= 0 && column < width;
            patch[patch_row][patch_column] =
                inside ? x[(channel * height + row) * width + column] : 0.0f;
        }
        if (thread < 9 * GROUP) {
            int filter = first_filter + thread / 9;
            taps[thread % 9][thread / 9] =
                filter < filters ? weights[(filter * channels + channel) * 9 + thread % 9] : 0.0f;
        }
        __syncthreads();
        for (int tap = 0; tap < 9; tap++) {
            float pixel = patch[threadIdx.y + tap / 3][threadIdx.x + tap % 3];
            for (int i = 0; i < GROUP; i++) {
                sums[i] += pixel * taps[tap][i];
            }
        }
        __syncthreads(); // before the next channel overwrites the patch
    }
    int row = top + threadIdx.y;
    int column = left + threadIdx.x;
    for (int i = 0; i < GROUP; i++) {
        if (first_filter + i < filters && row < height && column < width) {
            y[((first_filter + i) * height + row) * width + column] = sums[i];
        }
    }
}

extern "C" void solve(const float *x, const float *weights, float *y, int channels, int filters,
                      int height, int width)
{
    dim3 grid((width + ACROSS - 1) / ACROSS, (height + DOWN - 1) / DOWN,
              (filters + GROUP - 1) / GROUP);
    conv2d<<<grid, dim3(ACROSS, DOWN)>>>(x, weights, y, channels, filters, height, width);
}
