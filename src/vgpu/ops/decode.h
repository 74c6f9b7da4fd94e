/*
 * What each instruction means. Every family of instructions has a file here with a decoder, which
 * runs once, and handlers, which run each time a warp reaches the instruction. They work a lane at
 * a time and are written to be plainly right; fast/ has quicker handlers for the common cases.
 *
 * A decoder turns one PtxInstruction into an Instruction. It takes the modifiers that it knows and
 * asks for slots. If a modifier is left over or anything was refused, the instruction is
 * unsupported, so decoders need no error paths of their own.
 */
#ifndef KERNVET_VGPU_OPS_DECODE_H
#define KERNVET_VGPU_OPS_DECODE_H

#include "vgpu/ir/slots.h"

typedef struct {
    Program *program;
    const Routine *routine;
    const PtxInstruction *source;
    Instruction *instruction;
    uint64_t taken; /* a bit for each of the source's words */
    bool refused;
    bool irregular; /* a form that the fast handlers do not expect, as with a slot too wide */
    Slot carry;
} Decoder;

#define AS_DECLARATION(name, mnemonic, decoder, effects, meaning) void decoder(Decoder *);
OPCODES(AS_DECLARATION)
#undef AS_DECLARATION

static inline void require(Decoder *decoder, bool condition)
{
    decoder->refused |= !condition;
}

bool take(Decoder *decoder, const char *modifier);

/* The position, in a list that ends with NULL, of a modifier that is present; or -1. */
int take_choice(Decoder *decoder, const char *const *modifiers);
#define TAKE_CHOICE(decoder, ...) take_choice(decoder, (const char *const[]){__VA_ARGS__, NULL})

/* As take_choice, but one of them must be present. */
uint8_t take_required(Decoder *decoder, const char *const *modifiers);
#define TAKE_REQUIRED(decoder, ...) take_required(decoder, (const char *const[]){__VA_ARGS__, NULL})

void take_flag(Decoder *decoder, const char *modifier, InstructionFlag flag);
void take_rounding(Decoder *decoder);
void take_cache_hints(Decoder *decoder);
void take_memory_order(Decoder *decoder);
PtxSpace take_space(Decoder *decoder);

/* The next type among the modifiers, which must be there. */
PtxType take_type(Decoder *decoder);
bool has_type_left(const Decoder *decoder);

/* take_type for `*count` elements in memory. One of 128 bits counts as two of 64. */
PtxType take_element_type(Decoder *decoder, size_t *count);

/* take_type into instruction->type; of a packed pair, the type of each half goes there. */
PtxType take_packable_type(Decoder *decoder);

/* Never NULL: a missing operand is refused. */
const PtxOperand *operand_at(Decoder *decoder, size_t position);

Slot decode_source(Decoder *decoder, const PtxOperand *operand, PtxType type);
Slot decode_target(Decoder *decoder, const PtxOperand *operand, PtxType type);

/* A target that may be followed by "| predicate", into out and second_out. */
void decode_target_pair(Decoder *decoder, const PtxOperand *operand, PtxType type);

/* A vector of `count` elements, or a lone one, into instruction->list. */
void decode_list(Decoder *decoder, const PtxOperand *operand, PtxType type, size_t count,
                 bool targets);

/* "[base + displacement]". The space may change: a function's parameters are local memory. */
typedef struct {
    Slot base;
    int64_t displacement;
    PtxSpace space;
} Address;

Address decode_address(Decoder *decoder, const PtxOperand *operand, PtxSpace space);

/* decode_address into in[0], displacement and space. */
void decode_main_address(Decoder *decoder, const PtxOperand *operand, PtxSpace space);

/* Whether a variable lies in the frame of the function being decoded. */
bool variable_is_local(const Decoder *decoder, const PtxVariable *variable);

/* An instruction "target, sources...", computed lane by lane. `sources` ends with PTX_NONE. */
void decode_lanewise(Decoder *decoder, Semantics compute, PtxType target, const PtxType *sources);
#define DECODE_LANEWISE(decoder, compute, target, ...)                                             \
    decode_lanewise(decoder, compute, target, (const PtxType[]){__VA_ARGS__, PTX_NONE})

/* decode_lanewise with `count` sources of the target's type. */
void decode_uniform_types(Decoder *decoder, Semantics compute, PtxType type, int count);

#endif
