// Real text repeats its tokens, and atomics on one address wait for each other. So a warp takes 32
// tokens and 32 columns, finds which tokens are equal, and adds those up in registers first.
constexpr int WARPS = 4;

__global__ void scatter(const float *__restrict__ grad, const int *__restrict__ idx,
                        float *__restrict__ table, int tokens, int dim)
{
    int lane = threadIdx.x;
    int first = (blockIdx.x * WARPS + threadIdx.y) * 32;
    int column = blockIdx.y * 32 + lane;
    int own = first + lane < tokens ? idx[first + lane] : -1;
    // Bit i stands for token first + i.
    unsigned waiting = __ballot_sync(~0u, own >= 0);
    while (waiting != 0) {
        int word = __shfl_sync(~0u, own, __ffs(waiting) - 1);
        unsigned equal = __ballot_sync(~0u, own == word);
        waiting &= ~equal;
        if (column < dim) {
            float sum = 0.0f;
            for (; equal != 0; equal &= equal - 1) {
                sum += grad[(first + __ffs(equal) - 1) * dim + column];
            }
            atomicAdd(&table[word * dim + column], sum);
        }
    }
}

extern "C" void solve(const float *grad, const int *idx, float *table, int tokens, int dim,
                      int vocab)
{
    dim3 grid((tokens + 32 * WARPS - 1) / (32 * WARPS), (dim + 31) / 32);
    scatter<<<grid, dim3(32, WARPS)>>>(grad, idx, table, tokens, dim);
}
