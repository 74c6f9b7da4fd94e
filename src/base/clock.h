/* The monotonic clock. Deadlines everywhere are readings of it. */
#ifndef KERNVET_BASE_CLOCK_H
#define KERNVET_BASE_CLOCK_H

#include <math.h>
#include <time.h>

#define NO_DEADLINE ((double)INFINITY)

static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
