/* Moves, and conversions between address spaces. */
#include "base/text.h"
#include "vgpu/ir/modes.h"
#include "vgpu/memory/spaces.h"
#include "vgpu/ops/scalar.h"

static uint64_t compute_sum(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    (void)instruction;
    return in[0] + in[1];
}

/* Turns the instruction into out = source + offset, which is what an address conversion is. */
static void decode_as_offset(Decoder *decoder, PtxType type, uint64_t offset)
{
    Instruction *instruction = decoder->instruction;
    Program *program = decoder->program;
    const PtxOperand *source = operand_at(decoder, 1);
    if (source->kind == OPERAND_VARIABLE && variable_is_local(decoder, source->variable)) {
        offset += program->addresses[source->variable->index] + source->value;
        instruction->in[0] = program->frame_pointer;
        decoder->irregular |= width_of(type) != WIDTH_64;
    } else {
        instruction->in[0] = decode_source(decoder, source, type);
    }
    if (offset) {
        instruction->in[1] = slot_constant(program, width_of(type), offset);
    }
    instruction->out = decode_target(decoder, operand_at(decoder, 0), type);
    instruction->opcode = offset ? OP_ADD : OP_MOV;
    instruction->effects = opcode_effects(instruction->opcode);
    PtxType plain = width_of(type) == WIDTH_64 ? PTX_B64 : PTX_B32;
    instruction->type = type == PTX_PRED ? type : plain;
    instruction->compute = compute_sum;
    instruction->run = run_lanewise;
}

static const Instruction *run_pack(Warp *warp, const Instruction *instruction)
{
    unsigned bits = bits_of(instruction->type) / instruction->list_count;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t packed = 0;
        for (unsigned i = 0; i < instruction->list_count; i++) {
            packed |= low_bits(lane_read(warp, instruction->list[i], lane), bits) << i * bits;
        }
        lane_write(warp, instruction->out, lane, packed);
    }
    return instruction + 1;
}

static const Instruction *run_unpack(Warp *warp, const Instruction *instruction)
{
    unsigned bits = bits_of(instruction->type) / instruction->list_count;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t packed = lane_read(warp, instruction->in[0], lane);
        for (unsigned i = 0; i < instruction->list_count; i++) {
            lane_write(warp, instruction->list[i], lane, packed >> i * bits);
        }
    }
    return instruction + 1;
}

enum { MAX_COMPONENTS = 8 };

/* The list has the targets, which list_targets counts, and then the sources. */
static const Instruction *run_copy_vector(Warp *warp, const Instruction *instruction)
{
    unsigned count = instruction->list_targets;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t values[MAX_COMPONENTS];
        for (unsigned i = 0; i < count; i++) {
            values[i] = lane_read(warp, instruction->list[count + i], lane);
        }
        for (unsigned i = 0; i < count; i++) {
            lane_write(warp, instruction->list[i], lane, values[i]);
        }
    }
    return instruction + 1;
}

/* Time here only ever rises, so that code which waits for it to pass comes to an end. */
static const Instruction *run_read_clock(Warp *warp, const Instruction *instruction)
{
    enum { TICKS_PER_READING = 1000 };
    warp->clock += TICKS_PER_READING;
    FOR_EACH_LANE (lane, warp->mask) {
        lane_write(warp, instruction->out, lane, warp->clock);
    }
    return instruction + 1;
}

static bool is_clock(const PtxOperand *operand)
{
    return operand->kind == OPERAND_NAME &&
           (text_equal(operand->name, "%clock") || text_equal(operand->name, "%clock64") ||
            text_equal(operand->name, "%globaltimer") ||
            text_equal(operand->name, "%globaltimer_lo"));
}

/* A special register with axes, such as %ctaid, is a vector of them whose fourth is 0. */
static const PtxOperand *spell_out_axes(Decoder *decoder, const PtxOperand *operand)
{
    if (operand->kind != OPERAND_NAME) {
        return operand;
    }
    Arena *arena = &decoder->program->arena;
    PtxOperand *items = ARENA_NEW(arena, PtxOperand, 4);
    for (int axis = 0; axis < 3; axis++) {
        items[axis].name = arena_format(arena, "%s.%c", operand->name, 'x' + axis);
    }
    items[3].kind = OPERAND_INTEGER;
    PtxOperand *vector = ARENA_NEW(arena, PtxOperand, 1);
    *vector = (PtxOperand){.kind = OPERAND_VECTOR, .items = items, .count = 4};
    return vector;
}

void decode_mov(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    PtxType type = instruction->type = take_type(decoder);
    const PtxOperand *target = operand_at(decoder, 0);
    const PtxOperand *source = operand_at(decoder, 1);
    size_t components = (size_t)1 << (1 + TAKE_CHOICE(decoder, "v2", "v4", "v8"));
    if (type == PTX_B128) {
        type = instruction->type = PTX_B64;
        components = 2;
    }
    instruction->effects &= ~EFFECT_LANEWISE; /* only the last form below has just `in` and `out` */
    if (components > 1) {
        decode_list(decoder, target, type, components, true);
        decode_list(decoder, spell_out_axes(decoder, source), type, components, false);
        instruction->mode = MOVE_OTHER;
        instruction->list_targets = components;
        instruction->run = run_copy_vector;
    } else if (source->kind == OPERAND_VECTOR || target->kind == OPERAND_VECTOR) {
        bool packs = source->kind == OPERAND_VECTOR;
        const PtxOperand *parts = packs ? source : target;
        require(decoder, parts->count <= 4);
        decode_list(decoder, parts, parts->count == 1 ? type : PTX_B32, parts->count, !packs);
        instruction->out = packs ? decode_target(decoder, target, type) : (Slot){0};
        instruction->in[0] = packs ? (Slot){0} : decode_source(decoder, source, type);
        instruction->mode = packs ? MOVE_PACK : MOVE_UNPACK;
        instruction->run = packs ? run_pack : run_unpack;
    } else if (is_clock(source)) {
        instruction->out = decode_target(decoder, target, type);
        instruction->mode = MOVE_OTHER;
        instruction->run = run_read_clock;
    } else {
        decode_as_offset(decoder, type, 0);
    }
}

void decode_cvta(Decoder *decoder)
{
    uint64_t window = spaces[take_space(decoder)].window;
    decoder->instruction->flags = 0;
    bool from_generic = take(decoder, "to");
    decode_as_offset(decoder, take_type(decoder), from_generic ? 0 - window : window);
}

static uint64_t compute_isspacep(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    if (instruction->space == SPACE_GLOBAL) {
        return in[0] >= DEVICE_ADDRESS_START;
    }
    return in[0] - spaces[instruction->space].window < WINDOW_BYTES;
}

void decode_isspacep(Decoder *decoder)
{
    PtxSpace space = decoder->instruction->space = take_space(decoder);
    require(decoder, space != SPACE_GENERIC && space != SPACE_CONST);
    DECODE_LANEWISE(decoder, compute_isspacep, PTX_PRED, PTX_U64);
}
