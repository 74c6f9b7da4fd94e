/*
 * The state of running warps and blocks, and what handlers may do with it.
 *
 * Lanes that diverge form groups. The group at the lowest instruction runs until it reaches the
 * next one, where they merge; so lanes reconverge without any analysis of the control flow.
 */
#ifndef KERNVET_VGPU_EXEC_WARP_H
#define KERNVET_VGPU_EXEC_WARP_H

#include "base/random.h"
#include "vgpu/exec/launch.h"

#define ALL_LANES UINT32_MAX

/* Declares `lane`, and runs the statement for each lane of the mask. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (LaneMask lane##_left = (mask), lane = 0;                                                  \
         lane##_left && (lane = (LaneMask)__builtin_ctz(lane##_left), true);                       \
         lane##_left &= lane##_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

enum { BARRIER_COUNT = 16, POLLS_PER_TURN = 16, REMEMBERED_PHASES = 64, REMEMBERED_RUNS = 32 };

/*
 * In rounds. On a GPU a copy or a product takes far longer than a waiting warp needs to see that
 * the last phase has completed, and kernels that use one mbarrier by turns rely on that.
 */
enum { SHORTEST_PHASE = 4 };

typedef struct {
    const Instruction *at;
    LaneMask lanes;
} Group;

typedef struct {
    Group items[WARP_LANES];
    int count;
} GroupList;

typedef struct Block Block;
typedef struct Cluster Cluster;
typedef struct DeferredWork DeferredWork;
typedef struct BlockOrder BlockOrder;
typedef struct BlockFlow BlockFlow;
typedef struct Usage Usage;
typedef struct Trail Trail;
typedef struct Unset Unset;
typedef struct Flights Flights;
typedef struct Accumulators Accumulators;
typedef struct TensorMemory TensorMemory;
typedef struct TensorUses TensorUses;

struct Warp {
    char *frame;
    const Instruction *limit; /* the running group stops on reaching this */
    LaneMask mask;            /* the lanes that execute the current instruction */
    LaneMask live;
    int64_t fuel; /* instructions left in this turn */
    Counts counts;
    Block *block;
    const Launch *launch;
    const Instruction *end; /* what a handler returns when its lanes do not go on */
    uint32_t index;
    uint32_t polls; /* signs, in this turn, of waiting for another thread */
    bool turn_over;
    bool stalled;                 /* in this turn, it has waited in vain for its own cluster */
    bool is_completing;           /* a deferred operation, and not issuing one */
    const Instruction *floor;     /* groups below this have had their turn at waiting */
    const Instruction *halted_at; /* see march.h */
    uint64_t clock;
    uint64_t native_losses;      /* see native/native.c */
    uint32_t cluster_generation; /* of the cluster's barrier, when it last arrived there */
    uint64_t b_descriptors;      /* a digest of those that it has given wgmma since its last wait */
    char *stacks;
    GroupList ready; /* from the highest instruction down */
    GroupList at_barrier;
    GroupList at_collective;
    LaneMask arrived[BARRIER_COUNT];
    LaneMask members[WARP_LANES];         /* whom each lane at a collective waits for */
    uintptr_t last_runs[REMEMBERED_RUNS]; /* see take_step */
};

typedef struct {
    uint32_t warps;          /* a bit for each that has arrived */
    uint32_t passing_warps;  /* those of them that do not wait */
    uint32_t expected_warps; /* 0 for the whole block */
    uint32_t threads;        /* those that took part in a reduction, and those that voted true */
    uint32_t votes;
} Barrier;

struct Block {
    const Launch *launch;
    uint64_t number;
    uint32_t position[3];
    Cluster *cluster;
    uint32_t rank;
    uint32_t tag; /* of its own shared addresses; see cluster.h */
    Warp *warps;
    uint32_t warp_count;
    uint32_t live_warps;            /* a bit for each */
    const Instruction *marching_at; /* or NULL; see march.h */
    char *shared;
    uint32_t shared_bytes;
    SharedVariable *granules; /* the variable that each granule of shared memory belongs to */
    Barrier barriers[BARRIER_COUNT];
    uint32_t rounds;                          /* in each of which every warp has had a turn */
    uint32_t phase_starts[REMEMBERED_PHASES]; /* the round, by an mbarrier's address */
    uint32_t used_barriers;                   /* a bit for each */
    Random schedule;
    uint64_t turn_instructions;
    uint32_t global_polls; /* signs, in this turn, of waiting for another block */
    Finding fault;
    bool progressed; /* in this turn it changed something that others may be waiting for */
    bool is_quiet;   /* its reads of shared memory need not be announced; see checkers/quiet.h */
    DeferredWork *deferred;
    TensorMemory *tensor; /* NULL until it is first asked for */
    /* Each checker's own state for this block, which only that checker can look into. */
    BlockOrder *order;
    BlockFlow *flow;
    Usage *usage;
    Trail *trail;
    Unset *unset;
    Flights *flights;
    Accumulators *accumulators;
    TensorUses *tensor_uses;
};

static inline void *slot_address(const Warp *warp, Slot slot)
{
    return warp->frame + slot.offset;
}

