/* The choice of a handler within one instruction set. */
#include "vgpu/fast/lanes.h"
#include "vgpu/fast/select.h"

Handler VARIANT(fast_select)(const Instruction *instruction)
{
    switch (instruction->opcode) {
    case OP_LD:
    case OP_ST: return VARIANT(select_access)(instruction);
    case OP_SETP:
    case OP_SELP: return VARIANT(select_compare)(instruction);
    case OP_SHFL: return VARIANT(select_shuffle)(instruction);
    default: break;
    }
    Handler handler = VARIANT(select_integer)(instruction);
    return handler ? handler : VARIANT(select_float)(instruction);
}
