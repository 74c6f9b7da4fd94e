/*
 * For each byte of memory, who last wrote it and who has read it since. Neighbouring bytes mostly
 * share their history, so one cell stands for several. Each line of 128 bytes starts as one cell,
 * and is split into equal parts when an access covers less. A copy or a tile then costs one cell
 * for each line, and a vector one for each lane.
 */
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

typedef struct DeferredAccess DeferredAccess;
typedef struct Footprint Footprint;

/* See backlog.h. Each list has its oldest first. */
typedef struct {
    DeferredAccess *accesses;
    size_t count;
    size_t capacity;
    uint32_t last_write; /* among those accesses; 0 if there is none */
    Footprint *footprints;
} Backlog;

enum { LINE_SHIFT = 7 };

/* Starts as all zeros, and has no cells until it is prepared. */
typedef struct {
    const Region *region; /* NULL for shared memory */
    uint64_t extent;
    uint8_t *splits;             /* for each line, how often its cells have been halved */
    Cell *cells[LINE_SHIFT + 1]; /* by the shift of an offset; a line is in use in one of these */
    Links links;
    uint32_t launch_start; /* of the operation that is being recorded */
    uint32_t last_write;   /* these two times include the backlog */
    uint32_t last_access;
    uint32_t last_in_cells;
    Backlog backlog;
} Shadow;

static inline void shadow_note(Shadow *shadow, uint32_t now, bool writes)
{
    shadow->last_access = now;
    shadow->last_write = writes ? now : shadow->last_write;
}

bool shadow_create(Shadow *shadow, uint64_t extent);

/* Makes the cells, for memory of `extent` bytes. False without memory. */
static inline bool shadow_prepare(Shadow *shadow, uint64_t extent)
{
    return shadow->splits || shadow_create(shadow, extent);
}

/* The cell that has an offset stands for 1 << this many bytes. */
static inline unsigned shadow_shift(const Shadow *shadow, uint64_t offset)
{
    return LINE_SHIFT - shadow->splits[offset >> LINE_SHIFT];
}

/* The cell that has a byte. Moves `offset` to the start of the next. */
static inline const Cell *shadow_look(const Shadow *shadow, uint64_t *offset)
{
    unsigned shift = shadow_shift(shadow, *offset);
    uint64_t index = *offset >> shift;
    *offset = (index + 1) << shift;
    return &shadow->cells[shift][index];
}

bool shadow_split(Shadow *shadow, uint64_t offset, uint64_t end);

/* The same for a cell to change, which starts there and stops by `end`. NULL without memory. */
static inline Cell *shadow_take(Shadow *shadow, uint64_t *offset, uint64_t end)
{
    uint64_t bytes = 1ULL << shadow_shift(shadow, *offset);
    bool fits = (*offset & (bytes - 1)) == 0 && *offset + bytes <= end;
    return fits || shadow_split(shadow, *offset, end) ? (Cell *)shadow_look(shadow, offset) : NULL;
}

/*
 * Mostly each lane's access is exactly one cell. A loop over lanes keeps this in registers to find
 * those, which takes a third of the time of shadow_take. It is stale once a line has been split.
 */
typedef struct {
    const uint8_t *splits;
    Cell *cells;
    unsigned shift;
    unsigned wanted_splits;
    uint64_t misalignment;
} Level;

static inline Level shadow_level(const Shadow *shadow, uint32_t size)
{
    unsigned shift = (unsigned)__builtin_ctz(size | 1U << LINE_SHIFT);
    return (Level){shadow->splits, shadow->cells[shift], shift,
                   size == 1U << shift ? LINE_SHIFT - shift : UINT32_MAX, size - 1};
}

/* Whether an access of the level's size at this offset is one cell. */
static inline bool level_has(Level level, uint64_t offset)
{
    return __builtin_expect(level.splits[offset >> LINE_SHIFT] == level.wanted_splits &&
                                !(offset & level.misalignment),
                            true);
}

/* For memory that grows at its end. False without memory. */
bool shadow_extend(Shadow *shadow, uint64_t extent);

/* Forgets all accesses to shared memory, and keeps the storage. */
void shadow_clear(Shadow *shadow);
void shadow_free(Shadow *shadow);

#endif
