/* cp.async: small copies from global to shared memory, in groups that each thread waits for. */
#include "vgpu/ops/async.h"

#include "vgpu/ops/collective.h"
#include "vgpu/ops/warp_access.h"

enum { MAX_SMALL_COPY = 16 };

/* The cp.async of some lanes, whose sources have been read. Only 32 sizes of `data` are kept. */
typedef struct {
    Deferred deferred;
    uint32_t addresses[WARP_LANES];
    char data[WARP_LANES * MAX_SMALL_COPY];
} SmallCopies;

static bool write_shared(Warp *warp, const SmallCopies *copies, LaneMask lanes, const char *data)
{
    const Instruction *instruction = copies->deferred.instruction;
    WarpAccess access = {copies->addresses, WIDTH_32, 0,
                         SPACE_SHARED,      lanes,    instruction->copy_bytes};
    return warp_access_write(warp, instruction, &access, data, false);
}

/* in[2] says how much of the source to read, or whether to ignore it. */
static LaneMask lanes_that_read_all(const Warp *warp, const Instruction *instruction)
{
    Slot limit = instruction->in[2];
    if (limit.width == WIDTH_PREDICATE) {
        return ~predicate_read(warp, limit);
    }
    if (slot_is_uniform(warp, limit)) {
        return lane_read(warp, limit, 0) >= instruction->copy_bytes ? ALL_LANES : 0;
    }
    LaneMask lanes = 0;
    FOR_EACH_LANE (lane, warp->mask) {
        lanes |= (LaneMask)(lane_read(warp, limit, lane) >= instruction->copy_bytes) << lane;
    }
    return lanes;
}

/* in[1] is the source, and in[3] its displacement. What is not read is zeros. */
static bool read_sources(Warp *warp, const Instruction *instruction, char *data)
{
    size_t size = instruction->copy_bytes;
    WarpAccess whole = warp_access_at(
        warp, instruction->in[1], lane_read(warp, instruction->in[3], 0), SPACE_GLOBAL,
        warp->mask & lanes_that_read_all(warp, instruction), instruction->copy_bytes);
    Slot limit = instruction->in[2];
    FOR_EACH_LANE (lane, warp->mask & ~whole.lanes) {
        uint32_t wanted =
            limit.width == WIDTH_PREDICATE ? 0 : (uint32_t)lane_read(warp, limit, lane);
        LaneAccess part = {
            SPACE_GLOBAL, warp_access_address(&whole, lane), wanted, size, ACCESS_READ, NULL};
        const char *bytes = wanted ? access_resolve(warp, instruction, lane, &part) : "";
        if (!bytes) {
            return false;
        }
        memset(data + lane * size, 0, size);
        memcpy(data + lane * size, bytes, wanted);
    }
    return warp_access_read(warp, instruction, &whole, data);
}

static bool land(Warp *warp, unsigned lane, const Deferred *operation)
{
    (void)lane;
    const SmallCopies *copies = (const SmallCopies *)operation;
    return write_shared(warp, copies, operation->lanes, copies->data);
}

static const Instruction *run_copy(Warp *warp, const Instruction *instruction)
{
    SmallCopies copies;
    copies.deferred = (Deferred){.complete = land, .instruction = instruction};
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        copies.addresses[lane] = (uint32_t)lane_address(warp, instruction, lane);
    }
    char garbage[sizeof copies.data];
    size_t size = (size_t)WARP_LANES * instruction->copy_bytes;
    memset(garbage, warp->launch->memory->fill, size);
    if (!read_sources(warp, instruction, copies.data) ||
        !write_shared(warp, &copies, warp->mask, garbage)) {
        return warp->end;
    }
    deferred_add(warp, warp->mask, DEFERRED_COPY, &copies.deferred,
                 offsetof(SmallCopies, data) + size);
    return instruction + 1;
}

static const Instruction *run_arrive_when_landed(Warp *warp, const Instruction *instruction)
{
    if (!deferred_wait(warp, warp->mask, DEFERRED_COPY, DEFERRED_ALL)) {
        return warp->end;
    }
    if (warp->launch->observer) {
        observe_fence(warp, false);
    }
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t before = 0;
        if (!mbarrier_change(warp, instruction, lane,
                             (uint32_t)lane_address(warp, instruction, lane),
                             (BarrierChange){.arrivals = instruction->arrivals}, &before)) {
            return warp->end;
        }
    }
    return instruction + 1;
}

static void decode_copy(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take_cache_hints(decoder);
    require(decoder, take_space(decoder) == SPACE_SHARED && take(decoder, "global"));
    decode_main_address(decoder, operand_at(decoder, 0), SPACE_SHARED);
    Address source = decode_address(decoder, operand_at(decoder, 1), SPACE_GLOBAL);
    instruction->in[1] = source.base;
    instruction->in[3] = slot_constant(decoder->program, WIDTH_64, (uint64_t)source.displacement);
    uint64_t size = operand_at(decoder, 2)->value;
    require(decoder, size == 4 || size == 8 || size == MAX_SMALL_COPY);
    instruction->copy_bytes = (uint8_t)size;
    /* A fourth operand of 64 bits is a cache policy. */
    const PtxOperand *limit = operand_at(decoder, decoder->source->operand_count > 3 ? 3 : 2);
    PtxType type = limit->kind == OPERAND_REGISTER
                       ? decoder->routine->function->registers[limit->index]
                       : PTX_U32;
    limit = ptx_types[type].bits == 64 ? operand_at(decoder, 2) : limit;
    instruction->in[2] = decode_source(decoder, limit, type == PTX_PRED ? PTX_PRED : PTX_U32);
    instruction->run = run_copy;
}

void decode_async_copy(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    require(decoder, take(decoder, "async"));
    if (take(decoder, "bulk")) {
        decode_bulk_copy(decoder);
    } else if (take(decoder, "commit_group")) {
        instruction->deferred_kind = DEFERRED_COPY;
        instruction->run = run_commit_group;
    } else if (take(decoder, "wait_all")) {
        instruction->groups_left = DEFERRED_ALL;
        instruction->deferred_kind = DEFERRED_COPY;
        instruction->run = run_wait_group;
    } else if (take(decoder, "wait_group")) {
        instruction->groups_left = (uint32_t)operand_at(decoder, 0)->value;
        instruction->deferred_kind = DEFERRED_COPY;
        instruction->run = run_wait_group;
    } else if (take(decoder, "mbarrier")) {
        require(decoder, take(decoder, "arrive") && take_type(decoder) == PTX_B64);
        instruction->arrivals = take(decoder, "noinc");
        decode_barrier_address(decoder, operand_at(decoder, 0));
        instruction->run = run_arrive_when_landed;
    } else {
        decode_copy(decoder);
    }
}
