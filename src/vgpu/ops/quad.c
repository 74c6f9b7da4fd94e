#include "vgpu/ops/quad.h"

#include "base/text.h"
#include "vgpu/ops/scalar.h"

Quad take_quad(Decoder *decoder)
{
    static const struct {
        const char *spelling;
        Quad quad;
    } types[] = {
        {"u8x4", {PTX_U8, 8}},     {"s8x4", {PTX_S8, 8}},       {"e4m3x4", {PTX_E4M3, 8}},
        {"e5m2x4", {PTX_E5M2, 8}}, {"e2m3x4", {PTX_E2M3, 8}},   {"e3m2x4", {PTX_E3M2, 8}},
        {"e2m1x4", {PTX_E2M1, 4}}, {"e2m1p4x4", {PTX_E2M1, 8}}, {"ue8m0x4", {PTX_UE8M0, 8}}};
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        for (size_t j = 0; j < COUNT_OF(types) && !(decoder->taken >> i & 1); j++) {
            if (text_equal(decoder->source->words[i], types[j].spelling)) {
                decoder->taken |= 1ULL << i;
                return types[j].quad;
            }
        }
    }
    return (Quad){PTX_NONE, 0};
}

static uint64_t compute_integers(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        uint64_t bytes[MAX_SOURCES] = {in[0] >> shift, in[1] >> shift};
        result |= low_bits(compute_integer(instruction, bytes), 8) << shift;
    }
    return result;
}

static void decode_integers(Decoder *decoder)
{
    Opcode opcode = decoder->instruction->opcode;
    require(decoder, opcode == OP_ADD || opcode == OP_SUB || opcode == OP_MIN || opcode == OP_MAX ||
                         opcode == OP_NEG);
    take_flag(decoder, "sat", FLAG_SATURATE);
    take_flag(decoder, "relu", FLAG_RELU);
    decode_uniform_types(decoder, compute_integers, PTX_B32, opcode == OP_NEG ? 1 : 2);
}

static double element_of(Quad quad, uint64_t bits, unsigned index)
{
    return float_value(low_bits(bits >> index * quad.room, bits_of(quad.element)), quad.element, 0);
}

/* The details are the types of a and b. A product of two is exact, so each is rounded once. */
static uint64_t compute_floats(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    const Quad *types = instruction->details;
    uint64_t result = 0;
    for (unsigned i = 0; i < QUAD_ELEMENTS; i++) {
        double value = compute_narrow(instruction, element_of(types[0], in[0], i),
                                      element_of(types[1], in[1], i),
                                      element_of((Quad){instruction->type, 8}, in[2], i));
        result |= float_result(instruction, value) << 8 * i;
    }
    return result;
}

/* What is added or subtracted has the type of the result; only factors have their own. */
static void decode_floats(Decoder *decoder, Quad result)
{
    Instruction *instruction = decoder->instruction;
    Opcode opcode = instruction->opcode;
    bool multiplies = opcode == OP_MUL || opcode == OP_FMA;
    Quad *types = ARENA_NEW(&decoder->program->arena, Quad, 2);
    types[0] = take_quad(decoder);
    types[1] = multiplies ? take_quad(decoder) : result;
    require(decoder, (multiplies || opcode == OP_ADD || opcode == OP_SUB) &&
                         (result.element == PTX_E4M3 || result.element == PTX_E5M2) &&
                         is_float(types[0].element) && is_float(types[1].element));
    take(decoder, "rn");
    take_flag(decoder, "satfinite", FLAG_SATFINITE);
    instruction->details = types;
    instruction->flops = opcode == OP_FMA ? 2 * QUAD_ELEMENTS : QUAD_ELEMENTS;
    decode_uniform_types(decoder, compute_floats, PTX_B32, opcode == OP_FMA ? 3 : 2);
}

void decode_quad_arithmetic(Decoder *decoder, Quad result)
{
    decoder->instruction->type = result.element;
    decoder->irregular = true;
    if (is_float(result.element)) {
        decode_floats(decoder, result);
    } else {
        decode_integers(decoder);
    }
}
