/*
 * The video instructions, on a whole register or on each of its two halves or four bytes. nvcc
 * emits them for __vabsdiffu4, __vsadu4 and the like. Operands that select parts are refused.
 */
#include "base/text.h"
#include "vgpu/ops/scalar.h"

#include <stdlib.h>
#include <sys/param.h>

typedef enum {
    VIDEO_ADD,
    VIDEO_SUBTRACT,
    VIDEO_DISTANCE,
    VIDEO_MIN,
    VIDEO_MAX,
    VIDEO_AVERAGE,
    VIDEO_SHIFT_LEFT,
    VIDEO_SHIFT_RIGHT,
} VideoOperation;

typedef enum { THEN_NOTHING, THEN_ADD, THEN_MIN, THEN_MAX } SecondOperation;

typedef struct {
    VideoOperation operation;
    SecondOperation then; /* with the third source */
    unsigned parts;
    PtxType target; /* these three are the types of one part */
    PtxType sources[2];
} Video;

static __int128 operate(const Instruction *instruction, VideoOperation operation, int64_t a,
                        int64_t b)
{
    int64_t shift = instruction->flags & FLAG_CLAMP ? MIN(b & UINT32_MAX, 32) : b & 31;
    switch (operation) {
    case VIDEO_ADD: return a + b;
    case VIDEO_SUBTRACT: return a - b;
    case VIDEO_DISTANCE: return llabs(a - b);
    case VIDEO_MIN: return MIN(a, b);
    case VIDEO_MAX: return MAX(a, b);
    case VIDEO_AVERAGE: return (a + b + (a + b >= 0)) >> 1;
    case VIDEO_SHIFT_LEFT: return a * ((__int128)1 << shift);
    default: return a >> shift;
    }
}

static uint64_t compute_video(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    const Video *video = instruction->details;
    unsigned bits = 32 / video->parts;
    __int128 result = video->then == THEN_NOTHING ? 0 : integer_value(in[2], instruction->type);
    for (unsigned shift = 0; shift < 32; shift += bits) {
        __int128 part = operate(instruction, video->operation,
                                (int64_t)extend(in[0] >> shift, video->sources[0]),
                                (int64_t)extend(in[1] >> shift, video->sources[1]));
        if (instruction->flags & FLAG_SATURATE) {
            part = (int64_t)saturate_integer(part, video->target);
        }
        switch (video->then) {
        case THEN_NOTHING: result |= low_bits((uint64_t)part, bits) << shift; break;
        case THEN_ADD: result += part; break;
        case THEN_MIN: result = MIN(result, part); break;
        default: result = MAX(result, part); break;
        }
    }
    return (uint64_t)result;
}

/* The type of each part of a 32-bit integer; each class lists its types by size. */
static PtxType part_type(Decoder *decoder, PtxType whole, unsigned parts)
{
    bool valid = whole == PTX_U32 || whole == PTX_S32;
    require(decoder, valid);
    return valid ? whole - parts / 2 : PTX_U32;
}

void decode_video(Decoder *decoder)
{
    static const char *const stems[] = {"vadd", "vsub",  "vabsdiff", "vmin",
                                        "vmax", "vavrg", "vshl",     "vshr"};
    Instruction *instruction = decoder->instruction;
    const char *mnemonic = decoder->source->words[0];
    Video *video = ARENA_NEW(&decoder->program->arena, Video, 1);
    while (!text_starts_with(mnemonic, stems[video->operation])) {
        video->operation++;
    }
    char suffix = mnemonic[strlen(stems[video->operation])];
    video->parts = suffix ? suffix - '0' : 1;
    instruction->type = take_type(decoder);
    video->target = part_type(decoder, instruction->type, video->parts);
    video->sources[0] = part_type(decoder, take_type(decoder), video->parts);
    video->sources[1] = part_type(decoder, take_type(decoder), video->parts);
    take_flag(decoder, "sat", FLAG_SATURATE);
    if (video->operation >= VIDEO_SHIFT_LEFT) {
        instruction->flags |= TAKE_REQUIRED(decoder, "wrap", "clamp") ? FLAG_CLAMP : 0;
    }
    video->then = 1 + TAKE_CHOICE(decoder, "add", "min", "max");
    bool has_third = video->parts > 1 || video->then != THEN_NOTHING;
    decode_uniform_types(decoder, compute_video, PTX_B32, has_third ? 3 : 2);
    instruction->details = video;
}
