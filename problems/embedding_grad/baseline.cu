// An atomic addition for each element.
__global__ void scatter(const float *grad, const int *idx, float *table, int tokens, int dim)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < tokens * dim) {
        atomicAdd(&table[idx[at / dim] * dim + at % dim], grad[at]);
    }
}

extern "C" void solve(const float *grad, const int *idx, float *table, int tokens, int dim,
                      int vocab)
{
    scatter<<<(tokens * dim + 255) / 256, 256>>>(grad, idx, table, tokens, dim);
}
