#include "vgpu/checkers/overwrites.h"

#include "base/text.h"
#include "vgpu/checkers/proxy.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/ir/registers.h"

#include <stdlib.h>
#include <sys/param.h>

/* Bulk copies are aligned to this. */
enum { CHUNK_BYTES = 16 };

/* A time, above an instruction's index and a lane; so the greatest is the latest. */
typedef uint64_t Mark;

typedef enum { LOAD_UNKNOWN, LOAD_STORED, LOAD_MAY_LINGER } LoadFate;

/* When a block last made an ordinary store to an allocation. */
typedef struct {
    const Region *region;
    uint32_t time;
} Stored;

enum { KEPT_ALLOCATIONS = 16 };

/* Of one block's memory. What an earlier block left here is older than this one's start. */
struct Overwrites {
    Mark *marks[MAX_CLUSTER_BLOCKS][MAX_BLOCK_WARPS]; /* of each warp that has come, by chunk */
    Stored stored[KEPT_ALLOCATIONS];
    uint8_t fates[]; /* by instruction */
};

void overwrites_begin_launch(Observer *observer, const Program *program)
{
    bool has_copies = false;
    for (size_t i = 0; i < program->length; i++) {
        has_copies |= (program->code[i].flags & FLAG_BULK) != 0;
    }
    bool would_add_nothing =
        observer->warning.kind != ERROR_NONE && (observer->unchecked >> UNCHECKED_MEMORY_ORDER & 1);
    observer->seeks_overwrites = has_copies && !would_add_nothing;
}

static bool is_plain_access(const Instruction *instruction)
{
    bool may_release = (instruction->flags & FLAG_STRONG) ||
                       (instruction->effects & (EFFECT_ACQUIRES | EFFECT_LANDS_LATE));
    return !may_release &&
           (instruction_only_loads(instruction) || instruction_only_stores(instruction) ||
            instruction->opcode == OP_LDMATRIX);
}

/* The compiler may keep local memory in registers. */
static bool is_sure_store(const Instruction *instruction)
{
    return instruction_only_stores(instruction) && !instruction->guard.width &&
           (instruction->space == SPACE_GLOBAL || instruction->space == SPACE_SHARED);
}

/* Whether what follows from the load is stored before any jump, or anything that may release. */
static bool is_stored_at_once(const Program *program, const Instruction *load, bool *follows)
{
    enum { WINDOW = 64 };
    const Instruction *end = MIN(load + WINDOW, program->code + program->length);
    for (const Instruction *at = load;
         at < end && ((at->effects & EFFECT_LANEWISE) || is_plain_access(at)); at++) {
        Registers registers;
        registers_of(program, at, &registers);
        bool depends = false;
        for (unsigned i = 0; i < registers.read.count; i++) {
            depends |= follows[registers.read.slots[i].offset / SLOT_GRANULE];
        }
        if (depends && is_sure_store(at)) {
            return true;
        }
        for (unsigned i = 0; i < registers.written.count; i++) {
            follows[registers.written.slots[i].offset / SLOT_GRANULE] =
                at == load || (depends && !at->guard.width);
        }
    }
    return false;
}

static bool may_linger(Overwrites *overwrites, const Program *program, const Instruction *load)
{
    uint8_t *fate = &overwrites->fates[load - program->code];
    if (*fate == LOAD_UNKNOWN) {
        bool *follows = allocate_zeroed(program->frame_bytes / SLOT_GRANULE + 1);
        *fate = is_stored_at_once(program, load, follows) ? LOAD_STORED : LOAD_MAY_LINGER;
        free(follows);
    }
    return *fate == LOAD_MAY_LINGER;
}

static Overwrites *record_of(const Block *block)
{
    BlockOrder *order = block->order;
    if (!order->overwrites) {
        order->overwrites = allocate_zeroed(sizeof(Overwrites) + block->launch->program->length);
    }
    return order->overwrites;
}

static void mark(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    const Warp *warp = touch->warp;
    const Program *program = warp->launch->program;
    Overwrites *overwrites = record_of(touch->owner);
    if (touch->kind == ACCESS_READ && !may_linger(overwrites, program, touch->instruction)) {
        return;
    }
    Mark **own = &overwrites->marks[warp->block->rank][warp->index];
    if (!*own) {
        *own = allocate_zeroed(howmany(touch->owner->shared_bytes, CHUNK_BYTES) * sizeof(Mark));
    }
    Mark *marks = *own;
    const Mark first = (Mark)warp->launch->observer->timeline->now << 32 |
                       (Mark)(touch->instruction - program->code) * WARP_LANES;
    const uint64_t base = touch->base;
    /* Each lane's access is aligned, or is of whole chunks. */
    for (uint64_t at = base, end = base + touch->size; at < end; at += CHUNK_BYTES) {
        FOR_EACH_LANE (lane, lanes) {
            marks[(at + offsets[lane]) / CHUNK_BYTES] = first + lane;
        }
    }
}

