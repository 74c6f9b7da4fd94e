/* A real GPU's clocks and throttling while it is timed, read through NVML and never changed. */
#ifndef KERNVET_JUDGE_TIMING_CLOCKS_H
#define KERNVET_JUDGE_TIMING_CLOCKS_H

#include "run/build/toolchain.h"

#include <stdint.h>

enum { MAX_THROTTLE_REASONS = 8 };

typedef struct {
    unsigned readings;      /* 0 without NVML */
    unsigned core_mhz[2];   /* the least and the greatest */
    unsigned memory_mhz[2]; /* the same */
    unsigned throttled;     /* the readings that gave a reason */
    uint64_t reasons;       /* NVML's bits, from all of them */
} Clocks;

/* All zeros is one that reads nothing. */
typedef struct {
    void *library;
    void *device;
    int (*get_clock)(void *device, int kind, unsigned *mhz);
    int (*get_reasons)(void *device, unsigned long long *reasons);
    int (*shut_down)(void);
} ClockReader;

/* KERNVET_NVML overrides the driver's library. */
ClockReader clocks_open(const Target *target);
void clocks_read(const ClockReader *reader, Clocks *clocks);
void clocks_close(ClockReader *reader);

/* Returns how many. */
size_t clocks_reason_names(const Clocks *clocks, const char *names[MAX_THROTTLE_REASONS]);

#endif
