/* The operands of an instruction, as slots. */
#include "vgpu/ops/decode.h"

#include "base/text.h"
#include "vgpu/exec/specials.h"
#include "vgpu/ops/scalar.h"

const PtxOperand *operand_at(Decoder *decoder, size_t position)
{
    static const PtxOperand missing = {.kind = OPERAND_INTEGER};
    require(decoder, position < decoder->source->operand_count);
    return position < decoder->source->operand_count ? &decoder->source->operands[position]
                                                     : &missing;
}

static Slot refuse(Decoder *decoder)
{
    require(decoder, false);
    return (Slot){0};
}

static Slot check_width(Decoder *decoder, Slot slot, PtxType type)
{
    bool is_predicate = slot.width == WIDTH_PREDICATE;
    require(decoder, slot.width >= width_of(type) && is_predicate == (type == PTX_PRED));
    decoder->irregular |= slot.width != width_of(type);
    return slot;
}

static bool is_kernel_parameter(const Program *program, const PtxVariable *variable)
{
    const PtxVariableList *parameters = &program->kernel->parameters;
    return parameters->count > 0 &&
           variable->index - parameters->items[0]->index < parameters->count;
}

bool variable_is_local(const Decoder *decoder, const PtxVariable *variable)
{
    return variable->space == SPACE_LOCAL ||
           (variable->space == SPACE_PARAM && !is_kernel_parameter(decoder->program, variable));
}

static Slot special_slot(Decoder *decoder, const char *name)
{
    Program *program = decoder->program;
    int which = special_find(name);
    if (which < 0) {
        return refuse(decoder);
    }
    for (size_t i = 0; i < program->special_count; i++) {
        if (program->specials[i].which == which) {
            return program->specials[i].slot;
        }
    }
    SpecialRegister special = {slot_allocate(program, WIDTH_32), which};
    *ARENA_PUSH(&program->arena, program->specials, program->special_count) = special;
    return special.slot;
}

Slot decode_source(Decoder *decoder, const PtxOperand *operand, PtxType type)
{
    Program *program = decoder->program;
    uint64_t value = operand->value;
    switch (operand->kind) {
    case OPERAND_REGISTER: {
        Slot slot = decoder->routine->registers[operand->index];
        slot.negated = operand->negated;
        require(decoder, value == 0 && (!slot.negated || type == PTX_PRED));
        return check_width(decoder, slot, type);
    }
    case OPERAND_NAME:
        require(decoder, value == 0);
        return check_width(decoder, special_slot(decoder, operand->name), type);
    case OPERAND_VARIABLE:
        require(decoder, !variable_is_local(decoder, operand->variable));
        if (operand->variable->space == SPACE_SHARED) {
            return slot_shared_address(program, width_of(type),
                                       program->addresses[operand->variable->index] + value);
        }
        /* In a register, a parameter's address is its offset, since 32 bits must hold it. */
        value -= operand->variable->space == SPACE_PARAM ? PARAMETER_WINDOW : 0;
        return slot_constant(program, width_of(type),
                             program->addresses[operand->variable->index] + value);
    case OPERAND_FUNCTION:
        return slot_constant(program, width_of(type), function_address(operand->function));
    case OPERAND_INTEGER:
    case OPERAND_FLOAT:
    case OPERAND_DOUBLE: return slot_constant(program, width_of(type), literal_bits(operand, type));
    default: return refuse(decoder);
    }
}

Slot decode_target(Decoder *decoder, const PtxOperand *operand, PtxType type)
{
    if (operand->kind == OPERAND_NAME && text_equal(operand->name, "_")) {
        return slot_allocate(decoder->program, width_of(type));
    }
    return operand->kind == OPERAND_REGISTER && !operand->negated
               ? decode_source(decoder, operand, type)
               : refuse(decoder);
}

void decode_target_pair(Decoder *decoder, const PtxOperand *operand, PtxType type)
{
    bool paired = operand->kind == OPERAND_PAIR;
    decoder->instruction->out = decode_target(decoder, paired ? &operand->items[0] : operand, type);
    if (paired) {
        decoder->instruction->second_out = decode_target(decoder, &operand->items[1], PTX_PRED);
    }
}

