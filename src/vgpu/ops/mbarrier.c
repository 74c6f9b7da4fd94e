/* Barriers that live in shared memory and count arrivals and bytes. */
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

/* Copies reach a barrier too, and those accesses must count as strong ones as well. */
static Mbarrier *reach(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                       AccessKind kind)
{
    LaneAccess access = {SPACE_SHARED, address, sizeof(Mbarrier), sizeof(Mbarrier), kind, NULL};
    return (Mbarrier *)(kind == ACCESS_WRITE ? access_resolve : access_resolve_strong)(
        warp, instruction, lane, &access);
}

bool mbarrier_change(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                     BarrierChange change, uint64_t *before)
{
    Mbarrier *barrier = reach(warp, instruction, lane, address, ACCESS_UPDATE);
    if (!barrier) {
        return false;
    }
    if (change.arrivals > barrier->pending) {
        warp_fault(warp, instruction, lane, FINDING_SYNC,
                   "more arrivals at an mbarrier than it expects");
        return false;
    }
    *before = barrier->bits;
    barrier->bytes += change.bytes;
    barrier->expected -= change.dropped;
    barrier->pending -= change.arrivals;
    if (barrier->pending == 0 && barrier->bytes == 0 && (change.arrivals || change.bytes)) {
        barrier->phase ^= 1;
        barrier->pending = barrier->expected;
    }
    warp->block->progressed = true;
    return true;
}

/* in[1] is a count of arrivals, and in[2] one of bytes. */
static const Instruction *run_change(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_fence(warp, false);
    }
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

static const Instruction *run_init(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        Mbarrier *barrier = reach(warp, instruction, lane,
                                  (uint32_t)lane_address(warp, instruction, lane), ACCESS_WRITE);
        if (!barrier) {
            return warp->end;
        }
        uint64_t count = lane_read(warp, instruction->in[1], lane);
        barrier->bits = 0;
        barrier->expected = barrier->pending = count;
    }
    return instruction + 1;
}

/* in[1] is a parity, or what an arrival returned, whose lowest bit is one. */
static const Instruction *run_test(Warp *warp, const Instruction *instruction)
{
    bool waits = false;
    FOR_EACH_LANE (lane, warp->mask) {
        uint32_t address = (uint32_t)lane_address(warp, instruction, lane);
        uint64_t parity = lane_read(warp, instruction->in[1], lane) & 1;
        const Mbarrier *barrier = reach(warp, instruction, lane, address, ACCESS_READ);
        if (!barrier || (barrier->phase == parity &&
                         !deferred_wait_at_barrier(warp, lane, address & OWN_SHARED_MASK))) {
            return warp->end;
        }
        lane_write(warp, instruction->out, lane, barrier->phase != parity);
        waits |= barrier->phase == parity;
    }
    if (waits) {
        warp_poll(warp, warp->block->cluster->size > 1);
        warp->polls = POLLS_PER_TURN;
    }
    return instruction + 1;
}

static void decode_arrival(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    bool expects = take(decoder, "expect_tx");
    take(decoder, "noComplete");
    instruction->in[1] = slot_constant(decoder->program, WIDTH_32, 1);
    if (decoder->source->operand_count > 2) {
        instruction->in[expects ? 2 : 1] = decode_source(decoder, operand_at(decoder, 2), PTX_U32);
    }
    instruction->out = decode_target(decoder, operand_at(decoder, 0), PTX_B64);
    instruction->run = run_change;
}

void decode_mbarrier(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    MbarrierKind kind = instruction->mode =
        TAKE_REQUIRED(decoder, "init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait",
                      "expect_tx", "complete_tx");
    bool has_result = kind >= MBARRIER_ARRIVE && kind <= MBARRIER_TRY;
    take_memory_order(decoder);
    instruction->flags = 0; /* the handlers give the order themselves */
    require(decoder, take_type(decoder) == PTX_B64);
    decode_main_address(decoder, operand_at(decoder, has_result), take_space(decoder));
    if (kind <= MBARRIER_INVALIDATE) {
        instruction->in[1] = kind == MBARRIER_INIT
                                 ? decode_source(decoder, operand_at(decoder, 1), PTX_U32)
                                 : (Slot){0};
        instruction->run = run_init;
    } else if (kind <= MBARRIER_DROP) {
        decode_arrival(decoder);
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
