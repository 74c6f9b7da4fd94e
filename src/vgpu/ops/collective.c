/*
 * Instructions that the lanes of a mask perform together. The value is in in[0] and the mask in
 * in[3]. Lanes may meet at different copies of an instruction.
 */
#include "vgpu/ops/collective.h"

#include "vgpu/exec/events.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/scalar.h"
#include "vgpu/ops/sync.h"

#include <math.h>

typedef enum { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT } VoteKind;
typedef enum { REDUCE_ADD, REDUCE_MIN, REDUCE_MAX, REDUCE_AND, REDUCE_OR, REDUCE_XOR } ReduceKind;

typedef struct {
    uint64_t values[WARP_LANES];
    LaneMask present;
} Exchange;

static void finish_shuffle(Warp *warp, const Instruction *instruction, unsigned lane,
                           const Exchange *exchange)
{
    bool in_range = false;
    int source = shuffle_source(instruction->mode, (int)lane,
                                (uint32_t)lane_read(warp, instruction->in[1], lane),
                                (uint32_t)lane_read(warp, instruction->in[2], lane), &in_range);
    /* A lane that takes no part supplies an undefined value, like fresh memory. */
    uint64_t undefined = warp->launch->memory->fill * 0x01010101ULL;
    bool defined = (exchange->present & warp->members[lane]) >> source & 1;
    lane_write(warp, instruction->out, lane, defined ? exchange->values[source] : undefined);
    lane_write(warp, instruction->second_out, lane, in_range);
}

static LaneMask lanes_with(const Exchange *exchange, LaneMask lanes, uint64_t value)
{
    LaneMask found = 0;
    FOR_EACH_LANE (lane, lanes) {
        found |= (LaneMask)(exchange->values[lane] == value) << lane;
    }
    return found;
}

static uint64_t vote(VoteKind kind, LaneMask voters, LaneMask ayes)
{
    const uint64_t answers[] = {ayes == voters, ayes != 0, ayes == voters || ayes == 0, ayes};
    return answers[kind];
}

/* A NaN loses unless .NaN is given, and -0 is less than +0. .abs sets FLAG_XORSIGN. */
static uint64_t reduce_floats(const Instruction *instruction, const Exchange *exchange,
                              LaneMask lanes)
{
    double best = NAN;
    FOR_EACH_LANE (lane, lanes) {
        double value = float_value(exchange->values[lane], PTX_F32, 0);
        value = instruction->flags & FLAG_XORSIGN ? fabs(value) : value;
        if (isnan(value) && (instruction->flags & FLAG_NAN)) {
            return float_result(instruction, NAN);
        }
        bool is_less = value < best || (value == best && signbit(value));
        if (isnan(best) || (!isnan(value) && is_less == (instruction->mode == REDUCE_MIN))) {
            best = value;
        }
    }
    return float_result(instruction, best);
}

static uint64_t reduce(const Instruction *instruction, const Exchange *exchange, LaneMask lanes)
{
    if (is_float(instruction->type)) {
        return reduce_floats(instruction, exchange, lanes);
    }
    __int128 total = integer_value(exchange->values[first_lane(lanes)], instruction->type);
    FOR_EACH_LANE (lane, lanes & (lanes - 1)) {
        __int128 value = integer_value(exchange->values[lane], instruction->type);
        switch (instruction->mode) {
        case REDUCE_ADD: total += value; break;
        case REDUCE_MIN: total = value < total ? value : total; break;
        case REDUCE_MAX: total = value > total ? value : total; break;
        case REDUCE_AND: total &= value; break;
        case REDUCE_OR: total |= value; break;
        default: total ^= value; break;
        }
    }
    return (uint64_t)total;
}

