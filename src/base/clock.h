/*
 * The monotonic clock. Deadlines everywhere are readings of it, though whoever waits for one puts
 * it off by the time that load or a pause has taken: see stopwatch.h.
 */
#ifndef KERNVET_BASE_CLOCK_H
#define KERNVET_BASE_CLOCK_H

#include <math.h>
#include <time.h>

#define NO_DEADLINE ((double)INFINITY)

static inline double clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double clock_seconds(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

#endif
