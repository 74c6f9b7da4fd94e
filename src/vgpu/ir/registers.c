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

static void collect_ended(const Routine *routine, size_t position, const PtxOperand *operand,
                          RegisterList *list)
{
    if (operand->kind == OPERAND_REGISTER && routine->last_uses[operand->index] == position &&
        list->count < MAX_LISTED_REGISTERS) {
        list->slots[list->count++] = routine->registers[operand->index];
    }
    for (size_t i = 0; i < operand->count; i++) {
        collect_ended(routine, position, &operand->items[i], list);
    }
}

void registers_ended_by(const Program *program, const Instruction *instruction, RegisterList *list)
{
    const Routine *routine = routine_of(program, instruction);
    const PtxInstruction *source = instruction->source;
    size_t position = (size_t)(instruction - program->code) - routine->entry;
    list->count = 0;
    if (source->guard) {
        collect_ended(routine, position, source->guard, list);
    }
    for (size_t i = 0; i < source->operand_count; i++) {
        collect_ended(routine, position, &source->operands[i], list);
    }
}
