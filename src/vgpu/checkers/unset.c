#include "vgpu/checkers/unset.h"

#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/screen.h"

#include <stdlib.h>

/* As in flow.c, only true local variables start uninitialised. */
static void start_locals(const Unset *unset, const Launch *launch)
{
    const Program *program = launch->program;
    const PtxVariableList *variables = &program->kernel->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const PtxVariable *variable = variables->items[i];
        for (size_t thread = 0; variable->space == SPACE_LOCAL && thread < volume(launch->block);
             thread++) {
            memset(unset->locals + thread * unset->frame_bytes +
                       program->addresses[variable->index],
                   1, variable->size);
        }
    }
}

void unset_block_start(Block *block)
{
    const Program *program = block->launch->program;
    if (!block->unset) {
        size_t frame_bytes = kernel_frame_bytes(program);
        block->unset = allocate_zeroed(sizeof *block->unset);
        *block->unset =
            (Unset){.shared = allocate_zeroed(block->shared_bytes),
                    .locals = allocate_zeroed(volume(block->launch->block) * frame_bytes),
                    .frame_bytes = frame_bytes};
    }
    Unset *unset = block->unset;
    unset->first = NULL;
    for (size_t i = program->shared_count; i-- > 0;) {
        const SharedVariable *variable =
            &block->granules[program->shared[i].address / SHARED_GRANULE];
        if (variable->size > 0) {
            unset->first = memset(unset->shared + variable->address, 1, variable->size);
        }
    }
    start_locals(unset, block->launch);
}

void unset_block_destroy(Block *block)
{
    if (block->unset) {
        free(block->unset->shared);
        free(block->unset->locals);
        free(block->unset);
    }
}

void unset_review(Block *block)
{
    Unset *unset = block->unset;
    if (unset && unset->first && !*unset->first) {
        unset->first =
            memchr(unset->first, 1, block->shared_bytes - (unset->first - unset->shared));
    }
}

/* Returns whether a read is of no unset byte. It is inlined so that the usual sizes are known. */
static inline __attribute__((always_inline)) bool access_bytes(uint8_t *bytes, size_t size,
                                                               bool writes)
{
    uint64_t words[2] = {0};
    if (writes) {
        memset(bytes, 0, size);
    } else if (size <= sizeof words) {
        memcpy(words, bytes, size);
    } else {
        return !memchr(bytes, 1, size);
    }
    return !(words[0] | words[1]);
}

static inline __attribute__((always_inline)) bool
access_lanes(uint8_t *bytes, size_t size, bool writes, LaneMask lanes, const uint32_t *offsets)
{
    bool are_set = true;
    if (lanes == ALL_LANES && !writes) {
#pragma GCC unroll 8
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            are_set &= access_bytes(bytes + offsets[lane], size, false);
        }
        return are_set;
    }
    FOR_EACH_LANE (lane, lanes) {
        are_set &= access_bytes(bytes + offsets[lane], size, writes);
    }
    return are_set;
}

static bool access_shared(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    uint8_t *bytes = touch->owner->unset->shared + touch->base;
    bool writes = touch->kind == ACCESS_WRITE;
    switch (touch->size) {
    case 2: return access_lanes(bytes, 2, writes, lanes, offsets);
    case 4: return access_lanes(bytes, 4, writes, lanes, offsets);
    case 8: return access_lanes(bytes, 8, writes, lanes, offsets);
    case 16: return access_lanes(bytes, 16, writes, lanes, offsets);
    default: return access_lanes(bytes, touch->size, writes, lanes, offsets);
    }
}

bool unset_check_shared(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    return access_shared(touch, lanes, offsets) || screen_fail_at(touch->warp);
}

bool unset_local_access(const Touch *touch, unsigned lane)
{
    const Unset *unset = touch->warp->block->unset;
    if (!unset || !flow_follows_local(touch)) {
        return true;
    }
    uint8_t *frame = unset->locals + thread_number(touch->warp, lane) * unset->frame_bytes;
    return access_bytes(frame + touch->base, touch->size, touch->kind == ACCESS_WRITE) ||
           screen_fail_at(touch->warp);
}
