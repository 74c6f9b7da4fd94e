/* What the virtual GPU has to say about the code that it ran. Plain data, sent to the judge. */
#ifndef KERNVET_VGPU_FINDINGS_H
#define KERNVET_VGPU_FINDINGS_H

#include "base/error.h"

#include <stdint.h>

typedef enum {
    FAULT_NONE,
    FAULT_BOUNDS, /* outside an allocation, or in a freed one */
    FAULT_ALIGNMENT,
    FAULT_READ_ONLY, /* a write to an `in` buffer */
    FAULT_RACE,
    FAULT_SYNC, /* a deadlock, a divergent barrier or a bad mask */
    FAULT_LAUNCH,
    FAULT_TRAP,
    FAULT_HANG,
    /* These are found outside the device, by whoever runs the program. */
    FAULT_CRASH,
    FAULT_GUARD,     /* a guard band was overwritten */
    FAULT_FORGED,    /* what came back is not what the device holds */
    FAULT_UNDECIDED, /* ours, not the program's: the error's kind says why */
} FaultKind;

typedef struct {
    FaultKind kind;
    Error error;
} Fault;

/* Exact, and for active threads only. Bytes are those of global memory. */
typedef struct {
    uint64_t flops;
    uint64_t bytes_read;
    uint64_t bytes_written;
} Counts;

static inline void counts_add(Counts *total, const Counts *part)
{
    total->flops += part->flops;
    total->bytes_read += part->bytes_read;
    total->bytes_written += part->bytes_written;
}

/* What happened to a byte of a watched buffer. Of the two writers only the last is marked. */
enum {
    TOUCH_DEVICE_READ = 1,
    TOUCH_HOST_READ = 2,
    TOUCH_DEVICE_WRITE = 4,
    TOUCH_HOST_WRITE = 8,
};

#endif
