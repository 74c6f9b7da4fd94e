// One block for each token.
constexpr int THREADS = 256;

__global__ void gather(const float *table, const int *idx, float *y, int dim)
{
    size_t token = blockIdx.x;
    size_t row = idx[token];
    for (int d = threadIdx.x; d < dim; d += THREADS) {
        y[token * dim + d] = table[row * dim + d];
    }
}

extern "C" void solve(const float *table, const int *idx, float *y, int tokens, int vocab, int dim)
{
    gather<<<tokens, THREADS>>>(table, idx, y, dim);
}
