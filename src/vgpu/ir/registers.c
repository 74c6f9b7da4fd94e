#include "vgpu/ir/registers.h"

static bool holds(const Routine *routine, size_t position)
{
    return routine && position - routine->entry <= routine->function->instruction_count;
}

static const Routine *routine_of(const Program *program, const Instruction *instruction)
{
    size_t position = (size_t)(instruction - program->code);
    const Routine *routine = program->routines[program->kernel->index];
    for (size_t i = 0; !holds(routine, position); i++) {
        routine = program->routines[i];
    }
    return routine;
}

static void collect(const Routine *routine, const PtxOperand *operand, RegisterList *list)
{
    if (operand->kind == OPERAND_REGISTER && list->count < MAX_LISTED_REGISTERS) {
        list->slots[list->count++] = routine->registers[operand->index];
    }
    for (size_t i = 0; i < operand->count; i++) {
        collect(routine, &operand->items[i], list);
    }
}

void registers_of(const Program *program, const Instruction *instruction, Registers *registers)
{
    const Routine *routine = routine_of(program, instruction);
    const PtxInstruction *source = instruction->source;
    registers->read.count = registers->written.count = 0;
    for (size_t i = 0; i < source->operand_count; i++) {
        bool written = i == 0 && (instruction->effects & EFFECT_RESULT) &&
                       source->operands[0].kind != OPERAND_ADDRESS;
        if (written) {
            collect(routine, &source->operands[i], &registers->written);
        }
        if (!written || (instruction->effects & EFFECT_ACCUMULATES)) {
            collect(routine, &source->operands[i], &registers->read);
        }
    }
}