void decode_list(Decoder *decoder, const PtxOperand *operand, PtxType type, size_t count,
                 bool targets)
{
    bool vector = operand->kind == OPERAND_VECTOR;
    Instruction *instruction = decoder->instruction;
    require(decoder, count == (vector ? operand->count : 1));
    size_t length = instruction->list_count;
    for (size_t i = 0; i < count && !decoder->refused; i++) {
        const PtxOperand *item = vector ? &operand->items[i] : operand;
        Slot slot = (targets ? decode_target : decode_source)(decoder, item, type);
        *ARENA_PUSH(&decoder->program->arena, instruction->list, length) = slot;
    }
    instruction->list_count = (uint8_t)length;
}

static Address variable_address(Decoder *decoder, const PtxOperand *base, PtxSpace space)
{
    Program *program = decoder->program;
    const PtxVariable *variable = base->variable;
    int64_t address = (int64_t)(program->addresses[variable->index] + base->value);
    require(decoder, space == SPACE_GENERIC || space == variable->space);
    if (variable_is_local(decoder, variable)) {
        return (Address){program->frame_pointer, address, SPACE_LOCAL};
    }
    if (variable->space == SPACE_SHARED) {
        return (Address){slot_shared_address(program, WIDTH_32, 0), address, SPACE_SHARED};
    }
    return (Address){slot_constant(program, WIDTH_64, 0), address, variable->space};
}

Address decode_address(Decoder *decoder, const PtxOperand *operand, PtxSpace space)
{
    if (operand->kind != OPERAND_ADDRESS || operand->count != 1) {
        return (Address){.base = refuse(decoder)};
    }
    const PtxOperand *base = &operand->items[0];
    if (base->kind == OPERAND_VARIABLE) {
        return variable_address(decoder, base, space);
    }
    Address address = {.displacement = (int64_t)base->value, .space = space};
    address.base = base->kind == OPERAND_REGISTER ? decoder->routine->registers[base->index]
                                                  : slot_constant(decoder->program, WIDTH_64, 0);
    require(decoder, address.base.width >= WIDTH_32 &&
                         (base->kind == OPERAND_REGISTER || base->kind == OPERAND_INTEGER));
    if (space == SPACE_PARAM && decoder->routine->function->is_kernel) {
        address.space = SPACE_GENERIC;
        address.displacement += (int64_t)PARAMETER_WINDOW;
    } else if (space == SPACE_PARAM) {
        address.space = SPACE_LOCAL;
    }
    return address;
}

void decode_main_address(Decoder *decoder, const PtxOperand *operand, PtxSpace space)
{
    Instruction *instruction = decoder->instruction;
    Address address = decode_address(decoder, operand, space);
    instruction->in[0] = address.base;
    instruction->displacement = address.displacement;
    instruction->space = address.space == SPACE_CONST ? SPACE_GLOBAL : address.space;
    bool may_be_global = instruction->space == SPACE_GLOBAL || instruction->space == SPACE_GENERIC;
    decoder->program->communicates |= may_be_global && (instruction->flags & FLAG_STRONG);
}

void decode_lanewise(Decoder *decoder, Semantics compute, PtxType target, const PtxType *sources)
{
    Instruction *instruction = decoder->instruction;
    instruction->run = run_lanewise;
    instruction->compute = compute;
    instruction->out = decode_target(decoder, operand_at(decoder, 0), target);
    size_t count = 0;
    for (; sources[count] != PTX_NONE; count++) {
        instruction->in[count] =
            decode_source(decoder, operand_at(decoder, count + 1), sources[count]);
    }
    require(decoder, decoder->source->operand_count == count + 1);
}

void decode_uniform_types(Decoder *decoder, Semantics compute, PtxType type, int count)
{
    PtxType sources[MAX_SOURCES + 1] = {type, type, type, type};
    sources[count] = PTX_NONE;
    decode_lanewise(decoder, compute, type, sources);
}
