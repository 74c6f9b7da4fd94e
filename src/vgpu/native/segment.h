/* Consecutive instructions as native code, with what must be done before and after it runs. */
#ifndef KERNVET_VGPU_NATIVE_SEGMENT_H
#define KERNVET_VGPU_NATIVE_SEGMENT_H

#include "vgpu/exec/warp.h"
#include "vgpu/native/emit.h"
#include "vgpu/native/lower.h"

enum {
    LONGEST_SEGMENT = 512,
    /* The exchange is an array of items, each the size of a 32-bit register. */
    MAX_ITEMS = 128,
    ITEM_BYTES = PARTS * VECTOR_BYTES,
    LOSSES_ITEM = 0, /* starts with a vector of zeros if the bets hold */
    NO_ITEM = 0,
};

/* Loads that share an address register, a home and a size, and so one check. */
typedef struct {
    int64_t part_offsets[PARTS]; /* those of `spread` at which the parts start */
    const Instruction *first;
    int64_t displacement; /* of the first of them */
    int64_t lowest;       /* of the bytes that they read, from that load's first lane */
    uint64_t span;
    uint32_t size;
    uint16_t item; /* has the first lane's register, and later a pointer for each part */
    bool is_shared;
    bool is_contiguous; /* each lane follows the one before */
    Spread spread;
} Source;

typedef struct {
    const Instruction *instruction;
    size_t source;
} Load;

/* A predicate's value is an item of the exchange. */
typedef struct {
    Slot slot;
    uint16_t item;
} PredicateResult;

/* With NO_ITEM, every lane went the true way. */
typedef struct {
    Probe *probe;
    uint16_t item;
} Passage;

/* Its code and its arrays lie in its mapping. */
typedef struct Segment Segment;
struct Segment {
    Shortcut shortcut;
    size_t length;
    NativeFunction find_addresses; /* NULL without loads */
    NativeFunction compute;
    const Constant8 *constants;
    uint64_t flops;
    uint64_t bytes_read; /* of global memory */
    Source *sources;
    size_t source_count;
    PredicateResult *predicates;
    size_t predicate_count;
    Passage *passages;
    size_t passage_count;
    Load *loads;
    size_t load_count;
    unsigned attempt; /* how many were made for these instructions before it */
    void *mapping;
    size_t mapping_bytes;
    Segment *older;
};

/* A stretch that a whole warp is running for segments to be made of it. */
typedef struct {
    Warp *warp;
    const Instruction *at;
    const Instruction *end;
    const bool *uniform_slots; /* see frame.h */
    const Segment *lost;       /* that they replace, or NULL */
} Rehearsal;

/*
 * Runs at least one instruction, and as many as one segment can take. Returns that segment, or NULL
 * if they are too few to gain by, one has stopped the warp, or there is no memory for code.
 */
Segment *segment_make(Rehearsal *rehearsal);
void segment_free(Segment *segment);

/*
 * For a load that the whole warp is about to run: its allocation or shared variable, and how it is
 * spread. NULL if a segment cannot take it.
 */
const void *segment_sight(const Warp *warp, const Instruction *load, Spread *spread);

/* A segment's Shortcut. If a bet fails it has done nothing, and leaves the rest to segment_lose. */
const Instruction *segment_run(Warp *warp, const Instruction *first, Shortcut *shortcut);
const Instruction *segment_lose(Warp *warp, const Instruction *first, Segment *segment);

#endif
