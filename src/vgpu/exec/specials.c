#include "vgpu/exec/specials.h"

#include "base/text.h"

/* Those up to SPECIAL_SM_ID change from block to block. Those with axes take three numbers. */
typedef enum {
    SPECIAL_BLOCK_INDEX,
    SPECIAL_CLUSTER_INDEX = SPECIAL_BLOCK_INDEX + 3,
    SPECIAL_PLACE_IN_CLUSTER = SPECIAL_CLUSTER_INDEX + 3,
    SPECIAL_RANK = SPECIAL_PLACE_IN_CLUSTER + 3,
    SPECIAL_SM_ID,
    SPECIAL_THREAD_INDEX,
    SPECIAL_BLOCK_SIZE = SPECIAL_THREAD_INDEX + 3,
    SPECIAL_GRID_SIZE = SPECIAL_BLOCK_SIZE + 3,
    SPECIAL_CLUSTER_SIZE = SPECIAL_GRID_SIZE + 3,
    SPECIAL_CLUSTER_COUNT = SPECIAL_CLUSTER_SIZE + 3,
    SPECIAL_RANK_COUNT = SPECIAL_CLUSTER_COUNT + 3,
    SPECIAL_WORKSPACE_HIGH,
    SPECIAL_WORKSPACE_LOW,
    SPECIAL_LANE_ID,
    SPECIAL_WARP_ID,
    SPECIAL_WARP_COUNT,
    SPECIAL_SM_COUNT,
    SPECIAL_LANE_EQUAL,
    SPECIAL_LANES_BELOW,
    SPECIAL_LANES_UP_TO,
    SPECIAL_LANES_ABOVE,
    SPECIAL_LANES_FROM,
    SPECIAL_DYNAMIC_SHARED,
    SPECIAL_TOTAL_SHARED,
    SPECIAL_COUNT,
} Special;

static const char *const names[SPECIAL_COUNT] = {
    [SPECIAL_BLOCK_INDEX] = "%ctaid.x",
    "%ctaid.y",
    "%ctaid.z",
    [SPECIAL_CLUSTER_INDEX] = "%clusterid.x",
    "%clusterid.y",
    "%clusterid.z",
    [SPECIAL_PLACE_IN_CLUSTER] = "%cluster_ctaid.x",
    "%cluster_ctaid.y",
    "%cluster_ctaid.z",
    [SPECIAL_RANK] = "%cluster_ctarank",
    [SPECIAL_CLUSTER_SIZE] = "%cluster_nctaid.x",
    "%cluster_nctaid.y",
    "%cluster_nctaid.z",
    [SPECIAL_CLUSTER_COUNT] = "%nclusterid.x",
    "%nclusterid.y",
    "%nclusterid.z",
    [SPECIAL_RANK_COUNT] = "%cluster_nctarank",
    [SPECIAL_WORKSPACE_HIGH] = "%envreg1",
    [SPECIAL_WORKSPACE_LOW] = "%envreg2",
    [SPECIAL_SM_ID] = "%smid",
    [SPECIAL_THREAD_INDEX] = "%tid.x",
    "%tid.y",
    "%tid.z",
    [SPECIAL_BLOCK_SIZE] = "%ntid.x",
    "%ntid.y",
    "%ntid.z",
    [SPECIAL_GRID_SIZE] = "%nctaid.x",
    "%nctaid.y",
    "%nctaid.z",
    [SPECIAL_LANE_ID] = "%laneid",
    [SPECIAL_WARP_ID] = "%warpid",
    [SPECIAL_WARP_COUNT] = "%nwarpid",
    [SPECIAL_SM_COUNT] = "%nsmid",
    [SPECIAL_LANE_EQUAL] = "%lanemask_eq",
    [SPECIAL_LANES_BELOW] = "%lanemask_lt",
    [SPECIAL_LANES_UP_TO] = "%lanemask_le",
    [SPECIAL_LANES_ABOVE] = "%lanemask_gt",
    [SPECIAL_LANES_FROM] = "%lanemask_ge",
    [SPECIAL_DYNAMIC_SHARED] = "%dynamic_smem_size",
    [SPECIAL_TOTAL_SHARED] = "%total_smem_size",
};

int special_find(const char *name)
{
    for (int which = 0; which < SPECIAL_COUNT; which++) {
        if (text_equal(name, names[which])) {
            return which;
        }
    }
    return -1;
}

bool special_is_same_in_every_block(const char *name)
{
    return special_find(name) > SPECIAL_SM_ID;
}

bool special_is_uniform(int which)
{
    bool is_thread_index = which >= SPECIAL_THREAD_INDEX && which < SPECIAL_BLOCK_SIZE;
    bool is_lane_mask = which >= SPECIAL_LANE_EQUAL && which <= SPECIAL_LANES_FROM;
    return !is_thread_index && !is_lane_mask && which != SPECIAL_LANE_ID;
}

