// A thread for each output, with nine loads.
__global__ void max_pool(const float *x, float *y, int count, int height, int width)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) {
        return;
    }
    int out_height = (height + 1) / 2;
    int out_width = (width + 1) / 2;
    x += at / (out_height * out_width) * height * width;
    float largest = -INFINITY;
    for (int tap = 0; tap < 9; tap++) {
        int r = at / out_width % out_height * 2 + tap / 3 - 1;
        int c = at % out_width * 2 + tap % 3 - 1;
        if (r >= 0 && r < height && c >= 0 && c < width) {
            largest = fmaxf(largest, x[r * width + c]);
        }
    }
    y[at] = largest;
}

extern "C" void solve(const float *x, float *y, int planes, int height, int width)
{
    int count = planes * ((height + 1) / 2) * ((width + 1) / 2);
    max_pool<<<(count + 255) / 256, 256>>>(x, y, count, height, width);
}
