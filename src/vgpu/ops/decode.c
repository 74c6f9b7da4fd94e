/* The modifiers of an instruction. */
#include "vgpu/ops/decode.h"

#include "base/text.h"
#include "vgpu/ops/quad.h"

static const char *untaken_word(const Decoder *decoder, size_t position)
{
    return decoder->taken >> position & 1 ? "" : decoder->source->words[position];
}

bool take(Decoder *decoder, const char *modifier)
{
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        if (text_equal(untaken_word(decoder, i), modifier)) {
            decoder->taken |= 1ULL << i;
            return true;
        }
    }
    return false;
}

int take_choice(Decoder *decoder, const char *const *modifiers)
{
    for (int i = 0; modifiers[i]; i++) {
        if (take(decoder, modifiers[i])) {
            return i;
        }
    }
    return -1;
}

uint8_t take_required(Decoder *decoder, const char *const *modifiers)
{
    int choice = take_choice(decoder, modifiers);
    require(decoder, choice >= 0);
    return choice < 0 ? 0 : (uint8_t)choice;
}

void take_flag(Decoder *decoder, const char *modifier, InstructionFlag flag)
{
    decoder->instruction->flags |= take(decoder, modifier) ? flag : 0;
}

void take_rounding(Decoder *decoder)
{
    int choice = TAKE_CHOICE(decoder, "rn", "rz", "rm", "rp", "rna");
    decoder->instruction->rounding = choice < 0 ? ROUND_NEAREST : (uint8_t)choice;
}

void take_cache_hints(Decoder *decoder)
{
    TAKE_CHOICE(decoder, "ca", "cg", "cs", "lu", "cv", "wb", "wt");
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        const char *word = untaken_word(decoder, i);
        if (text_starts_with(word, "L1::") || text_starts_with(word, "L2::")) {
            take(decoder, word);
        }
    }
}

void take_memory_order(Decoder *decoder)
{
    take(decoder, "weak");
    take(decoder, "mmio"); /* no access is ever left out, repeated or merged here */
    take_flag(decoder, "volatile", FLAG_STRONG | FLAG_VOLATILE);
    take_flag(decoder, "relaxed", FLAG_STRONG);
    take_flag(decoder, "acquire", FLAG_STRONG | FLAG_ACQUIRE);
    take_flag(decoder, "release", FLAG_STRONG | FLAG_RELEASE);
    take_flag(decoder, "acq_rel", FLAG_STRONG | FLAG_ACQUIRE | FLAG_RELEASE);
    take_flag(decoder, "cta", FLAG_BLOCK_SCOPE);
    TAKE_CHOICE(decoder, "cluster", "gpu", "sys");
}

PtxSpace take_space(Decoder *decoder)
{
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        PtxSpace space = ptx_space_find(untaken_word(decoder, i));
        if (space != SPACE_GENERIC) {
            bool is_wide = text_equal(untaken_word(decoder, i), "shared::cluster");
            decoder->instruction->flags |= is_wide ? FLAG_CLUSTER : 0;
            decoder->taken |= 1ULL << i;
            return space;
        }
    }
    return SPACE_GENERIC;
}

PtxType take_type(Decoder *decoder)
{
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        PtxType type = ptx_type_find(untaken_word(decoder, i));
        if (type != PTX_NONE) {
            decoder->taken |= 1ULL << i;
            return type;
        }
    }
    require(decoder, false);
    return PTX_B32;
}

bool has_type_left(const Decoder *decoder)
{
    Decoder ahead = *decoder;
    take_type(&ahead);
    return ahead.taken != decoder->taken;
}

PtxType take_element_type(Decoder *decoder, size_t *count)
{
    PtxType type = take_type(decoder);
    *count *= type == PTX_B128 ? 2 : 1;
    return type == PTX_B128 ? PTX_B64 : type;
}

PtxType take_packable_type(Decoder *decoder)
{
    PtxType type = take_type(decoder);
    PtxType half = ptx_types[type].half;
    decoder->instruction->type = half ? half : type;
    decoder->instruction->flags |= half ? FLAG_PACKED : 0;
    return type;
}

void decode_arithmetic(Decoder *decoder)
{
    Quad quad = take_quad(decoder);
    Decoder ahead = *decoder;
    if (quad.element) {
        decode_quad_arithmetic(decoder, quad);
    } else if (ptx_types[take_type(&ahead)].class == CLASS_FLOAT ||
               decoder->instruction->opcode == OP_FMA) {
        decode_float(decoder);
    } else {
        decode_integer(decoder);
    }
}
