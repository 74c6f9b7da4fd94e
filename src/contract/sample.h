/*
 * A shape may be far too large to run. A sparse virtual GPU then runs only a sample of each
 * launch's blocks, and keeps track of which bytes are therefore not computed. This is its account
 * of that.
 */
#ifndef KERNVET_CONTRACT_SAMPLE_H
#define KERNVET_CONTRACT_SAMPLE_H

#include <stdint.h>

typedef struct {
    uint64_t address;
    uint64_t size;
} AddressRange;

/* For an estimate that the sample cannot give. */
#define SAMPLE_UNBOUNDED UINT64_MAX

typedef struct {
    uint32_t has_partial;  /* launch, of which some blocks did not run */
    uint32_t has_cut;      /* a launch's first block, so its stores may be unfinished */
    uint32_t has_guessed;  /* code has read bytes that were not computed, and gone on from there */
    uint32_t host_guessed; /* host code has, so even the launches may not be the real ones */
    uint32_t has_excused;  /* a fault, in a launch that has guessed */
    uint32_t has_skipped;  /* an operator of the library */
    uint32_t has_dropped;  /* what a launch computed, unread, since a later one may overwrite it */
    uint32_t has_exposed;  /* it to a later one, whose sample did not touch that allocation */
    uint64_t most_flops;   /* if every block did as much as the busiest of its launch's sample */
    uint64_t whole_effort; /* that all the blocks would take */
} SampleReport;

/*
 * An output returns as pieces: at its place in the store are MAX_PIECES ranges, of which some are
 * used, and then the bytes of those, one after the other.
 */
enum { MAX_PIECES = 1 << 14, MAX_PIECE_BYTES = 8 << 20 };
#define PIECES_ROOM (MAX_PIECES * sizeof(AddressRange) + MAX_PIECE_BYTES)

typedef struct {
    uint64_t piece_count;
    uint64_t most_stored; /* bytes, estimated as most_flops is */
    uint64_t most_loaded;
    uint64_t stored_end;     /* the furthest that any store reached */
    uint64_t storing_blocks; /* that ran */
    uint64_t ends_reach; /* stored_end, of the grid's first and last block; 0 if either was idle */
} SampledBuffer;

#endif
