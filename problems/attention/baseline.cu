// Three kernels, with the whole matrix of scores in global memory between them.
constexpr int DIM = 32;

__global__ void score(const float *q, const float *k, float *scores, int rows, int queries,
                      int keys)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= rows * keys) {
        return;
    }
    int row = at / keys;
    k += (row / queries * keys + at % keys) * DIM;
    float dot = 0;
    for (int d = 0; d < DIM; d++) {
        dot += q[row * DIM + d] * k[d];
    }
    scores[at] = dot / sqrtf(DIM);
}

__global__ void softmax(float *scores, int rows, int keys)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) {
        return;
    }
    scores += row * keys;
    float largest = scores[0];
    for (int j = 1; j < keys; j++) {
        largest = fmaxf(largest, scores[j]);
    }
    float total = 0;
    for (int j = 0; j < keys; j++) {
        scores[j] = expf(scores[j] - largest);
        total += scores[j];
    }
    for (int j = 0; j < keys; j++) {
        scores[j] /= total;
    }
}

__global__ void mix(const float *weights, const float *v, float *y, int queries, int keys)
{
    int row = blockIdx.x;
    v += row / queries * keys * DIM;
    float sum = 0;
    for (int j = 0; j < keys; j++) {
        sum += weights[row * keys + j] * v[j * DIM + threadIdx.x];
    }
    y[row * DIM + threadIdx.x] = sum;
}

extern "C" void solve(const float *q, const float *k, const float *v, float *y, int heads,
                      int queries, int keys)
{
    int rows = heads * queries;
    float *scores;
    cudaMalloc(&scores, sizeof(float) * rows * keys);
    score<<<(rows * keys + 255) / 256, 256>>>(q, k, scores, rows, queries, keys);
    softmax<<<(rows + 63) / 64, 64>>>(scores, rows, keys);
    mix<<<rows, DIM>>>(scores, v, y, queries, keys);
    cudaFree(scores);
}