static inline LaneMask predicate_read(const Warp *warp, Slot slot)
{
    return *(const LaneMask *)slot_address(warp, slot) ^ (slot.negated ? ALL_LANES : 0);
}

static inline void predicate_write(Warp *warp, Slot slot, LaneMask lanes, LaneMask bits)
{
    LaneMask *stored = slot_address(warp, slot);
    *stored = (*stored & ~lanes) | (bits & lanes);
}

static inline uint64_t lane_read(const Warp *warp, Slot slot, unsigned lane)
{
    switch (slot.width) {
    case WIDTH_32: return ((const uint32_t *)slot_address(warp, slot))[lane];
    case WIDTH_64: return ((const uint64_t *)slot_address(warp, slot))[lane];
    case WIDTH_PREDICATE: return predicate_read(warp, slot) >> lane & 1;
    default: return 0;
    }
}

static inline void lane_write(Warp *warp, Slot slot, unsigned lane, uint64_t value)
{
    switch (slot.width) {
    case WIDTH_32: ((uint32_t *)slot_address(warp, slot))[lane] = (uint32_t)value; break;
    case WIDTH_64: ((uint64_t *)slot_address(warp, slot))[lane] = value; break;
    case WIDTH_PREDICATE: predicate_write(warp, slot, 1U << lane, value & 1 ? ALL_LANES : 0); break;
    default: break;
    }
}

/* Writes every lane, active or not. */
void slot_fill(Warp *warp, Slot slot, uint64_t value);

static inline unsigned lane_count(LaneMask lanes)
{
    return (unsigned)__builtin_popcount(lanes);
}

static inline unsigned first_lane(LaneMask lanes)
{
    return (unsigned)__builtin_ctz(lanes);
}

static inline uint32_t thread_number(const Warp *warp, unsigned lane)
{
    return warp->index * WARP_LANES + lane;
}

static inline char *lane_stack(const Warp *warp, unsigned lane)
{
    return warp->stacks + (size_t)lane * ((warp->launch->program->stack_bytes + 15) & ~15U);
}

static inline uint32_t block_all_warps(const Block *block)
{
    return (uint32_t)((1ULL << block->warp_count) - 1);
}

/*
 * Runs the warp until it waits, ends or uses up its turn, and returns the instructions that it ran.
 * All its lanes start at `whole_at`, or else its groups are ready.
 */
uint64_t warp_run(Warp *warp, const Instruction *whole_at);

/* Lets lanes that are not running go on from an instruction. */
void warp_make_ready(Warp *warp, const Instruction *at, LaneMask lanes);

/* Adds lanes to a list of waiting groups. */
static inline void groups_add(GroupList *groups, const Instruction *at, LaneMask lanes)
{
    int position = groups->count;
    while (position > 0 && groups->items[position - 1].at < at) {
        position--;
    }
    if (position > 0 && groups->items[position - 1].at == at) {
        groups->items[position - 1].lanes |= lanes;
        return;
    }
    for (int i = groups->count++; i > position; i--) {
        groups->items[i] = groups->items[i - 1];
    }
    groups->items[position] = (Group){at, lanes};
}

/* Drops the groups that have no lanes left. */
void groups_compact(GroupList *groups);

/* For a handler that has sent all of its lanes elsewhere. */
static inline const Instruction *warp_suspend(Warp *warp)
{
    warp->mask = 0;
    return warp->end;
}

/* Pays for a pass through a loop. Turns end only here, so straight code stays converged. */
static inline void warp_spend(Warp *warp, int64_t instructions)
{
    warp->fuel -= instructions;
    if (warp->fuel <= 0 || warp->polls >= POLLS_PER_TURN) {
        warp->turn_over = true;
        warp->limit = warp->launch->program->code;
    }
}

/* Notes that the warp may be spinning, so that whoever it waits for gets a turn soon. */
void warp_poll(Warp *warp, bool on_global_memory);

/* A handler for what each thread issues by itself. `issue` returns false after a fault. */
static inline const Instruction *run_each_lane(Warp *warp, const Instruction *instruction,
                                               bool (*issue)(Warp *, const Instruction *, unsigned))
{
    FOR_EACH_LANE (lane, warp->mask) {
        if (!issue(warp, instruction, lane)) {
            return warp->end;
        }
    }
    return instruction + 1;
}

/* Ends the turn of a warp that waits for others of its cluster. */
void warp_stall(Warp *warp, bool on_other_blocks);

/* These stop the launch, and return what the handler should. */
const Instruction *warp_fault(Warp *warp, const Instruction *instruction, unsigned lane,
                              FindingKind kind, const char *format, ...) PRINTF_LIKE(5);
const Instruction *warp_unsupported(Warp *warp, const Instruction *instruction, const char *format,
                                    ...) PRINTF_LIKE(3);

/* The same for a fault that is worded already. */
void warp_stop(Warp *warp, const Finding *fault);

void error_locate_instruction(Error *error, const Instruction *instruction);

const Instruction *run_guarded(Warp *warp, const Instruction *instruction);
const Instruction *run_guarded_control(Warp *warp, const Instruction *instruction);

#endif
