/*
 * Barriers that live in shared memory and count arrivals and bytes. A phase completes when both
 * counts reach zero. Only then does a wait learn what its arrivals published, so that a wait for
 * the wrong phase orders nothing.
 */
#include "vgpu/exec/cluster.h"
#include "vgpu/ops/async.h"

typedef union {
    uint64_t bits;
    struct {
        uint64_t phase : 1;
        uint64_t expected : 20;
        uint64_t pending : 20;
        int64_t bytes : 23;
    };
} Mbarrier;

typedef enum {
    MBARRIER_INIT,
    MBARRIER_INVALIDATE,
    MBARRIER_ARRIVE,
    MBARRIER_DROP,
    MBARRIER_TEST,
    MBARRIER_TRY,
    MBARRIER_EXPECT,
    MBARRIER_COMPLETE,
} MbarrierKind;

/* A barrier that has been reached. */
typedef struct {
    Mbarrier *state;
    Block *owner;
    uint32_t address; /* with its tag */
} Place;

/* Copies reach a barrier too, and those accesses must count as strong ones as well. */
static bool reach(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                  AccessKind kind, Place *place)
{
    LaneAccess access = {SPACE_SHARED, address, sizeof(Mbarrier), sizeof(Mbarrier), kind, NULL};
    place->state = (Mbarrier *)(kind == ACCESS_WRITE ? access_resolve : access_resolve_strong)(
        warp, instruction, lane, &access);
    place->owner = cluster_owner(warp->block, access.address);
    place->address = (uint32_t)access.address;
    return place->state != NULL;
}

/* Where the checkers keep what all arrivals have published, and what those of whole phases have. */
static const void *all_news(const Place *place)
{
    return place->state;
}

static const void *complete_news(const Place *place)
{
    return (const char *)place->state + 1;
}

static uint32_t *phase_start(const Place *place)
{
    return &place->owner->phase_starts[place->address / sizeof(Mbarrier) % REMEMBERED_PHASES];
}

static bool complete_phase(Warp *warp, unsigned lane, const Place *place)
{
    const Deferred *copy = deferred_at_barrier(place->owner, place->address);
    if (copy) {
        warp_fault(warp, copy->instruction, lane, FINDING_SYNC,
                   "the phase of this copy's mbarrier may complete before the copy does: expect_tx "
                   "has counted too few bytes");
        return false;
    }
    *phase_start(place) = place->owner->rounds;
    place->state->phase ^= 1;
    place->state->pending = place->state->expected;
    if (warp->launch->observer) {
        observe_signal_copied(warp, complete_news(place), all_news(place));
    }
    return true;
}

static bool apply(Warp *warp, const Instruction *instruction, unsigned lane, const Place *place,
                  BarrierChange change)
{
    Mbarrier *barrier = place->state;
    if (change.arrivals > barrier->pending) {
        warp_fault(warp, instruction, lane, FINDING_SYNC,
                   "more arrivals at an mbarrier than it expects");
        return false;
    }
    barrier->bytes += change.bytes;
    barrier->expected -= change.dropped;
    barrier->pending -= change.arrivals;
    warp->block->progressed = true;
    warp->block->cluster->vain_waits = 0;
    bool completes =
        barrier->pending == 0 && barrier->bytes == 0 && (change.arrivals || change.bytes);
    return !completes || complete_phase(warp, lane, place);
}

bool mbarrier_change(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                     BarrierChange change, uint64_t *before)
{
    Place place;
    if (!reach(warp, instruction, lane, address, ACCESS_UPDATE, &place)) {
        return false;
    }
    if (warp->launch->observer) {
        observe_signal(warp, all_news(&place));
    }
    *before = place.state->bits;
    return apply(warp, instruction, lane, &place, change);
}

bool mbarrier_count_bytes(Warp *warp, const Instruction *instruction, unsigned lane,
                          uint32_t address, uint32_t bytes)
{
    if (warp->launch->observer) {
        observe_fence(warp, false);
    }
    return mbarrier_change(warp, instruction, lane, address,
                           (BarrierChange){.bytes = -(int32_t)bytes}, &(uint64_t){0});
}

