/* Each peak is the best of many bursts, so short that some escape any other load. */
#include "run/worker/cpu_peaks.h"

#include "base/clock.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    CHAINS = 12, /* more than the pipelines hold, and fewer than there are registers */
    STEPS = 4096,
    ARITHMETIC_BURSTS = 200,
    BURST_BYTES = 1 << 21,
    COPIED_BYTES = 1 << 27, /* by all the bursts of one size */
    FEWEST_COPIES = 3,
    L1_BYTES = 1 << 14,
    MOST_BYTES = 1 << 28,
};

/* Defines a function that does one burst of multiply-adds, and returns its FLOP. */
#define ARITHMETIC(name, Vector, multiply_add)                                                     \
    static double name(void)                                                                       \
    {                                                                                              \
        volatile Vector unknown = {0};                                                             \
        Vector operand = unknown;                                                                  \
        Vector chains[CHAINS];                                                                     \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++)                                  \
        {                                                                                          \
            chains[i] = unknown;                                                                   \
        }                                                                                          \
        for (int step = 0; step < STEPS; step++) {                                                 \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++)                              \
            {                                                                                      \
                chains[i] = multiply_add(chains[i], operand, operand);                             \
            }                                                                                      \
        }                                                                                          \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++)                                  \
        {                                                                                          \
            unknown = chains[i];                                                                   \
        }                                                                                          \
        return 2.0 * STEPS * CHAINS * sizeof(Vector) / sizeof(float);                              \
    }

typedef float Four __attribute__((vector_size(16)));
#define MULTIPLY_THEN_ADD(a, b, c) ((a) * (b) + (c))
ARITHMETIC(arithmetic_plain, Four, MULTIPLY_THEN_ADD)

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) ARITHMETIC(arithmetic_avx2, __m256, _mm256_fmadd_ps)
    __attribute__((target("avx512f"))) ARITHMETIC(arithmetic_avx512, __m512, _mm512_fmadd_ps)
#endif

        static double widest_arithmetic(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        return arithmetic_avx512();
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return arithmetic_avx2();
    }
#endif
    return arithmetic_plain();
}

/* A coarse clock may not tick at all in a burst, which then says nothing. */
static double rate_since(double start, double amount)
{
    double seconds = clock_seconds() - start;
    return seconds > 0 ? amount / seconds : 0;
}

/* Bytes read and written each second, when half of a working set is copied to the other half. */
static double copy_rate(char *memory, size_t bytes)
{
    size_t half = bytes / 2;
    size_t copies = MAX(BURST_BYTES / bytes, 1);
    double best = 0;
    for (size_t burst = 0; burst < MAX(COPIED_BYTES / (copies * bytes), FEWEST_COPIES); burst++) {
        double start = clock_seconds();
        for (size_t i = 0; i < copies; i++) {
            memcpy(memory + half, memory, half);
            __asm__ volatile("" ::: "memory"); /* every copy is made */
        }
        best = fmax(best, rate_since(start, (double)(copies * bytes)));
    }
    return best;
}

bool cpu_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error)
{
    size_t size = roundup(bytes ? MIN(bytes, MOST_BYTES) : MOST_BYTES, L1_BYTES);
    char *memory = cpu_backend.allocate(state, size, error);
    if (!memory) {
        return false;
    }
    memset(memory, 1, size);
    peaks->bytes_per_second = copy_rate(memory, size);
    peaks->best_bytes_per_second = fmax(copy_rate(memory, L1_BYTES), peaks->bytes_per_second);
    cpu_backend.release(state, memory, size);
    peaks->empty_seconds = INFINITY;
    for (int burst = 0; burst < ARITHMETIC_BURSTS; burst++) {
        double before = clock_seconds();
        double start = clock_seconds();
        double flops = widest_arithmetic();
        peaks->flops_per_second = fmax(peaks->flops_per_second, rate_since(start, flops));
        peaks->empty_seconds = fmin(peaks->empty_seconds, start - before);
    }
    peaks->units = (uint32_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    return true;
}
