// A thread for each row, which it reads twice.
__global__ void cross_entropy(const float *logits, const int *labels, float *losses, int rows,
                              int classes)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) {
        return;
    }
    logits += r * classes;
    float largest = logits[0];
    for (int c = 1; c < classes; c++) {
        largest = fmaxf(largest, logits[c]);
    }
    float sum = 0;
    for (int c = 0; c < classes; c++) {
        sum += expf(logits[c] - largest);
    }
    losses[r] = logf(sum) + largest - logits[labels[r]];
}

extern "C" void solve(const float *logits, const int *labels, float *losses, int rows, int classes)
{
    cross_entropy<<<(rows + 63) / 64, 64>>>(logits, labels, losses, rows, classes);
}
