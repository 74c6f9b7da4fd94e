// A block computes a 64 x 64 tile of c, from slices of a and b that it stages in shared memory. A
// thread keeps 4 x 4 sums in registers, so two float4 loads feed 16 multiply-adds.
constexpr int TILE = 64;
constexpr int DEPTH = 16;

// Four neighbours in a row of a matrix, with zeros outside it.
__device__ float4 load(const float *matrix, int rows, int cols, int row, int column)
{
    float4 v = {};
    if (row >= rows || column >= cols) {
        return v;
    }
    const float *from = matrix + row * cols + column;
    if (cols % 4 == 0) {
        return *(const float4 *)from;
    }
    v.x = from[0];
    v.y = column + 1 < cols ? from[1] : 0.0f;
    v.z = column + 2 < cols ? from[2] : 0.0f;
    v.w = column + 3 < cols ? from[3] : 0.0f;
    return v;
}

__global__ void matmul(const float *__restrict__ a, const float *__restrict__ b,
                       float *__restrict__ c, int m, int n, int k)
{
    // a's slice is transposed, so that a thread's four rows are neighbours.
    __shared__ __align__(16) float a_slice[DEPTH][TILE];
    __shared__ __align__(16) float b_slice[DEPTH][TILE];
    int top = blockIdx.y * TILE;
    int left = blockIdx.x * TILE;
    int own_row = 4 * threadIdx.y;
    int own_column = 4 * threadIdx.x;
    int thread = threadIdx.y * 16 + threadIdx.x;
    int a_row = thread / 4;
    int a_column = thread % 4 * 4;
    float sums[4][4] = {};
    for (int start = 0; start < k; start += DEPTH) {
        float4 from_a = load(a, m, k, top + a_row, start + a_column);
        a_slice[a_column][a_row] = from_a.x;
        a_slice[a_column + 1][a_row] = from_a.y;
        a_slice[a_column + 2][a_row] = from_a.z;
        a_slice[a_column + 3][a_row] = from_a.w;
        *(float4 *)&b_slice[threadIdx.y][own_column] =
            load(b, k, n, start + threadIdx.y, left + own_column);
        __syncthreads();
#pragma unroll
        for (int p = 0; p < DEPTH; p++) {
            float4 down = *(const float4 *)&a_slice[p][own_row];
            float4 across = *(const float4 *)&b_slice[p][own_column];
            float factors[4] = {down.x, down.y, down.z, down.w};
            for (int i = 0; i < 4; i++) {
                sums[i][0] += factors[i] * across.x;
                sums[i][1] += factors[i] * across.y;
                sums[i][2] += factors[i] * across.z;
                sums[i][3] += factors[i] * across.w;
            }
        }
        __syncthreads(); // before the slices are overwritten
    }
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 4; j++) {
            int row = top + own_row + i;
            int column = left + own_column + j;
            if (row < m && column < n) {
                c[row * n + column] = sums[i][j];
            }
        }
    }
}

extern "C" void solve(const float *a, const float *b, float *c, int m, int n, int k)
{
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    matmul<<<grid, dim3(16, 16)>>>(a, b, c, m, n, k);
}