static void finish_lane(Warp *warp, const Instruction *instruction, unsigned lane,
                        const Exchange *exchange)
{
    LaneMask lanes = warp->members[lane] & exchange->present;
    if (instruction->opcode == OP_SHFL) {
        finish_shuffle(warp, instruction, lane, exchange);
    } else if (instruction->opcode == OP_VOTE) {
        lane_write(warp, instruction->out, lane,
                   vote(instruction->mode, lanes, lanes_with(exchange, lanes, 1)));
    } else if (instruction->opcode == OP_REDUX) {
        lane_write(warp, instruction->out, lane, reduce(instruction, exchange, lanes));
    } else if (instruction->opcode == OP_ELECT) {
        lane_write(warp, instruction->out, lane, first_lane(lanes));
        lane_write(warp, instruction->second_out, lane, lane == first_lane(lanes));
    } else if (instruction->opcode == OP_MATCH) {
        LaneMask same = lanes_with(exchange, lanes, exchange->values[lane]);
        lane_write(warp, instruction->out, lane,
                   instruction->mode == 0 || same == lanes ? same : 0);
        lane_write(warp, instruction->second_out, lane, same == lanes);
    }
}

/* Performs the collective for those of the groups' lanes that are `present`. */
static void complete(Warp *warp, const Group *groups, int count, LaneMask present)
{
    Exchange exchange = {.present = present};
    for (int i = 0; i < count; i++) {
        FOR_EACH_LANE (lane, groups[i].lanes & present) {
            exchange.values[lane] = lane_read(warp, groups[i].at->in[0], lane);
        }
    }
    for (int i = 0; i < count; i++) {
        FOR_EACH_LANE (lane, groups[i].lanes & present) {
            finish_lane(warp, groups[i].at, lane, &exchange);
        }
    }
    for (LaneMask left = present; left && warp->launch->observer;) {
        LaneMask together = warp->members[first_lane(left)] & present;
        (groups[0].at->out.width ? observe_exchange : observe_warp_sync)(warp, together);
        left &= ~together;
    }
}

/* The lanes that wait with the same opcode and mask as `lane`, which is in group `own`. */
static LaneMask companions(const Warp *warp, const Group *own, unsigned lane)
{
    LaneMask found = 0;
    for (int i = 0; i < warp->at_collective.count; i++) {
        const Group *group = &warp->at_collective.items[i];
        FOR_EACH_LANE (other, group->at->opcode == own->at->opcode ? group->lanes : 0) {
            found |= (LaneMask)((warp->members[other] & warp->live) ==
                                (warp->members[lane] & warp->live))
                     << other;
        }
    }
    return found;
}

void collectives_release(Warp *warp)
{
    GroupList *waiting = &warp->at_collective;
    for (int i = 0; i < waiting->count; i++) {
        /* An instruction without a mask needs the whole warp, and releases its lanes itself. */
        bool has_mask = waiting->items[i].at->in[3].width != WIDTH_NONE;
        for (LaneMask untried = has_mask ? waiting->items[i].lanes : 0; untried;) {
            unsigned lane = first_lane(untried);
            LaneMask lanes = companions(warp, &waiting->items[i], lane);
            untried &= ~lanes;
            if (lanes != (warp->members[lane] & warp->live)) {
                continue;
            }
            complete(warp, waiting->items, waiting->count, lanes);
            for (Group *group = waiting->items; group < waiting->items + waiting->count; group++) {
                warp_make_ready(warp, group->at + 1, group->lanes & lanes);
                group->lanes &= ~lanes;
            }
        }
    }
    groups_compact(waiting);
}

const Instruction *run_collective(Warp *warp, const Instruction *instruction)
{
    LaneMask awaited = 0;
    FOR_EACH_LANE (lane, warp->mask) {
        LaneMask members = warp->members[lane] =
            (LaneMask)lane_read(warp, instruction->in[3], lane);
        if (!(members >> lane & 1)) {
            return warp_fault(warp, instruction, lane, FINDING_SYNC,
                              "lane %u runs %s, but is not in its mask %#010x", lane,
                              instruction->source->spelling, members);
        }
        awaited |= members;
    }
    if ((awaited & warp->live) == warp->mask) {
        complete(warp, &(Group){instruction, warp->mask}, 1, warp->mask);
        return instruction + 1;
    }
    groups_add(&warp->at_collective, instruction, warp->mask);
    collectives_release(warp);
    return warp_suspend(warp);
}

