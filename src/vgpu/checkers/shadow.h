/* For each word of memory, who last wrote it and who has read it since. */
#ifndef KERNVET_VGPU_CHECKERS_SHADOW_H
#define KERNVET_VGPU_CHECKERS_SHADOW_H

#include "vgpu/memory/memory.h"

#include <stdbool.h>

typedef enum {
    STAMP_STRONG = 1,
    STAMP_VOLATILE = 2,
    STAMP_SWAPS = 4,
    STAMP_SAME_VALUE = 8, /* racing writers all wrote this one value */
    STAMP_BLOCK_SCOPE = 16,
    STAMP_PLAIN_LOAD = 32,   /* whose value can be followed; see suspects.h */
    STAMP_ASYNCHRONOUS = 64, /* by a copy */
    STAMP_MANNER = 127,
    /* About those that came before it: in the first link of a chain of readers, or in a write. */
    STAMP_MIXED = 128,      /* readers that are not all atomic; writers in other blocks */
    STAMP_INCOMPLETE = 256, /* some that nothing orders before it have been forgotten */
    STAMP_SUMMARY = STAMP_MIXED | STAMP_INCOMPLETE,
} StampFlag;

enum { STAMP_FLAG_BITS = 9 };

/* One access. A time of 0 is none. */
typedef struct {
    uint32_t time;
    uint32_t thread; /* the block's ticket (see order.h) * MAX_BLOCK_THREADS + thread */
    uint32_t site;   /* the instruction's index, above the flags */
} Stamp;

/* Whether it can conflict with no other access of its kind. */
static inline bool stamp_is_atomic(Stamp stamp)
{
    return (stamp.site & (STAMP_STRONG | STAMP_VOLATILE | STAMP_BLOCK_SCOPE)) == STAMP_STRONG;
}

/* Lanes of one warp that read together: a link of a chain; see readers.h. */
typedef struct {
    Stamp stamp; /* of lane 0 */
    uint32_t lanes;
    uint32_t next; /* among the shadow's links, from 1 */
} Readers;

typedef struct {
    Readers *items;
    uint32_t capacity;
    uint32_t used;
    uint32_t spare; /* the first of a chain of unused ones */
} Links;

typedef struct {
    Stamp write;
    Readers readers;
} Cell;

/* One instruction's reads, noted but not yet entered in the cells. */
typedef struct {
    Stamp stamp; /* of lane 0 */
    uint32_t lanes;
    uint32_t size;
    uint64_t base; /* of the offsets */
    uint32_t offsets[WARP_LANES];
} DeferredRead;

/*
 * Starts as all zeros, and with 4-byte cells, which split when a narrower access comes.
 *
 * Most memory is only read between two barriers, or in one launch. Such reads are deferred: they
 * reach the cells only if a write comes before they are ordered, and are otherwise dropped.
 */
typedef struct {
    const Region *region; /* NULL for shared memory. Only its made pages have cells in use */
    Cell *cells;
    uint64_t cell_count;
    Links links;
    uint32_t launch_start; /* of the operation that is being recorded */
    unsigned shift;        /* of an offset, to its cell */
    uint32_t last_write;
    DeferredRead *deferred;
    size_t deferred_count;
    size_t deferred_capacity;
} Shadow;

/* Makes cells that an access does not split, for memory of `extent` bytes. False without memory. */
bool shadow_refine(Shadow *shadow, uint64_t extent, uint64_t offset, uint64_t size);

static inline bool shadow_prepare(Shadow *shadow, uint64_t extent, uint64_t offset, uint64_t size)
{
    bool fine_enough = shadow->cells && ((offset | size) & ((1U << shadow->shift) - 1)) == 0;
    return fine_enough || shadow_refine(shadow, extent, offset, size);
}

/* For memory that grows at its end. False without memory. */
bool shadow_extend(Shadow *shadow, uint64_t old_extent, uint64_t extent);

void shadow_free(Shadow *shadow);

#endif
