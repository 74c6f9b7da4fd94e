#include "vgpu/checkers/usage.h"

#include "vgpu/checkers/order.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ir/registers.h"
#include "vgpu/ops/scalar.h"

#include <sys/param.h>

/* For one register: the race that each lane's value comes from. */
typedef struct {
    LaneMask lanes;
    const Race *races[WARP_LANES];
} Origins;

/* Of one warp. */
struct Usage {
    Origins steered; /* the lanes whose path a racing value has chosen, each until its `join` */
    const Instruction *joins[WARP_LANES];
    Origins registers[];
};

static size_t warp_bytes(const Launch *launch)
{
    return sizeof(Usage) + launch->program->frame_bytes / SLOT_GRANULE * sizeof(Origins);
}

void usage_block_start(Block *block)
{
    size_t bytes = block->warp_count * warp_bytes(block->launch);
    block->usage = block->usage ? memset(block->usage, 0, bytes) : allocate_zeroed(bytes);
}

static Usage *usage_of(const Warp *warp)
{
    return (Usage *)((char *)warp->block->usage + warp->index * warp_bytes(warp->launch));
}

static Origins *origins_of(const Warp *warp, Slot slot)
{
    return &usage_of(warp)->registers[slot.offset / SLOT_GRANULE];
}

static void inherit(Origins *result, const Origins *source, LaneMask lanes)
{
    FOR_EACH_LANE (lane, source->lanes & lanes) {
        result->races[lane] = source->races[lane];
    }
    result->lanes |= source->lanes & lanes;
}

static void assign(const Warp *warp, Slot slot, const Origins *value, LaneMask lanes)
{
    if (slot.width) {
        origins_of(warp, slot)->lanes &= ~lanes;
        inherit(origins_of(warp, slot), value, lanes);
        inherit(origins_of(warp, slot), &usage_of(warp)->steered, lanes);
    }
}

/* Returns false if any of the lanes has a racing value there. */
static bool use(Warp *warp, const Instruction *instruction, Slot slot, LaneMask lanes)
{
    const Origins *origins = origins_of(warp, slot);
    LaneMask racing = slot.width ? origins->lanes & lanes : 0;
    if (racing) {
        warp->launch->observer->used = origins->races[first_lane(racing)];
        warp_fault(warp, instruction, first_lane(racing), FINDING_RACE, "a racing value is used");
    }
    return !racing;
}

/* The lanes in which one operand of `and` or `or` settles the result by itself. */
static LaneMask deciding_lanes(const Warp *warp, const Instruction *instruction, Slot slot)
{
    uint64_t deciding = instruction->opcode == OP_AND ? 0 : UINT64_MAX;
    unsigned bits = instruction->type == PTX_PRED ? 1 : bits_of(instruction->type);
    LaneMask lanes = 0;
    FOR_EACH_LANE (lane, ~origins_of(warp, slot)->lanes) {
        lanes |= (LaneMask)(low_bits(lane_read(warp, slot, lane) ^ deciding, bits) == 0) << lane;
    }
    return lanes;
}

/* The lanes whose result may depend on a source. */
static LaneMask heeding_lanes(const Warp *warp, const Instruction *instruction, int source)
{
    if (instruction->opcode == OP_SELP && source < 2) {
        return predicate_read(warp, instruction->in[2]) ^ (source == 0 ? 0 : ALL_LANES);
    }
    if (instruction->opcode == OP_AND || instruction->opcode == OP_OR) {
        return ~deciding_lanes(warp, instruction, instruction->in[1 - source]);
    }
    return ALL_LANES;
}

static void follow_arithmetic(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Origins result;
    result.lanes = 0;
    for (int i = 0; i < MAX_SOURCES; i++) {
        const Origins *source = origins_of(warp, instruction->in[i]);
        if (instruction->in[i].width && (source->lanes & lanes)) {
            inherit(&result, source, heeding_lanes(warp, instruction, i));
        }
    }
    for (unsigned i = 0; i < instruction->list_count; i++) {
        inherit(&result, origins_of(warp, instruction->list[i]), lanes);
    }
    assign(warp, instruction->out, &result, lanes);
    assign(warp, instruction->second_out, &result, lanes);
}

/* Lanes that wait for others at a shuffle are not followed, and count as using their values. */
static bool shuffles_at_once(const Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    LaneMask members = 0;
    FOR_EACH_LANE (lane, lanes) {
        members |= (LaneMask)lane_read(warp, instruction->in[3], lane);
    }
    return (members & warp->live & ~lanes) == 0;
}

