#include <tiny/reduce.cuh>
#include <tiny/tiny.h>

#ifndef LANES
#define LANES 8 // for each row
#endif

namespace tiny
{

__global__ void spmv_rows(const int *offsets, const int *columns, const float *values,
                          const float *x, float *y, int rows)
{
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / LANES;
    int lane = threadIdx.x % LANES;
    float sum = 0;
    if (row < rows) {
        for (int i = offsets[row] + lane; i < offsets[row + 1]; i += LANES) {
            sum += values[i] * x[columns[i]];
        }
    }
    sum = group_sum<LANES>(sum);
    if (row < rows && lane == 0) {
        y[row] = sum;
    }
}

void spmv(const int *offsets, const int *columns, const float *values, const float *x, float *y,
          int rows, cudaStream_t stream)
{
    spmv_rows<<<blocks_for(rows, 128 / LANES), 128, 0, stream>>>(offsets, columns, values, x, y,
                                                                 rows);
}

} // namespace tiny
