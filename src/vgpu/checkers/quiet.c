#include "vgpu/checkers/quiet.h"

#include <string.h>

/* Whether it may write there, or may end the stretch otherwise than a plain barrier does. */
static bool disturbs(const Instruction *instruction)
{
    bool stores_elsewhere =
        instruction_only_stores(instruction) &&
        (instruction->space == SPACE_GLOBAL || instruction->space == SPACE_LOCAL);
    Opcode opcode = instruction->opcode;
    return ((instruction->effects & EFFECT_STORES) && !stores_elsewhere) ||
           (instruction->effects & (EFFECT_ACQUIRES | EFFECT_CALLS)) || opcode == OP_BAR ||
           opcode == OP_BARRIER || opcode == OP_BRX || !instruction->is_regular;
}

/* `writing` is the instruction's place in the table. */
static bool leads_to_write(const Instruction *instruction, const bool *writing)
{
    if (instruction->is_regular && (instruction->flags & FLAG_PLAIN_BARRIER)) {
        return false;
    }
    bool goes_on = instruction->guard.width || !(instruction->effects & EFFECT_JUMPS);
    return disturbs(instruction) || (goes_on && writing[1]) ||
           (instruction->opcode == OP_BRA && writing[instruction->jump]);
}

/* Nothing is known of where a function returns to, so only the kernel's own code can be quiet. */
const bool *quiet_find_writing(Arena *arena, const Program *program)
{
    const Routine *kernel = program->routines[program->kernel->index];
    size_t count = kernel->function->instruction_count + 1;
    bool *writing = memset(ARENA_NEW(arena, bool, program->length + 1), true, program->length + 1);
    memset(writing + kernel->entry, false, count);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = kernel->entry + count; i-- > kernel->entry;) {
            if (!writing[i] && leads_to_write(&program->code[i], &writing[i])) {
                writing[i] = changed = true;
            }
        }
    }
    return writing;
}
