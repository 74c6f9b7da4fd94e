/* The profiler's state. counting.c fills it as instructions run, and profile.c adds it up. */
#ifndef KERNVET_VGPU_PROFILE_STATE_H
#define KERNVET_VGPU_PROFILE_STATE_H

#include "vgpu/profile/census.h"
#include "vgpu/profile/profile.h"
#include "vgpu/profile/request.h"
#include "vgpu/profile/reuse.h"

/* What one instruction did. Its cost for each run is in its Step. */
typedef struct {
    uint64_t runs;
    uint64_t threads;
    uint64_t divergent_branches;
    uint64_t joined; /* runs in which it was part of a neighbour's vector */
    Counts work;
    AccessCounts global;
    AccessCounts shared;
    AccessKind global_kind;
    AccessKind shared_kind;
} Site;

/* What the blocks of one kind did. All but `sites` are doubles. */
typedef struct {
    Chain chain;
    Reuse reuse;
    BufferTraffic traffic[MAX_USED_BUFFERS];
} KindTotals;

typedef struct {
    Site *sites; /* NULL until one of its blocks runs */
    uint64_t blocks;
    KindTotals totals;
} KindTally;

typedef struct {
    const Block *storage;
    bool is_running;
    double progress; /* through the grid, from 0 to 1 */
    KindTally *tally;
    BlockClock clock;
} BlockTally;

/* The low bits of the addresses that an instruction has had, and those in which they have varied.
 */
typedef struct {
    bool is_seen;
    uint8_t first;
    uint8_t varied;
    bool walks; /* in a loop, through one vector after another */
    uint64_t latest;
} Alignment;

/* All that lasts for one launch. */
typedef struct {
    Arena arena;
    const Listing *listing;
    LaunchCounts counts;
    Census census;
    KindTally kinds[MAX_BLOCK_KINDS];
    BlockTally **blocks;
    size_t block_count;
    BlockTally *block; /* that ran last */
    uint64_t last_cluster;
    Moment now; /* later than any so far */
    Alignment *alignments;
} Counting;

/* The instruction that is being run. */
typedef struct {
    const Instruction *instruction;
    const Step *step;
    Site *site;
    Counts before;
    StepRun run;
    Request global;
    Request shared;
    uint64_t bulk_sector; /* the last that a bulk copy has touched */
} Running;

struct Profiler {
    Arena arena;
    const Listing **listings;
    size_t listing_count;
    LineCounts lines[MAX_LINES];
    size_t line_count;
    LaunchCounts *launches;
    size_t launch_count;
    bool has_more_launches;
    UsedLines used;
    Counting counting;
    Running running;
};

/* counting.c: adds a block that has ended to its kind. */
void counting_end_block(Counting *counting, BlockTally *block);

#endif
