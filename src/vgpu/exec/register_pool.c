#include "vgpu/exec/register_pool.h"

enum { REGISTER_GRANULE = 8 };

/* A warp that never asks counts for nothing, since it may have left before the others asked. */
void register_pool_start(Block *block)
{
    Slot share = block->launch->program->register_share;
    for (uint32_t i = 0; share.width && i < block->warp_count; i++) {
        slot_fill(&block->warps[i], share, 0);
    }
}

bool register_pool_check(const Block *block, Finding *fault)
{
    const Program *program = block->launch->program;
    unsigned wanted = 0;
    for (uint32_t i = 0; program->register_share.width && i < block->warp_count; i++) {
        wanted += (unsigned)lane_read(&block->warps[i], program->register_share, 0) * WARP_LANES;
    }
    unsigned each = roundup(program->needs.registers, REGISTER_GRANULE);
    unsigned pool = each * WARP_LANES * roundup(block->warp_count, 4);
    if (wanted <= pool) {
        return true;
    }
    fault->kind = FINDING_HANG;
    error_format(&fault->error, ERROR_CANDIDATE,
                 "setmaxnreg in %s waits for ever: the warps ask for %u registers, and at %u for "
                 "each thread the block has %u",
                 program->name, wanted, each, pool);
    error_locate_instruction(&fault->error, program->entry);
    return false;
}
