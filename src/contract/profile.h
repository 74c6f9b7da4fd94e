/*
 * What the virtual GPU counts when it profiles a call: for each launch, and for each line of
 * source. These are counts and never times; judge/profile makes an estimate of them. Where only a
 * sample of the blocks has run they are scaled to the whole grid, which is why they are not whole
 * numbers.
 */
#ifndef KERNVET_CONTRACT_PROFILE_H
#define KERNVET_CONTRACT_PROFILE_H

#include "contract/observations.h"

#include <stddef.h>

enum { SECTOR_BYTES = 32, LINE_BYTES = 128 };

/* The units of a multiprocessor. Each counts machine instructions of whole warps, unless it says.
 */
typedef enum {
    PIPE_ISSUE,
    PIPE_FETCH, /* those of them that the nearest instruction cache has not */
    PIPE_FMA,   /* f32 arithmetic and integer products */
    PIPE_ALU,   /* other integer arithmetic, logic and comparisons */
    PIPE_FP16,
    PIPE_FP64,
    PIPE_XU,           /* special functions, and conversions between integers and floats */
    PIPE_LSU,          /* loads, stores and shuffles */
    PIPE_WAVEFRONTS,   /* the passes through L1 and shared memory that those take */
    PIPE_TENSOR,       /* FLOP of mma, weighted so that one of f16 counts 1 */
    PIPE_ASYNC_TENSOR, /* the same of wgmma and tcgen05 */
    PIPE_COUNT,
} Pipe;

typedef enum {
    GLOBAL_LOAD,
    GLOBAL_STORE,
    GLOBAL_ATOMIC,
    SHARED_LOAD,
    SHARED_STORE,
    SHARED_ATOMIC,
    LOCAL_ACCESS,
    ACCESS_CLASS_COUNT,
} AccessClass;

/* A request is one warp's instruction. Only global memory has sectors. */
typedef struct {
    double requests;
    double sectors;
    double least_sectors; /* that its bytes would fill */
    double new_sectors;   /* that L1 cannot have, however large it is */
    double wavefronts;
    double least_wavefronts; /* with no bank conflicts */
} AccessCounts;

/* Nothing but doubles, so that it can be added up as an array. */
typedef struct {
    double instructions; /* of PTX, each run by a warp */
    double threads;      /* that took part in those */
    double divergent_branches;
    double flops;
    double bytes_read;
    double bytes_written;
    double pipes[PIPE_COUNT];
    AccessCounts accesses[ACCESS_CLASS_COUNT];
} Activity;

/* For a struct of `size` bytes that has only doubles. */
static inline void doubles_add(void *total, const void *part, size_t size, double weight)
{
    for (size_t i = 0; i < size / sizeof(double); i++) {
        ((double *)total)[i] += weight * ((const double *)part)[i];
    }
}

static inline AccessCounts activity_sum(const Activity *activity, AccessClass first)
{
    AccessCounts sum = {0};
    for (AccessClass which = first; which <= first + GLOBAL_ATOMIC; which++) {
        doubles_add(&sum, &activity->accesses[which], sizeof sum, 1);
    }
    return sum;
}

static inline double activity_bank_conflicts(const Activity *activity)
{
    AccessCounts shared = activity_sum(activity, SHARED_LOAD);
    return shared.wavefronts - shared.least_wavefronts;
}

/* For one source line of one kernel, over all its launches. */
struct LineCounts {
    char kernel[64];
    char file[64]; /* without its folder */
    int line;
    Activity activity;
};

/*
 * How long a block takes when it has a multiprocessor to itself, in cycles, if each trip to L2 or
 * DRAM takes NOMINAL_TRIP_CYCLES. See vgpu/profile/chain.h.
 */
enum { NOMINAL_TRIP_CYCLES = 400 };

typedef struct {
    double cycles;
    double busy_cycles; /* of those, in which it issues or L1 works for it */
    double trips;       /* that it waits for, one after the other */
    double barriers;
} Chain;

/* Bucket n has the loads that come less than 2^n cycles after the block last used their line. */
enum { REUSE_BUCKETS = 28 };

typedef struct {
    double new_lines;
    double lines[REUSE_BUCKETS];
    double sectors[REUSE_BUCKETS];
} Reuse;

/* The sectors of one allocation that are read, or written. A block counts each of its own once. */
typedef struct {
    double sectors;
    double compared; /* those of blocks that ran just after their neighbour */
    double common;   /* those of them that the neighbour had too */
} SectorsUsed;

typedef struct {
    SectorsUsed read;
    SectorsUsed written;
    double updates; /* by atomics: one for each sector, and again for each lane that collides */
} BufferTraffic;

/*
 * If the block that is a share of the way through the grid works at the same share of an
 * allocation, what blocks have in common is used close together in time. `behind` and `ahead` are
 * how many bytes from that place they strayed.
 */
typedef struct {
    uint64_t address;
    double size;
    double behind;
    double ahead;
    BufferTraffic traffic;
} BufferUse;

/* Any further allocations count as part of the last. */
enum { MAX_USED_BUFFERS = 12 };

typedef enum { WORK_KERNEL, WORK_LIBRARY, WORK_COPY } WorkKind;

/* One launch. Of a library's operator or a copy, only the name, FLOP and bytes are known. */
struct LaunchCounts {
    char name[64];
    uint32_t kind;      /* WorkKind */
    uint32_t precision; /* ProductPrecision, of a library's operator */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t registers; /* 0 where ptxas has not said */
    uint32_t spilled_bytes;
    uint32_t shared_bytes;
    uint32_t buffer_count;
    uint64_t sampled_blocks;
    uint8_t is_cut;       /* a block was too long to finish, or a kind of block did not run */
    uint8_t communicates; /* its blocks may affect each other */
    uint8_t is_misled;    /* it decides how much to do by values that the sample did not compute */
    uint8_t is_librarys;  /* a kernel that a library generated */
    Activity activity;
    Chain chain;   /* the mean */
    Chain longest; /* of any block that ran */
    Reuse reuse;
    BufferUse buffers[MAX_USED_BUFFERS];
};

enum { MAX_PROFILED_LAUNCHES = 1 << 14 };

#endif
