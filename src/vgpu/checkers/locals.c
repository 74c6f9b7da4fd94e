#include "vgpu/checkers/locals.h"

typedef enum {
    ADDRESS_COMPUTED,
    ADDRESS_OF_FRAME, /* of a local variable, from which nvcc derives each array's */
    ADDRESS_FIXED,    /* at a constant distance from that */
} AddressKind;

typedef struct {
    AddressKind *kinds; /* by register */
    size_t arrays;      /* exact up to 2 */
    uint64_t last_array;
} Survey;

static AddressKind kind_of(const Survey *survey, const PtxOperand *operand)
{
    if (operand->kind == OPERAND_VARIABLE) {
        return operand->variable->space == SPACE_LOCAL ? ADDRESS_OF_FRAME : ADDRESS_FIXED;
    }
    return operand->kind == OPERAND_REGISTER ? survey->kinds[operand->index] : ADDRESS_COMPUTED;
}

/* A copy of a register may be a loop's pointer, and so counts as computed. */
static AddressKind derive(Survey *survey, const Instruction *instruction)
{
    const PtxOperand *operands = instruction->source->operands;
    AddressKind source = kind_of(survey, &operands[1]);
    if (instruction->opcode == OP_CVTA ||
        (instruction->opcode == OP_MOV && operands[1].kind == OPERAND_VARIABLE)) {
        return source;
    }
    if (instruction->opcode != OP_ADD || instruction->source->operand_count != 3 ||
        operands[2].kind != OPERAND_INTEGER || source == ADDRESS_COMPUTED) {
        return ADDRESS_COMPUTED;
    }
    if (source == ADDRESS_OF_FRAME) {
        survey->arrays += survey->arrays == 0 || operands[2].value != survey->last_array;
        survey->last_array = operands[2].value;
    }
    return ADDRESS_FIXED;
}

static bool has_computed_address(const Survey *survey, const PtxInstruction *source)
{
    bool computed = false;
    for (size_t i = 0; i < source->operand_count; i++) {
        const PtxOperand *operand = &source->operands[i];
        computed |= operand->kind == OPERAND_ADDRESS && operand->count > 0 &&
                    kind_of(survey, operand->items) == ADDRESS_COMPUTED;
    }
    return computed;
}

/* Returns how many things the routine keeps in local memory. */
static size_t survey_routine(Arena *arena, const Program *program, const Routine *routine,
                             bool *computed)
{
    const PtxFunction *function = routine->function;
    Survey survey = {.kinds = ARENA_NEW(arena, AddressKind, function->register_count)};
    for (size_t i = routine->entry; i < routine->entry + function->instruction_count; i++) {
        const PtxInstruction *source = program->code[i].source;
        computed[i] = has_computed_address(&survey, source);
        if (source->operand_count > 1 && source->operands[0].kind == OPERAND_REGISTER) {
            survey.kinds[source->operands[0].index] = derive(&survey, &program->code[i]);
        }
    }
    size_t variables = !function->is_kernel; /* its parameters and return address */
    for (size_t i = 0; i < function->variables.count; i++) {
        variables += function->variables.items[i]->space == SPACE_LOCAL;
    }
    return variables + (survey.arrays > 1);
}

const bool *locals_find_unbounded(Arena *arena, const Program *program)
{
    if (program->stack_bytes == 0) {
        return NULL;
    }
    bool *computed = ARENA_NEW(arena, bool, program->length);
    size_t things = 0;
    for (size_t i = 0; i < program->routine_count; i++) {
        if (program->routines[i]) {
            things += survey_routine(arena, program, program->routines[i], computed);
        }
    }
    return things > 1 ? computed : NULL;
}
