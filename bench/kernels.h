/*
 * Four kernels, written once for CUDA and for OpenCL so that both sides run the same code. Each
 * takes two inputs and an output of n * n floats, and runs as n * n / 256 blocks of 256 threads.
 * None takes a quotient and its remainder together, for which Oclgrind has no instruction.
 */
#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define SHARED __shared__
#define THREAD ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define BARRIER() __syncthreads()
#else
#define KERNEL kernel void
#define GLOBAL global
#define SHARED local
#define THREAD ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#endif

KERNEL matmul(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *out, int n)
{
    SHARED float left[16][16];
    SHARED float right[16][16];
    int x = THREAD & 15;
    int y = THREAD >> 4;
    int row = BLOCK / (n / 16) * 16 + y;
    int column = BLOCK * 16 % n + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        BARRIER();
        for (int k = 0; k < 16; k++) {
            sum += left[y][k] * right[k][x];
        }
        BARRIER();
    }
    out[row * n + column] = sum;
}

/* Folds part[] into part[0]. */
#define TREE(combined)                                                                             \
    BARRIER();                                                                                     \
    for (int width = 128; width > 0; width /= 2) {                                                 \
        if (THREAD < width) {                                                                      \
            float own = part[THREAD];                                                              \
            float other = part[THREAD + width];                                                    \
            part[THREAD] = combined;                                                               \
        }                                                                                          \
        BARRIER();                                                                                 \
    }

/* A block for each row of 256. */
KERNEL softmax(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *out, int n)
{
    SHARED float part[256];
    float value = a[BLOCK * 256 + THREAD];
    part[THREAD] = value;
    TREE(fmax(own, other))
    value = exp(value - part[0]);
    BARRIER();
    part[THREAD] = value;
    TREE(own + other)
    out[BLOCK * 256 + THREAD] = value / part[0];
}

KERNEL reduction(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *out, int n)
{
    SHARED float part[256];
    part[THREAD] = a[BLOCK * 256 + THREAD] + b[BLOCK * 256 + THREAD];
    TREE(own + other)
    if (THREAD == 0) {
        out[BLOCK] = part[0];
    }
}

KERNEL stencil(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *out, int n)
{
    int at = BLOCK * 256 + THREAD;
    int x = at % n;
    if (x > 0 && x < n - 1 && at >= n && at < n * (n - 1)) {
        out[at] = 0.2f * (a[at] + a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
    }
}
