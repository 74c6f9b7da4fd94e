#include "vgpu/ir/opcodes.h"

#include <string.h>

/* The row after the last is for an unknown instruction, which stops the run and does no more. */
static const struct {
    const char *mnemonic;
    Effects effects;
} opcodes[OP_COUNT + 1] = {
#define AS_ROW(name, mnemonic, decoder, effects, meaning) {mnemonic, effects},
    OPCODES(AS_ROW)
#undef AS_ROW
};

Opcode opcode_of(const PtxInstruction *source)
{
    const char *word = source->words[0];
    Opcode opcode = 0;
    while (opcode < OP_COUNT &&
           (*word != *opcodes[opcode].mnemonic || strcmp(word, opcodes[opcode].mnemonic) != 0)) {
        opcode++;
    }
    return opcode;
}

Effects opcode_effects(Opcode opcode)
{
    return opcodes[opcode].effects;
}