bool mbarrier_await_copy(Warp *warp, unsigned lane, uint32_t address, Deferred *copy, size_t size)
{
    if (!mbarrier_count_bytes(warp, copy->instruction, lane, address, 0)) {
        return false;
    }
    deferred_add_at_barrier(cluster_owner(warp->block, address), address, copy, size);
    return true;
}

typedef struct {
    Deferred deferred;
    Place place;
    const Knowledge *news;
} LateArrival;

/* The tensor core arrives, and not the thread that happens to wait. */
static bool arrive_late(Warp *warp, unsigned lane, const Deferred *operation)
{
    const LateArrival *arrival = (const LateArrival *)operation;
    if (warp->launch->observer) {
        observe_signal_of(warp, all_news(&arrival->place), arrival->news);
    }
    return apply(warp, operation->instruction, lane, &arrival->place,
                 (BarrierChange){.arrivals = 1});
}

bool mbarrier_await_tensor_core(Warp *warp, const Instruction *instruction, unsigned lane,
                                uint32_t address, Block *worker)
{
    LateArrival arrival = {.deferred = {.complete = arrive_late, .instruction = instruction}};
    if (!reach(warp, instruction, lane, address, ACCESS_UPDATE, &arrival.place)) {
        return false;
    }
    arrival.news = warp->launch->observer ? observe_commit(warp) : NULL;
    warp->block->progressed = true;
    deferred_add_in_order(worker, arrival.place.address, &arrival.deferred, sizeof arrival);
    return true;
}

/* in[1] is a count of arrivals, and in[2] one of bytes. */
static const Instruction *change_each_lane(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        uint32_t arrivals = (uint32_t)lane_read(warp, instruction->in[1], lane);
        int32_t bytes = (int32_t)(lane_read(warp, instruction->in[2], lane) & 0xfffff);
        BarrierChange change = {arrivals, instruction->mode == MBARRIER_DROP ? arrivals : 0,
                                instruction->mode == MBARRIER_COMPLETE ? -bytes : bytes};
        uint64_t before = 0;
        if (!mbarrier_change(warp, instruction, lane,
                             (uint32_t)lane_address(warp, instruction, lane), change, &before)) {
            return warp->end;
        }
        lane_write(warp, instruction->out, lane, before);
    }
    return instruction + 1;
}

static const Instruction *run_change(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_fence(warp, false);
    }
    return change_each_lane(warp, instruction);
}

static const Instruction *run_relaxed_arrival(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_relaxed_fence(warp);
    }
    return change_each_lane(warp, instruction);
}

static const Instruction *run_init(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        Place place;
        if (!reach(warp, instruction, lane, (uint32_t)lane_address(warp, instruction, lane),
                   ACCESS_WRITE, &place)) {
            return warp->end;
        }
        place.state->bits = 0;
        place.state->expected = place.state->pending = lane_read(warp, instruction->in[1], lane);
        if (warp->launch->observer && instruction->mode == MBARRIER_INIT) {
            observe_signal_copied(warp, all_news(&place), NULL);
            observe_signal_copied(warp, complete_news(&place), NULL);
            observe_barrier_init(warp, instruction);
        }
    }
    return instruction + 1;
}

/* Completes what the phase depends on, and no more than that. False after a fault. */
static bool advance(Warp *warp, unsigned lane, const Place *place, uint64_t parity)
{
    if (place->state->phase != parity ||
        place->owner->rounds - *phase_start(place) < SHORTEST_PHASE) {
        return true;
    }
    if (warp->launch->observer && deferred_at_barrier(warp->block, place->address)) {
        observe_signal_seen(warp, all_news(place));
    }
    while (place->state->phase == parity && deferred_advance_barrier(warp, lane, place->address)) {
    }
    return warp->block->fault.kind == FINDING_NONE;
}

