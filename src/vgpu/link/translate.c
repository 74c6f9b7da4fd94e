#include "vgpu/link/translate.h"

#include "vgpu/exec/warp.h"
#include "vgpu/fast/select.h"

enum { MAX_WORDS = 63 };

static void (*const decoders[OP_COUNT])(Decoder *) = {
#define AS_ROW(name, mnemonic, decoder, effects, meaning) decoder,
    OPCODES(AS_ROW)
#undef AS_ROW
};

static const Instruction *run_unsupported(Warp *warp, const Instruction *instruction)
{
    return warp_unsupported(warp, instruction, "the instruction %s", instruction->source->spelling);
}

static void run_decoder(Decoder *decoder)
{
    const PtxInstruction *source = decoder->source;
    Instruction *instruction = decoder->instruction;
    Opcode opcode = opcode_of(source);
    if (opcode == OP_COUNT || source->word_count > MAX_WORDS) {
        require(decoder, false);
        return;
    }
    instruction->opcode = opcode;
    instruction->effects = opcode_effects(opcode);
    decoders[opcode](decoder);
    require(decoder, decoder->taken == (1ULL << source->word_count) - 1);
}

static Handler choose_handler(const Decoder *decoder)
{
    if (decoder->refused) {
        return run_unsupported;
    }
    Handler fast = decoder->irregular ? NULL : fast_select(decoder->instruction);
    return fast ? fast : decoder->instruction->run;
}

void translate_instruction(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    instruction->source = decoder->source;
    decoder->taken = 1;
    decoder->refused = decoder->irregular = false;
    if (decoder->source->guard) {
        instruction->guard = decode_source(decoder, decoder->source->guard, PTX_PRED);
    }
    run_decoder(decoder);
    instruction->flags |= decoder->refused ? FLAG_UNSUPPORTED : 0;
    instruction->is_regular = !decoder->refused && !decoder->irregular;
    instruction->run = choose_handler(decoder);
    bool guards_itself = instruction->opcode == OP_BRA && !decoder->refused;
    if (instruction->guard.width && !guards_itself) {
        bool moves_lanes = instruction->effects & (EFFECT_WAITS | EFFECT_JUMPS | EFFECT_CALLS);
        instruction->unguarded = instruction->run;
        instruction->run = moves_lanes ? run_guarded_control : run_guarded;
    }
}