void warp_wait_whole(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        warp->members[lane] = ALL_LANES;
    }
    groups_add(&warp->at_collective, instruction, warp->mask);
    warp_suspend(warp);
}

bool warp_gather(Warp *warp, const Instruction *instruction)
{
    if (warp->live != ALL_LANES) {
        warp_fault(warp, instruction, first_lane(warp->mask), FINDING_SYNC,
                   "%s needs all 32 lanes of the warp, but it has only %#010x",
                   instruction->source->spelling, warp->live);
        return false;
    }
    warp_wait_whole(warp, instruction);
    if (warp->at_collective.items[0].lanes != ALL_LANES) {
        return false;
    }
    warp->at_collective.count = 0;
    warp->mask = ALL_LANES;
    return true;
}

/* "target[|predicate], value, ..., mask" */
static void decode_collective(Decoder *decoder, PtxType target, PtxType value)
{
    Instruction *instruction = decoder->instruction;
    require(decoder, take(decoder, "sync"));
    if (target != PTX_NONE) {
        decode_target_pair(decoder, operand_at(decoder, 0), target);
        instruction->in[0] = decode_source(decoder, operand_at(decoder, 1), value);
    }
    instruction->in[3] =
        decode_source(decoder, operand_at(decoder, decoder->source->operand_count - 1), PTX_B32);
    instruction->run = run_collective;
}

void decode_warp_barrier(Decoder *decoder)
{
    decode_collective(decoder, PTX_NONE, PTX_NONE);
}

void decode_shuffle(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    instruction->mode = TAKE_REQUIRED(decoder, "up", "down", "bfly", "idx");
    require(decoder, take_type(decoder) == PTX_B32);
    instruction->in[1] = decode_source(decoder, operand_at(decoder, 2), PTX_B32);
    instruction->in[2] = decode_source(decoder, operand_at(decoder, 3), PTX_B32);
    decode_collective(decoder, PTX_B32, PTX_B32);
}

void decode_vote(Decoder *decoder)
{
    decoder->instruction->mode = TAKE_REQUIRED(decoder, "all", "any", "uni", "ballot");
    decode_collective(decoder, take_type(decoder), PTX_PRED);
}

/* "lane|is_leader, mask" */
void decode_elect(Decoder *decoder)
{
    decode_collective(decoder, PTX_B32, PTX_B32);
}

void decode_match(Decoder *decoder)
{
    decoder->instruction->mode = TAKE_REQUIRED(decoder, "any", "all");
    decode_collective(decoder, PTX_B32, take_type(decoder));
}

void decode_redux(Decoder *decoder)
{
    decoder->instruction->mode = TAKE_REQUIRED(decoder, "add", "min", "max", "and", "or", "xor");
    PtxType type = decoder->instruction->type = take_type(decoder);
    if (is_float(type)) {
        ReduceKind kind = decoder->instruction->mode;
        require(decoder, type == PTX_F32 && (kind == REDUCE_MIN || kind == REDUCE_MAX));
        take_flag(decoder, "abs", FLAG_XORSIGN);
        take_flag(decoder, "NaN", FLAG_NAN);
    }
    decode_collective(decoder, type, type);
}

static const Instruction *run_activemask(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        lane_write(warp, instruction->out, lane, warp->mask);
    }
    return instruction + 1;
}

void decode_activemask(Decoder *decoder)
{
    decoder->instruction->out = decode_target(decoder, operand_at(decoder, 0), take_type(decoder));
    decoder->instruction->run = run_activemask;
}
