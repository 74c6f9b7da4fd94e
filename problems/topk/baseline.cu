// A thread for each row keeps a sorted list in global memory. Of equal values the last comes first.
__global__ void topk(const float *x, float *values, int *indices, int rows, int cols, int k)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) {
        return;
    }
    values += r * k;
    indices += r * k;
    for (int c = 0; c < cols; c++) {
        float value = x[r * cols + c];
        if (c >= k && value < values[k - 1]) {
            continue;
        }
        int place = min(c, k - 1);
        for (; place > 0 && value >= values[place - 1]; place--) {
            values[place] = values[place - 1];
            indices[place] = indices[place - 1];
        }
        values[place] = value;
        indices[place] = c;
    }
}

extern "C" void solve(const float *x, float *values, int *indices, int rows, int cols, int k)
{
    topk<<<(rows + 63) / 64, 64>>>(x, values, indices, rows, cols, k);
}
