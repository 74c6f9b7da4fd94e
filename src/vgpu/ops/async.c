/* cp.async: small copies from global to shared memory, in groups that each thread waits for. */
#include "vgpu/ops/async.h"

#include <sys/param.h>

enum { MAX_SMALL_COPY = 16 };

/* One lane's cp.async, whose source has been read. */
typedef struct {
    Deferred deferred;
    uint32_t address;
    uint32_t size;
    char data[MAX_SMALL_COPY];
} SmallCopy;

static bool write_shared(Warp *warp, unsigned lane, const SmallCopy *copy, const char *data)
{
    LaneAccess access = {SPACE_SHARED, copy->address, copy->size, copy->size, ACCESS_WRITE, NULL};
    char *bytes = access_resolve(warp, copy->deferred.instruction, lane, &access);
    if (bytes && data) {
        memcpy(bytes, data, copy->size);
    } else if (bytes) {
        memset(bytes, warp->launch->memory->fill, copy->size);
    }
    return bytes != NULL;
}

/* in[1] is the source, and in[2] how much of it to read or whether to ignore it. */
static bool issue(Warp *warp, const Instruction *instruction, unsigned lane, SmallCopy *copy)
{
    uint64_t limit = lane_read(warp, instruction->in[2], lane);
    uint64_t wanted = MIN(limit, copy->size);
    if (instruction->in[2].width == WIDTH_PREDICATE) {
        wanted = limit ? 0 : copy->size;
    }
    uint64_t address =
        lane_read(warp, instruction->in[1], lane) + lane_read(warp, instruction->in[3], lane);
    if (wanted > 0) {
        LaneAccess access = {SPACE_GLOBAL, address,     (uint32_t)wanted,
                             copy->size,   ACCESS_READ, NULL};
        const char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes) {
            return false;
        }
        memcpy(copy->data, bytes, wanted);
    }
    return write_shared(warp, lane, copy, NULL);
}

static bool land(Warp *warp, unsigned lane, const Deferred *operation)
{
    const SmallCopy *copy = (const SmallCopy *)operation;
    return write_shared(warp, lane, copy, copy->data);
}

static const Instruction *run_copy(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        SmallCopy copy = {.deferred = {.complete = land, .instruction = instruction},
                          .address = (uint32_t)lane_address(warp, instruction, lane),
                          .size = instruction->copy_bytes};
        if (!issue(warp, instruction, lane, &copy)) {
            return warp->end;
        }
        deferred_add(warp, lane, DEFERRED_COPY, &copy.deferred, sizeof copy);
    }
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