/* A barrier that lacks only bytes is the likelier cause, so it is named before any other. */
static bool check_hope(Warp *warp, const Instruction *instruction, unsigned lane, Mbarrier barrier)
{
    uint32_t waits = cluster_wait_in_vain(warp->block->cluster);
    if (waits > HOPELESS_WAITS && barrier.pending == 0 && barrier.bytes != 0) {
        warp_fault(warp, instruction, lane, FINDING_HANG,
                   "the kernel hangs: expect_tx has counted %d bytes %s than the copies bring to "
                   "this mbarrier",
                   abs((int)barrier.bytes), barrier.bytes > 0 ? "more" : "fewer");
    } else if (waits > 2 * HOPELESS_WAITS) {
        warp_fault(warp, instruction, lane, FINDING_HANG,
                   "the kernel hangs: the phase of parity %u of this mbarrier lacks %u of its %u "
                   "arrivals, and every thread that could arrive or commit is waiting too",
                   (unsigned)barrier.phase, (unsigned)barrier.pending, (unsigned)barrier.expected);
    }
    return warp->block->fault.kind == FINDING_NONE;
}

/* in[1] is a parity, or what an arrival returned, whose lowest bit is one. */
static const Instruction *run_test(Warp *warp, const Instruction *instruction)
{
    const Mbarrier *awaited = NULL;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t parity = lane_read(warp, instruction->in[1], lane) & 1;
        Place place;
        if (!reach(warp, instruction, lane, (uint32_t)lane_address(warp, instruction, lane),
                   ACCESS_READ, &place) ||
            (place.state != awaited && !advance(warp, lane, &place, parity))) {
            return warp->end;
        }
        lane_write(warp, instruction->out, lane, place.state->phase != parity);
        if (place.state->phase == parity) {
            awaited = place.state;
        } else if (warp->launch->observer) {
            observe_signal_seen(warp, complete_news(&place));
        }
    }
    if (!awaited) {
        return instruction + 1;
    }
    warp_stall(warp, warp->block->cluster->size > 1);
    return check_hope(warp, instruction, first_lane(warp->mask), *awaited) ? instruction + 1
                                                                           : warp->end;
}

void decode_barrier_address(Decoder *decoder, const PtxOperand *operand)
{
    PtxSpace space = take_space(decoder);
    decoder->instruction->flags |= space == SPACE_GENERIC ? FLAG_CLUSTER : 0;
    decode_main_address(decoder, operand, space);
}

static void decode_arrival(Decoder *decoder, bool is_relaxed)
{
    Instruction *instruction = decoder->instruction;
    bool expects = take(decoder, "expect_tx");
    take(decoder, "noComplete");
    instruction->in[1] = slot_constant(decoder->program, WIDTH_32, 1);
    if (decoder->source->operand_count > 2) {
        instruction->in[expects ? 2 : 1] = decode_source(decoder, operand_at(decoder, 2), PTX_U32);
    }
    instruction->out = decode_target(decoder, operand_at(decoder, 0), PTX_B64);
    instruction->run = is_relaxed ? run_relaxed_arrival : run_change;
}

void decode_mbarrier(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    MbarrierKind kind = instruction->mode =
        TAKE_REQUIRED(decoder, "init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait",
                      "expect_tx", "complete_tx");
    bool has_result = kind >= MBARRIER_ARRIVE && kind <= MBARRIER_TRY;
    bool is_relaxed = take(decoder, "relaxed");
    take_memory_order(decoder);
    instruction->flags = 0; /* the handlers give the order themselves */
    require(decoder, take_type(decoder) == PTX_B64);
    decode_barrier_address(decoder, operand_at(decoder, has_result));
    if (kind <= MBARRIER_INVALIDATE) {
        instruction->in[1] = kind == MBARRIER_INIT
                                 ? decode_source(decoder, operand_at(decoder, 1), PTX_U32)
                                 : (Slot){0};
        instruction->run = run_init;
    } else if (kind <= MBARRIER_DROP) {
        decode_arrival(decoder, is_relaxed);
    } else if (kind <= MBARRIER_TRY) {
        instruction->out = decode_target(decoder, operand_at(decoder, 0), PTX_PRED);
        instruction->in[1] = decode_source(decoder, operand_at(decoder, 2),
                                           take(decoder, "parity") ? PTX_U32 : PTX_B64);
        instruction->run = run_test;
    } else {
        instruction->in[2] = decode_source(decoder, operand_at(decoder, 1), PTX_U32);
        instruction->run = run_change;
    }
}