bool specials_count_multiprocessors(const Program *program)
{
    bool counts = false;
    for (size_t i = 0; i < program->special_count; i++) {
        int which = program->specials[i].which;
        counts |= which == SPECIAL_SM_COUNT || which == SPECIAL_SM_ID;
    }
    return counts;
}

static uint32_t block_value(const Block *block, int which)
{
    const Launch *launch = block->launch;
    switch (which) {
    case SPECIAL_BLOCK_INDEX ... SPECIAL_BLOCK_INDEX + 2:
        return block->position[which - SPECIAL_BLOCK_INDEX];
    case SPECIAL_CLUSTER_INDEX ... SPECIAL_CLUSTER_INDEX + 2:
        return block->position[which - SPECIAL_CLUSTER_INDEX] /
               launch->cluster[which - SPECIAL_CLUSTER_INDEX];
    case SPECIAL_PLACE_IN_CLUSTER ... SPECIAL_PLACE_IN_CLUSTER + 2:
        return coordinate(launch->cluster, block->rank, which - SPECIAL_PLACE_IN_CLUSTER);
    case SPECIAL_RANK: return block->rank;
    default: return (uint32_t)(block->number % (uint64_t)launch->model->multiprocessors);
    }
}

static uint32_t thread_value(const Warp *warp, int which, int lane)
{
    const Launch *launch = warp->launch;
    uint32_t below = (1U << lane) - 1;
    switch (which) {
    case SPECIAL_THREAD_INDEX ... SPECIAL_THREAD_INDEX + 2:
        return coordinate(launch->block, thread_number(warp, lane), which - SPECIAL_THREAD_INDEX);
    case SPECIAL_BLOCK_SIZE ... SPECIAL_BLOCK_SIZE + 2:
        return launch->block[which - SPECIAL_BLOCK_SIZE];
    case SPECIAL_GRID_SIZE ... SPECIAL_GRID_SIZE + 2:
        return launch->grid[which - SPECIAL_GRID_SIZE];
    case SPECIAL_CLUSTER_SIZE ... SPECIAL_CLUSTER_SIZE + 2:
        return launch->cluster[which - SPECIAL_CLUSTER_SIZE];
    case SPECIAL_CLUSTER_COUNT ... SPECIAL_CLUSTER_COUNT + 2:
        return launch->grid[which - SPECIAL_CLUSTER_COUNT] /
               launch->cluster[which - SPECIAL_CLUSTER_COUNT];
    case SPECIAL_RANK_COUNT: return (uint32_t)volume(launch->cluster);
    case SPECIAL_WORKSPACE_HIGH: return (uint32_t)(launch->workspace >> 32);
    case SPECIAL_WORKSPACE_LOW: return (uint32_t)launch->workspace;
    case SPECIAL_LANE_ID: return (uint32_t)lane;
    case SPECIAL_WARP_ID: return warp->index;
    case SPECIAL_WARP_COUNT:
        return (uint32_t)launch->model->threads_per_multiprocessor / WARP_LANES;
    case SPECIAL_SM_COUNT: return (uint32_t)launch->model->multiprocessors;
    case SPECIAL_LANE_EQUAL: return below + 1;
    case SPECIAL_LANES_BELOW: return below;
    case SPECIAL_LANES_UP_TO: return below << 1 | 1;
    case SPECIAL_LANES_ABOVE: return ~(below << 1 | 1);
    case SPECIAL_LANES_FROM: return ~below;
    case SPECIAL_DYNAMIC_SHARED: return (uint32_t)launch->dynamic_shared_bytes;
    default: return (uint32_t)(launch->dynamic_shared_bytes + launch->program->static_shared_bytes);
    }
}

void specials_fill_warp(Warp *warp)
{
    const Program *program = warp->launch->program;
    for (size_t i = 0; i < program->special_count; i++) {
        SpecialRegister special = program->specials[i];
        for (int lane = 0; special.which > SPECIAL_SM_ID && lane < WARP_LANES; lane++) {
            lane_write(warp, special.slot, lane, thread_value(warp, special.which, lane));
        }
    }
}

void specials_fill_block(Block *block)
{
    const Program *program = block->launch->program;
    for (size_t i = 0; i < program->special_count; i++) {
        SpecialRegister special = program->specials[i];
        if (special.which > SPECIAL_SM_ID) {
            continue;
        }
        uint32_t value = block_value(block, special.which);
        for (uint32_t index = 0; index < block->warp_count; index++) {
            uint32_t *lanes = slot_address(&block->warps[index], special.slot);
            for (int lane = 0; lane < WARP_LANES; lane++) {
                lanes[lane] = value;
            }
        }
    }
}
