#pragma once

// Both sizes must be multiples of TILE.
template <typename T, int TILE> __global__ void transpose(const T *x, T *y, int rows, int cols)
{
    __shared__ T tile[TILE][TILE + 1];
    int row = blockIdx.y * TILE, col = blockIdx.x * TILE;
    tile[threadIdx.y][threadIdx.x] = x[(row + threadIdx.y) * cols + col + threadIdx.x];
    __syncthreads();
    y[(col + threadIdx.y) * rows + row + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
