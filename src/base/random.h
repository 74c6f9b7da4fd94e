/*
 * Seeded random numbers. Streams are derived through a hash, so that code which sees the values
 * of one stream learns nothing of the seed or of any other stream.
 */
#ifndef KERNVET_BASE_RANDOM_H
#define KERNVET_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Random;

uint64_t random_seed_from_system(void);
Random random_stream(uint64_t seed, const char *purpose);

/* A new stream that says nothing of its parent. */
Random random_fork(Random *parent);

/* SplitMix64's output function: a bijection that scatters neighbouring values. */
static inline uint64_t random_mix(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline uint64_t random_bits(Random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    return random_mix(random->state);
}

/* In [0, count). */
static inline uint64_t random_below(Random *random, uint64_t count)
{
    return (uint64_t)(((__uint128_t)random_bits(random) * count) >> 64);
}

/* In [0, 1). */
static inline double random_unit(Random *random)
{
    return (double)(int64_t)(random_bits(random) >> 11) * 0x1p-53;
}

/* In [low, high]. */
int64_t random_between(Random *random, int64_t low, int64_t high);

/* In [low, high], each octave equally likely; low is at least 1. */
int64_t random_log_between(Random *random, int64_t low, int64_t high);

/* Standard normal values. */
void random_normals(Random *random, double *values, size_t count);
double random_normal(Random *random);

#endif
