#pragma once

#include <cuda_runtime.h>

namespace tiny
{

constexpr int MAX_BLOCKS = 64;

int blocks_for(int count, int per_block);

// `workspace` has room for MAX_BLOCKS floats.
void dot(const float *x, const float *y, float *result, float *workspace, int n,
         cudaStream_t stream);

void spmv(const int *offsets, const int *columns, const float *values, const float *x, float *y,
          int rows, cudaStream_t stream);

} // namespace tiny