/* A fence after a warp's latest access is after its others too. */
static Stamp latest_access(const Touch *touch, const Mark *marks, const Warp *warp)
{
    Mark latest = 0;
    uint64_t end = howmany(touch->base + touch->size, CHUNK_BYTES);
    for (uint64_t chunk = touch->base / CHUNK_BYTES; chunk < end; chunk++) {
        latest = MAX(latest, marks[chunk]);
    }
    Stamp stamp = order_stamp(warp, &warp->launch->program->code[(uint32_t)latest / WARP_LANES],
                              latest % WARP_LANES);
    stamp.time = (uint32_t)(latest >> 32);
    return stamp;
}

static void doubt(const Touch *touch, Stamp access)
{
    const Launch *launch = touch->warp->launch;
    char site[128] = "";
    char text[320];
    append_site(touch->instruction, site, sizeof site);
    text_format(text, sizeof text,
                "no fence.proxy.async lies between this access to shared memory and the bulk "
                "copy%s that overwrites it, so the access is not promised to be over by then",
                site);
    observer_doubt_mildly(touch->warp, stamp_instruction(launch->program, access), text);
    launch->observer->seeks_overwrites = false;
}

static void check_copy(const Touch *touch, unsigned lane)
{
    const BlockOrder *owner = touch->owner->order;
    const Cluster *cluster = touch->owner->cluster;
    for (uint32_t rank = 0; owner->overwrites && rank < cluster->size; rank++) {
        const Block *block = cluster->blocks[rank];
        for (uint32_t i = 0; i < block->warp_count; i++) {
            const Mark *marks = owner->overwrites->marks[rank][i];
            Stamp access = marks ? latest_access(touch, marks, &block->warps[i]) : (Stamp){0};
            if (access.time >= owner->start &&
                !proxy_is_fenced_in_shared(touch->warp, lane, access)) {
                doubt(touch, access);
                return;
            }
        }
    }
}

/* What a copy or the tensor core does is over once it has been waited for. */
static bool is_ordinary(const Instruction *instruction)
{
    return !(instruction->effects & (EFFECT_ACQUIRES | EFFECT_LANDS_LATE)) &&
           instruction->opcode != OP_WGMMA && instruction->opcode != OP_TCGEN05;
}

/* A reduction's update is strong, but so is that of a copy's mbarrier, which is smaller. */
static bool issues_overwrite(const Touch *touch)
{
    return (touch->instruction->flags & FLAG_BULK) && !touch->warp->is_completing &&
           touch->kind != ACCESS_READ && (!touch->strong || touch->size >= CHUNK_BYTES);
}

/* That of the allocation, or else the oldest. */
static Stored *find_stored(const Block *block, const Region *region)
{
    Stored *all = record_of(block)->stored;
    Stored *found = all;
    for (Stored *each = all; each < all + KEPT_ALLOCATIONS && found->region != region; each++) {
        found = each->region == region || each->time < found->time ? each : found;
    }
    return found;
}

/* A bulk store is heard of as it lands. Its bytes may be others, so there is no warning. */
static void follow_global_write(const Touch *touch)
{
    const Block *block = touch->warp->block;
    Observer *observer = block->launch->observer;
    Stored *stored = find_stored(block, touch->region);
    if (is_ordinary(touch->instruction)) {
        *stored = (Stored){touch->region, observer->timeline->now};
    } else if ((touch->instruction->flags & FLAG_BULK) && stored->region == touch->region &&
               stored->time >= MAX(block->order->start, observer->global_proxy_fence)) {
        unchecked_add(&observer->unchecked, UNCHECKED_MEMORY_ORDER);
    }
}

void overwrites_follow(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (touch->region) {
        if (touch->kind != ACCESS_READ) {
            follow_global_write(touch);
        }
    } else if (is_ordinary(touch->instruction)) {
        mark(touch, lanes, offsets);
    } else if (issues_overwrite(touch)) {
        check_copy(touch, first_lane(lanes));
    }
}

void overwrites_block_destroy(Block *block)
{
    Overwrites *overwrites = block->order ? block->order->overwrites : NULL;
    for (size_t rank = 0; overwrites && rank < MAX_CLUSTER_BLOCKS; rank++) {
        for (size_t i = 0; i < MAX_BLOCK_WARPS; i++) {
            free(overwrites->marks[rank][i]);
        }
    }
    free(overwrites);
}
