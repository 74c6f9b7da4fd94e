#include "vgpu/checkers/accumulators.h"

#include "vgpu/checkers/order.h"

#include "vgpu/checkers/race.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ir/registers.h"

#include <sys/param.h>

typedef enum { HOLDS_COPY, HOLDS_SUM, HOLDS_OPERAND } Holding;

typedef struct {
    const Instruction *product; /* the last wgmma that had it, or whose sum it is a copy of */
    uint32_t group;             /* of that wgmma, from 1 */
    uint32_t touched;           /* the fence, from 1, that other instructions' accesses need */
    Holding holding;
} RegisterState;

struct Accumulators {
    uint32_t commits;
    uint32_t completed; /* groups */
    uint32_t fences;
    bool fenced; /* since the last wait */
    RegisterState registers[];
};

static size_t warp_bytes(const Launch *launch)
{
    return sizeof(Accumulators) +
           launch->program->frame_bytes / SLOT_GRANULE * sizeof(RegisterState);
}

void accumulators_block_start(Block *block)
{
    size_t bytes = block->warp_count * warp_bytes(block->launch);
    block->accumulators =
        block->accumulators ? memset(block->accumulators, 0, bytes) : allocate_zeroed(bytes);
}

/* NULL when the checker is off. */
static Accumulators *accumulators_of(const Warp *warp)
{
    char *all = (char *)warp->block->accumulators;
    return all ? (Accumulators *)(all + warp->index * warp_bytes(warp->launch)) : NULL;
}

static RegisterState *state_of(Accumulators *own, Slot slot)
{
    return &own->registers[slot.offset / SLOT_GRANULE];
}

static bool is_in_flight(const Accumulators *own, const RegisterState *state)
{
    return state->group > own->completed;
}

static bool is_unfinished_sum(const Accumulators *own, const RegisterState *state)
{
    return is_in_flight(own, state) && state->holding != HOLDS_OPERAND;
}

static bool refuse(Warp *warp, const Instruction *instruction, const RegisterState *state,
                   const char *verb)
{
    char site[128] = "";
    append_site(state->product, site, sizeof site);
    warp_fault(warp, instruction, first_lane(warp->mask), FINDING_SYNC,
               "this %s %s of the wgmma%s, which no wgmma.wait_group has waited for", verb,
               state->holding == HOLDS_OPERAND ? "a register of matrix A" : "an accumulator", site);
    return false;
}

/* Triton computes the next step's matrix A before it waits, and leaves the order to ptxas. */
static bool may_overwrite(const Warp *warp, const RegisterState *state)
{
    bool tolerated =
        state->holding == HOLDS_OPERAND && comes_from_triton(warp->launch->program, state->product);
    if (tolerated) {
        unchecked_add(&warp->launch->observer->unchecked, UNCHECKED_MEMORY_ORDER);
    }
    return tolerated || state->holding == HOLDS_COPY;
}

static bool is_copy(const Instruction *instruction, const Registers *registers)
{
    return (instruction->effects & EFFECT_COPIES) && registers->read.count > 0;
}

static void follow_copy(Accumulators *own, const Registers *registers)
{
    RegisterState copy = {0};
    for (unsigned i = 0; i < registers->read.count; i++) {
        const RegisterState *source = state_of(own, registers->read.slots[i]);
        if (is_unfinished_sum(own, source) && source->group > copy.group) {
            copy.product = source->product;
            copy.group = source->group;
        }
        copy.touched = MAX(copy.touched, source->touched);
    }
    for (unsigned i = 0; i < registers->written.count; i++) {
        *state_of(own, registers->written.slots[i]) = copy;
    }
}

bool accumulators_before(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    bool spills = instruction_only_stores(instruction) && instruction->space == SPACE_LOCAL;
    if (!lanes || spills || (instruction->effects & EFFECT_ACCUMULATES)) {
        return true;
    }
    Accumulators *own = accumulators_of(warp);
    Registers registers;
    registers_of(warp->launch->program, instruction, &registers);
    if (is_copy(instruction, &registers)) {
        follow_copy(own, &registers);
        return true;
    }
    for (unsigned i = 0; i < registers.read.count; i++) {
        RegisterState *state = state_of(own, registers.read.slots[i]);
        if (is_unfinished_sum(own, state)) {
            return refuse(warp, instruction, state, "reads");
        }
        state->touched = own->fences + 1;
    }
    for (unsigned i = 0; i < registers.written.count; i++) {
        RegisterState *state = state_of(own, registers.written.slots[i]);
        if (is_in_flight(own, state) && !may_overwrite(warp, state)) {
            return refuse(warp, instruction, state, "overwrites");
        }
        *state = (RegisterState){.touched = own->fences + 1};
    }
    return true;
}

static bool issue(Accumulators *own, Warp *warp, const Instruction *instruction)
{
    for (unsigned i = 0; i < instruction->list_count; i++) {
        RegisterState *state = state_of(own, instruction->list[i]);
        Holding holding = i < instruction->list_targets ? HOLDS_SUM : HOLDS_OPERAND;
        if (holding == HOLDS_OPERAND && is_unfinished_sum(own, state)) {
            return refuse(warp, instruction, state, "takes as matrix A");
        }
        if (own->fences == 0 || (!own->fenced && state->touched > own->fences)) {
            warp_fault(warp, instruction, 0, FINDING_SYNC, "a wgmma.fence is missing before %s",
                       own->fences ? "this wgmma, whose registers other instructions have accessed"
                                   : "a warp's first wgmma");
            return false;
        }
        *state = (RegisterState){instruction, own->commits + 1, 0, holding};
    }
    return true;
}

static void wait_for_groups(Accumulators *own, uint32_t groups_left)
{
    if (own->commits - own->completed > groups_left) {
        own->completed = own->commits - groups_left;
        own->fenced = false;
    }
}

bool observe_wgmma(Warp *warp, const Instruction *instruction)
{
    Accumulators *own = accumulators_of(warp);
    if (!own) {
        return true;
    }
    switch ((WgmmaKind)instruction->mode) {
    case WGMMA_PRODUCT: return issue(own, warp, instruction);
    case WGMMA_FENCE:
        own->fences++;
        own->fenced = true;
        break;
    case WGMMA_COMMIT: own->commits++; break;
    case WGMMA_WAIT: wait_for_groups(own, (uint32_t)instruction->groups_left); break;
    }
    return true;
}
