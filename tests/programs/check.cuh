// What the programs share. Each exits with 0 only if all its expectations hold.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition);               \
            exit(9);                                                                               \
        }                                                                                          \
    } while (0)

// For calls of the runtime and of the driver alike.
#define OK(call) EXPECT((call) == 0)

constexpr int COUNT = 2048;
constexpr size_t BYTES = COUNT * sizeof(int);
constexpr int THREADS = 128;
constexpr int BLOCKS = COUNT / THREADS;

__global__ void set(int *to, int value)
{
    to[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void add(int *to, const int *from)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] += from[i];
}

inline int *device_ints()
{
    int *pointer = nullptr;
    OK(cudaMalloc(&pointer, BYTES));
    return pointer;
}

inline cudaStream_t side_stream()
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

inline bool all_equal(const int *device, int value)
{
    int host[COUNT];
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(host, device, BYTES, cudaMemcpyDefault));
    for (int each : host) {
        if (each != value) {
            return false;
        }
    }
    return true;
}

// A program's one argument names the mistake that it is to make.
inline bool asked(char **arguments, const char *mistake)
{
    return arguments[1] && strcmp(arguments[1], mistake) == 0;
}
