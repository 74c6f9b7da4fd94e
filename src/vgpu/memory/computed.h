/*
 * Where only a sample of a launch's blocks runs, what the others would have stored is not computed.
 * That is neither poison nor a value. An allocation that has such bytes is partial, and has a list
 * of the ranges that do hold what a whole run would have left.
 */
#ifndef KERNVET_VGPU_MEMORY_COMPUTED_H
#define KERNVET_VGPU_MEMORY_COMPUTED_H

#include "base/random.h"
#include "contract/sample.h"

#include <stdbool.h>
#include <stddef.h>

/* Starts as all zeros. */
typedef struct {
    AddressRange *items;
    size_t count;
    size_t capacity;
} Ranges;

/* Joins it to the last one, if it follows that. */
void ranges_add(Ranges *ranges, AddressRange range);

/* Empties `from`. */
void ranges_take(Ranges *to, Ranges *from);

/* Sorts them, and joins those that touch. */
void ranges_settle(Ranges *ranges);
void ranges_free(Ranges *ranges);

/* An amount that each block of a launch adds to. */
typedef struct {
    uint64_t block; /* of the one that is running */
    uint64_t most;  /* of any before it */
    uint64_t sum;
} Tally;

/* Of one allocation, by absolute address. Starts as all zeros. */
typedef struct {
    bool is_partial;
    Ranges known;         /* settled */
    uint64_t most_stored; /* see SampledBuffer */
    uint64_t most_loaded;
    bool was_loaded; /* by any block or copy that has run */
    uint64_t stored_end;
    uint64_t storing_blocks;
    uint64_t ends_reach;
    uint64_t period; /* if not 0, nothing was stored since its bytes were made to repeat by this */
    /* The sampler's, during one launch. */
    uint64_t launch;
    Ranges pending; /* the stores of the block that is running */
    Ranges clean;   /* those of finished blocks that read only what was computed */
    Tally loaded;
    Tally stored;
} Computed;

void computed_reset(Computed *computed);
bool computed_has(const Computed *computed, AddressRange range);

/* Something other than a kernel has written the range. */
void computed_add(Computed *computed, AddressRange range);

/* From now on, no byte is known. */
void computed_forget(Computed *computed);

/*
 * The computed parts of a range, as far as MAX_PIECES and MAX_PIECE_BYTES allow: both ends, and a
 * secret draw or an even spread of the rest. The caller frees them.
 */
Ranges computed_choose(const Computed *computed, AddressRange range, Random *random);

/* A sum that stops at SAMPLE_UNBOUNDED. */
static inline uint64_t estimate_add(uint64_t left, uint64_t right)
{
    return left > SAMPLE_UNBOUNDED - right ? SAMPLE_UNBOUNDED : left + right;
}

#endif
