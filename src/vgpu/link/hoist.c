/*
 * Much of a short kernel is the same in every block: it loads its parameters, and derives indices
 * from the thread's number. Those instructions are moved to a prologue, which runs once for a
 * block's storage instead of once for each block. None of them counts as work or can fault.
 */
#include "vgpu/link/hoist.h"

#include "base/text.h"
#include "vgpu/exec/specials.h"

typedef struct {
    const PtxFunction *kernel;
    size_t *definitions; /* by register */
    bool *invariant;     /* by register */
} Analysis;

static void count_definitions(Analysis *analysis, const PtxOperand *target)
{
    if (target->kind == OPERAND_REGISTER) {
        analysis->definitions[target->index]++;
    }
    for (size_t i = 0; i < target->count && target->kind != OPERAND_ADDRESS; i++) {
        count_definitions(analysis, &target->items[i]);
    }
}

static bool is_parameter(const PtxFunction *kernel, const PtxOperand *operand)
{
    bool found = false;
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const PtxVariable *parameter = kernel->parameters.items[i];
        found |= operand->variable == parameter && operand->value < parameter->size;
    }
    return found;
}

static bool is_invariant_source(const Analysis *analysis, const PtxOperand *operand)
{
    switch (operand->kind) {
    case OPERAND_REGISTER: return analysis->invariant[operand->index];
    case OPERAND_NAME: return special_is_same_in_every_block(operand->name);
    case OPERAND_VARIABLE: return operand->variable->space == SPACE_SHARED;
    case OPERAND_ADDRESS:
        return operand->count == 1 && is_parameter(analysis->kernel, operand->items);
    default: return operand->kind >= OPERAND_INTEGER && operand->kind <= OPERAND_DOUBLE;
    }
}

static bool is_listed(const char *word, const char *const *list)
{
    while (*list && !text_equal(word, *list)) {
        list++;
    }
    return *list != NULL;
}

/* Float arithmetic stays, since it is counted; so does any modifier that is not listed here. */
static bool is_pure(const PtxInstruction *instruction)
{
    static const char *const modifiers[] = {"lo", "hi", "wide", "to", "global", "shared", "param",
                                            "eq", "ne", "lt",   "le", "gt",     "ge",     NULL};
    Effects effects = effects_of(instruction);
    bool is_move = effects & (EFFECT_COPIES | EFFECT_LOADS);
    bool pure = effects & EFFECT_INDEXES;
    for (size_t i = 1; i < instruction->word_count; i++) {
        PtxClass class = ptx_types[ptx_type_find(instruction->words[i])].class;
        pure &= class == CLASS_NONE ? is_listed(instruction->words[i], modifiers)
                                    : is_move || class != CLASS_FLOAT;
    }
    return pure;
}

/* Also marks its target as invariant. */
static bool can_hoist(Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *target = instruction->operands;
    bool can = !instruction->guard && instruction->operand_count > 1 &&
               target->kind == OPERAND_REGISTER && analysis->definitions[target->index] == 1 &&
               is_pure(instruction);
    for (size_t i = 1; can && i < instruction->operand_count; i++) {
        can = is_invariant_source(analysis, &instruction->operands[i]);
    }
    if (can) {
        analysis->invariant[target->index] = true;
    }
    return can;
}

/* A copy of the operands, with each label at its instruction's new place. */
static PtxOperand *move_labels(Arena *arena, const PtxOperand *operands, size_t count,
                               const size_t *places)
{
    PtxOperand *moved = ARENA_NEW(arena, PtxOperand, count);
    for (size_t i = 0; i < count; i++) {
        moved[i] = operands[i];
        moved[i].index = moved[i].kind == OPERAND_LABEL ? places[moved[i].index] : moved[i].index;
        moved[i].items =
            moved[i].count ? move_labels(arena, moved[i].items, moved[i].count, places) : NULL;
    }
    return moved;
}

const PtxFunction *hoist_invariants(Arena *arena, const PtxFunction *kernel)
{
    Arena scratch = {0};
    size_t count = kernel->instruction_count;
    Analysis analysis = {kernel, ARENA_NEW(&scratch, size_t, kernel->register_count),
                         ARENA_NEW(&scratch, bool, kernel->register_count)};
    for (size_t i = 0; i < count; i++) {
        if (kernel->instructions[i].operand_count > 0) {
            count_definitions(&analysis, kernel->instructions[i].operands);
        }
    }
    PtxFunction *result = ARENA_NEW(arena, PtxFunction, 1);
    *result = *kernel;
    result->instructions = ARENA_NEW(arena, PtxInstruction, count);
    bool *hoisted = ARENA_NEW(&scratch, bool, count);
    for (size_t i = 0; i < count; i++) {
        hoisted[i] = can_hoist(&analysis, &kernel->instructions[i]);
        if (hoisted[i]) {
            result->instructions[result->prologue_length++] = kernel->instructions[i];
        }
    }
    size_t *places = ARENA_NEW(&scratch, size_t, count + 1);
    places[0] = result->prologue_length;
    for (size_t i = 0; i < count; i++) {
        places[i + 1] = places[i] + !hoisted[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (!hoisted[i]) {
            PtxInstruction *kept = &result->instructions[places[i]];
            *kept = kernel->instructions[i];
            kept->operands = move_labels(arena, kept->operands, kept->operand_count, places);
        }
    }
    arena_free(&scratch);
    return result;
}
