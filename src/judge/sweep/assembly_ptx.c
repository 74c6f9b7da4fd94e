/* The comparisons in PTX. */
#include "judge/sweep/assembly.h"

#include "base/text.h"
#include "ptx/module.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The tree is some ten times as large as the text. */
enum { MAX_PTX_BYTES = 1 << 26 };

typedef struct {
    Terms *terms;
    Held *registers; /* of the function that is being read */
    size_t instructions;
} Reader;

static Held read_operand(const Reader *reader, const PtxInstruction *instruction, size_t position)
{
    if (position >= instruction->operand_count) {
        return (Held){0};
    }
    const PtxOperand *operand = &instruction->operands[position];
    switch (operand->kind) {
    case OPERAND_REGISTER: return reader->registers[operand->index];
    case OPERAND_INTEGER: return (Held){.known = true, .value = (Number)(int64_t)operand->value};
    case OPERAND_FLOAT: return held_float(operand->value, sizeof(float));
    case OPERAND_DOUBLE: return held_float(operand->value, sizeof(double));
    default: return (Held){0};
    }
}

static Use use_of(const PtxInstruction *comparison)
{
    bool equal = strstr(comparison->spelling, ".eq") || strstr(comparison->spelling, ".ne");
    return equal ? USE_EQUAL : USE_ORDERED;
}

/* Returns what its destination then holds. */
static Held read_instruction(Reader *reader, const PtxInstruction *instruction)
{
    static const Meaning meanings[] = {
        {"setp.", '?'},  {"set.", '?'}, {"min.", '?'}, {"max.", '?'},
        {"mov.", '='},   {"cvt.", 'c'}, {"add.", '+'}, {"sub.", '-'},
        {"xor.", '^'},   {"and.", '&'}, {"rem.", '%'}, {"mul.lo", '*'},
        {"mad.lo", 'm'}, {"div.", '/'}, {"shr.", '>'}, {NULL, 0}};
    char operation = meaning_find(instruction->spelling, meanings);
    Held left = read_operand(reader, instruction, 1);
    Held right = read_operand(reader, instruction, 2);
    switch (operation) {
    case '?': held_compare(reader->terms, left, right, use_of(instruction)); return (Held){0};
    case 'm': return held_multiply_add(left, right, read_operand(reader, instruction, 3));
    case 'c': return left;
    case '=':
        /* A small whole number moved into a register is mostly where a counter starts. */
        left.known &= left.is_float || fabsl(left.value) > 1;
        return left;
    default: return held_combine(operation, left, right);
    }
}

static void read_function(Reader *reader, const PtxFunction *function)
{
    reader->registers = allocate_zeroed(function->register_count * sizeof *reader->registers);
    for (size_t i = 0; i < function->instruction_count; i++) {
        const PtxInstruction *instruction = &function->instructions[i];
        if (instruction->operand_count > 1) {
            reader->terms->place += ++reader->instructions % INSTRUCTIONS_FOR_A_PLACE == 0;
        }
        if (instruction->guard) {
            continue;
        }
        if (text_equal(instruction->spelling, "ret")) {
            reader->terms->place += FAR_APART;
        } else if (instruction->operand_count > 1) {
            Held result = read_instruction(reader, instruction);
            if (instruction->operands[0].kind == OPERAND_REGISTER) {
                reader->registers[instruction->operands[0].index] = result;
            }
        }
    }
    free(reader->registers);
}

void terms_from_ptx(Terms *terms, const char *ptx)
{
    PtxModule module;
    ptx_parse_readable(&module, ptx, strnlen(ptx, MAX_PTX_BYTES));
    Reader reader = {.terms = terms};
    for (size_t i = 0; i < module.function_count; i++) {
        read_function(&reader, module.functions[i]);
    }
    ptx_free(&module);
}