static bool follow_shuffle(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    for (int i = 1; i < MAX_SOURCES; i++) {
        if (!use(warp, instruction, instruction->in[i], lanes)) {
            return false;
        }
    }
    const Origins *values = origins_of(warp, instruction->in[0]);
    Origins result;
    result.lanes = 0;
    assign(warp, instruction->second_out, &result, lanes);
    FOR_EACH_LANE (lane, values->lanes ? lanes : 0) {
        bool in_range = false;
        int source = shuffle_source(instruction->mode, (int)lane,
                                    (uint32_t)lane_read(warp, instruction->in[1], lane),
                                    (uint32_t)lane_read(warp, instruction->in[2], lane), &in_range);
        result.lanes |= (values->lanes >> source & 1) << lane;
        result.races[lane] = values->races[source];
    }
    assign(warp, instruction->out, &result, lanes);
    return true;
}

/* Of the whole warp, so each lane's result comes from every lane's operands. */
static void follow_reduction(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Registers registers;
    registers_of(warp->launch->program, instruction, &registers);
    Origins result;
    result.lanes = 0;
    for (unsigned i = 0; i < registers.read.count && !result.lanes; i++) {
        const Origins *source = origins_of(warp, registers.read.slots[i]);
        result.lanes = source->lanes & lanes ? lanes : 0;
        FOR_EACH_LANE (lane, result.lanes) {
            result.races[lane] = source->races[first_lane(source->lanes & lanes)];
        }
    }
    assign(warp, instruction->out, &result, lanes);
}

/* A move of parts passes its values on; any other instruction uses them. */
static bool follow_registers(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Registers registers;
    registers_of(warp->launch->program, instruction, &registers);
    Origins result;
    result.lanes = 0;
    for (unsigned i = 0; i < registers.read.count; i++) {
        if (instruction->effects & EFFECT_COPIES) {
            inherit(&result, origins_of(warp, registers.read.slots[i]), lanes);
        } else if (!use(warp, instruction, registers.read.slots[i], lanes)) {
            return false;
        }
    }
    for (unsigned i = 0; i < registers.written.count; i++) {
        assign(warp, registers.written.slots[i], &result, lanes);
    }
    return true;
}

/* Where the paths from a guarded instruction meet again, if only arithmetic lies between. */
static const Instruction *find_join(const Warp *warp, const Instruction *instruction)
{
    const Instruction *join = instruction + 1;
    for (const Instruction *at = instruction; at < join; at++) {
        if (at->opcode == OP_BRA && at->jump > 0) {
            join = MAX(join, at + at->jump);
        } else if (!(at->effects & EFFECT_LANEWISE) && !(at->effects & EFFECT_COPIES)) {
            return NULL;
        }
    }
    return join < warp->end ? join : NULL;
}

static bool follow_guard(Warp *warp, const Instruction *instruction)
{
    Usage *usage = usage_of(warp);
    FOR_EACH_LANE (lane, usage->steered.lanes & warp->mask) {
        usage->steered.lanes &= ~((LaneMask)(instruction >= usage->joins[lane]) << lane);
    }
    const Origins *guard = origins_of(warp, instruction->guard);
    LaneMask racing =
        instruction->guard.width ? guard->lanes & warp->mask & ~usage->steered.lanes : 0;
    const Instruction *join = racing ? find_join(warp, instruction) : NULL;
    if (!join) {
        return use(warp, instruction, instruction->guard, racing);
    }
    inherit(&usage->steered, guard, racing);
    FOR_EACH_LANE (lane, racing) {
        usage->joins[lane] = join;
    }
    for (const Instruction *at = instruction; at < join; at++) {
        Registers registers;
        registers_of(warp->launch->program, at, &registers);
        for (unsigned i = 0; i < registers.written.count; i++) {
            inherit(origins_of(warp, registers.written.slots[i]), &usage->steered, racing);
        }
    }
    return true;
}

bool usage_before(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    if (!follow_guard(warp, instruction)) {
        return false;
    }
    if (instruction->effects & EFFECT_LANEWISE) {
        follow_arithmetic(warp, instruction, lanes);
        return true;
    }
    if (instruction->opcode == OP_SHFL && shuffles_at_once(warp, instruction, lanes)) {
        return follow_shuffle(warp, instruction, lanes);
    }
    if (instruction->opcode == OP_REDUX && lanes == warp->live) {
        follow_reduction(warp, instruction, lanes);
        return true;
    }
    return follow_registers(warp, instruction, lanes);
}

void usage_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    const Instruction *instruction = touch->instruction;
    Observer *observer = touch->warp->launch->observer;
    if (!instruction_only_loads(instruction)) {
        return;
    }
    uint32_t size = touch->size / instruction->list_count;
    FOR_EACH_LANE (lane, lanes) {
        Stamp load = order_stamp(touch->warp, instruction, lane);
        for (uint32_t i = 0; i < instruction->list_count; i++) {
            const Race *race = suspects_find(
                observer->followed, load, touch->base + offsets[lane] + (uint64_t)i * size, size);
            Origins *origins = origins_of(touch->warp, instruction->list[i]);
            origins->lanes |= (LaneMask)(race != NULL) << lane;
            origins->races[lane] = race;
            observer->has_met_suspect |= race != NULL;
        }
    }
}
