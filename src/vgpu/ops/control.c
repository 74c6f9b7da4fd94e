/* Branches, and the ends of threads. */
#include "vgpu/exec/events.h"
#include "vgpu/ops/sync.h"

static const Instruction *run_branch(Warp *warp, const Instruction *instruction)
{
    if (instruction->jump <= 0) {
        warp_spend(warp, 1 - instruction->jump);
    }
    return instruction + instruction->jump;
}

/* When lanes part, those at the lower instruction go first. */
static const Instruction *run_conditional_branch(Warp *warp, const Instruction *instruction)
{
    LaneMask taken = warp->mask & predicate_read(warp, instruction->guard);
    if (!taken) {
        return instruction + 1;
    }
    if (taken != warp->mask && instruction->jump > 0) {
        warp_make_ready(warp, instruction + instruction->jump, taken);
        warp->mask &= ~taken;
        return instruction + 1;
    }
    if (taken != warp->mask) {
        warp_make_ready(warp, instruction + 1, warp->mask & ~taken);
        warp->mask = taken;
    }
    return run_branch(warp, instruction);
}

static const Instruction *label_target(Decoder *decoder, const PtxOperand *label)
{
    require(decoder, label->kind == OPERAND_LABEL);
    return &decoder->program->code[decoder->routine->entry + (decoder->refused ? 0 : label->index)];
}

void decode_branch(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take(decoder, "uni");
    instruction->jump = label_target(decoder, operand_at(decoder, 0)) - instruction;
    instruction->run = instruction->guard.width ? run_conditional_branch : run_branch;
}

static const Instruction *run_indexed_branch(Warp *warp, const Instruction *instruction)
{
    const Instruction *const *targets = instruction->details;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t index = lane_read(warp, instruction->in[0], lane);
        if (index >= (uint64_t)instruction->target_count) {
            return warp_fault(warp, instruction, lane, FINDING_TRAP,
                              "a branch's index is outside its table");
        }
        warp_make_ready(warp, targets[index], 1U << lane);
    }
    warp_spend(warp, WARP_LANES);
    return warp_suspend(warp);
}

void decode_indexed_branch(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    const PtxOperand *table = operand_at(decoder, 1);
    require(decoder, take(decoder, "idx") && table->kind == OPERAND_TARGETS);
    take(decoder, "uni");
    const Instruction **targets =
        ARENA_NEW(&decoder->program->arena, const Instruction *, table->count);
    for (size_t i = 0; i < table->count; i++) {
        targets[i] = label_target(decoder, &table->items[i]);
    }
    instruction->in[0] = decode_source(decoder, operand_at(decoder, 0), PTX_U32);
    instruction->details = targets;
    instruction->target_count = (int64_t)table->count;
    instruction->run = run_indexed_branch;
}

static const Instruction *run_exit(Warp *warp, const Instruction *instruction)
{
    (void)instruction;
    warp_exit_lanes(warp, warp->mask);
    return warp_suspend(warp);
}

void decode_exit(Decoder *decoder)
{
    decoder->instruction->run = run_exit;
}

static const Instruction *run_trap(Warp *warp, const Instruction *instruction)
{
    return warp_fault(warp, instruction, first_lane(warp->mask), FINDING_TRAP, "the kernel traps");
}

void decode_trap(Decoder *decoder)
{
    decoder->instruction->run = run_trap;
}

static const Instruction *run_nanosleep(Warp *warp, const Instruction *instruction)
{
    warp->clock += lane_read(warp, instruction->in[0], first_lane(warp->mask));
    warp_poll(warp, false);
    return instruction + 1;
}

void decode_nanosleep(Decoder *decoder)
{
    decoder->instruction->in[0] =
        decode_source(decoder, operand_at(decoder, 0), take_type(decoder));
    decoder->instruction->run = run_nanosleep;
}

/* Launches never overlap here, so only the race checker hears of these. `mode` is 1 for a wait. */
static const Instruction *run_griddepcontrol(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer && instruction->mode) {
        observe_dependency_wait(warp, instruction);
    } else if (warp->launch->observer) {
        observe_dependency_trigger(warp);
    }
    return instruction + 1;
}

void decode_griddepcontrol(Decoder *decoder)
{
    decoder->instruction->mode = TAKE_REQUIRED(decoder, "launch_dependents", "wait");
    decoder->instruction->run = run_griddepcontrol;
}
