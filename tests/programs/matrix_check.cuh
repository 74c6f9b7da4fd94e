// Small whole numbers, whose products and sums every type holds exactly, and a check of a product.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

__host__ __device__ inline int scramble(unsigned row, unsigned column, unsigned salt)
{
    return (int)(((row * 509 + column + salt * 7919) * 2654435761U >> 13) % 7) - 3;
}

__host__ __device__ inline int a_at(int row, int k)
{
    return scramble(row, k, 1);
}

__host__ __device__ inline int b_at(int k, int column)
{
    return scramble(k, column, 2);
}

__host__ __device__ inline int c_at(int row, int column)
{
    return scramble(row, column, 3);
}

// Runs a kernel that leaves sign * A * B + C in a matrix of floats, row by row.
inline void check_product(const char *name, void (*kernel)(float *), int threads, int m, int n,
                          int k, int sign = 1)
{
    float *device;
    float *host = new float[m * n];
    cudaMalloc(&device, m * n * sizeof(float));
    kernel<<<1, threads>>>(device);
    cudaMemcpy(host, device, m * n * sizeof(float), cudaMemcpyDeviceToHost);
    for (int at = 0; at < m * n; at++) {
        int expected = c_at(at / n, at % n);
        for (int i = 0; i < k; i++) {
            expected += sign * a_at(at / n, i) * b_at(i, at % n);
        }
        if (host[at] != expected) {
            printf("%s: [%d, %d] is %g, not %d\n", name, at / n, at % n, host[at], expected);
            exit(1);
        }
    }
    printf("%s: right\n", name);
    cudaFree(device);
    delete[] host;
}

// The neighbours along k that one register holds.
template <class T, class Element> __device__ unsigned pack(Element element)
{
    alignas(4) T values[4 / sizeof(T)];
    for (int i = 0; i < 4 / sizeof(T); i++) {
        values[i] = T((float)element(i));
    }
    unsigned word;
    memcpy(&word, values, sizeof word);
    return word;
}
