#include "vgpu/profile/census.h"

#include "vgpu/exec/cluster.h"
#include "vgpu/exec/specials.h"

#include <math.h>

/* Warp instructions. Of a grid that would take more, evenly spread groups of blocks are asked. */
enum { MOST_EFFORT = 1 << 25 };

/* Along a longer one, the edge is too small a share to matter. */
enum { LONGEST_EDGED_AXIS = 64 };

static uint64_t count_blocks(const Launch *launch)
{
    return volume(launch->grid) / volume(launch->cluster);
}

/* Of no width if the kernel does not read it. */
static Slot special_slot(const Program *program, int which)
{
    for (size_t i = 0; i < program->special_count; i++) {
        if (program->specials[i].which == which) {
            return program->specials[i].slot;
        }
    }
    return (Slot){0};
}

typedef struct {
    Slot block[3];
    Slot thread[3];
} Places;

static Places find_places(const Program *program)
{
    Places places;
    for (int axis = 0; axis < 3; axis++) {
        places.block[axis] = special_slot(program, special_find("%ctaid.x") + axis);
        places.thread[axis] = special_slot(program, special_find("%tid.x") + axis);
    }
    return places;
}

/*
 * Each lane stands for a block, from `first` on. A test within a loop cannot be evaluated, and is
 * most often for a ragged edge, so the last blocks of a short axis are told apart in any case.
 */
static void place_blocks(const Census *census, const Places *places, uint64_t first,
                         uint64_t edges[WARP_LANES])
{
    uint32_t grid[3];
    cluster_grid(&census->launch, grid);
    uint32_t at[3] = {coordinate(grid, first, 0), coordinate(grid, first, 1),
                      coordinate(grid, first, 2)};
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        edges[lane] = 0;
        for (int axis = 0; axis < 3; axis++) {
            lane_write(census->block->warps, places->block[axis], lane,
                       (uint64_t)at[axis] * census->launch.cluster[axis]);
            bool is_edge = at[axis] + 1 == grid[axis] && grid[axis] <= LONGEST_EDGED_AXIS;
            edges[lane] |= (uint64_t)(is_edge && census->has_other_tests) << axis;
        }
        for (int axis = 0; axis < 3 && ++at[axis] == grid[axis]; axis++) {
            at[axis] = 0;
        }
    }
}

/* Sizes within a factor of four count alike, so that bounds that vary widely make few kinds. */
static uint64_t rough_size(const Warp *warp, const Instruction *bound, unsigned lane)
{
    unsigned unused = 64 - MIN(ptx_types[bound->type].bits, 8U * bound->out.width);
    int64_t value = (int64_t)(lane_read(warp, bound->out, lane) << unused % 64) >> unused % 64;
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    return size ? (uint64_t)(65 - __builtin_clzll(size)) / 2 * 2 + (value < 0) : 0;
}

/* The answers of the first thread and the last of each of 32 blocks. */
static void ask(const Census *census, const Places *places, uint64_t first,
                uint64_t answers[WARP_LANES])
{
    Warp *warp = census->block->warps;
    const uint64_t threads[] = {0, volume(census->launch.block) - 1};
    uint64_t common = 0;
    place_blocks(census, places, first, answers);
    for (size_t which = 0; which < COUNT_OF(threads); which++) {
        for (int axis = 0; axis < 3; axis++) {
            if (places->thread[axis].width) {
                slot_fill(warp, places->thread[axis],
                          coordinate(census->launch.block, threads[which], axis));
            }
        }
        for (size_t i = 0; i < census->slice_length; i++) {
            const Instruction *instruction =
                &census->launch.program->code[census->slice[i].position];
            instruction->run(warp, instruction);
            LaneMask held = census->slice[i].is_test ? predicate_read(warp, instruction->out) : 0;
            uint64_t mark = held ? random_mix(2 * i + which + 1) : 0;
            common += held == ALL_LANES ? mark : 0;
            FOR_EACH_LANE (lane, held == ALL_LANES ? 0 : held) {
                answers[lane] += mark;
            }
            FOR_EACH_LANE (lane, census->slice[i].is_bound ? ALL_LANES : 0) {
                answers[lane] +=
                    random_mix(2 * i + which + 1) * rough_size(warp, instruction, lane);
            }
        }
    }
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        answers[lane] += common;
    }
}

static unsigned find_kind(Census *census, uint64_t answers)
{
    unsigned kind = 0;
    while (kind < census->kind_count && census->kinds[kind].answers != answers) {
        kind++;
    }
    if (kind == census->kind_count && kind < MAX_BLOCK_KINDS) {
        census->kinds[census->kind_count++] = (BlockKind){.answers = answers, .lot = UINT64_MAX};
    }
    return MIN(kind, MAX_BLOCK_KINDS - 1);
}

static void count_kinds(Census *census, uint64_t key)
{
    Places places = find_places(census->launch.program);
    uint64_t blocks = count_blocks(&census->launch);
    uint64_t groups = howmany(blocks, WARP_LANES);
    uint64_t step = howmany(groups, MAX(MOST_EFFORT / (2 * census->slice_length + 1), 1));
    double asked = 0;
    for (uint64_t group = random_mix(key) % step; group < groups; group += step) {
        uint64_t first = group * WARP_LANES;
        uint64_t answers[WARP_LANES];
        ask(census, &places, first, answers);
        BlockKind *kind = NULL;
        for (uint64_t lane = 0; lane < MIN(WARP_LANES, blocks - first); lane++, asked++) {
            if (!kind || answers[lane] != answers[lane - 1]) {
                kind = &census->kinds[find_kind(census, answers[lane])];
            }
            uint64_t lot = random_mix(key + first + lane);
            kind->example = lot <= kind->lot ? first + lane : kind->example;
            kind->lot = MIN(lot, kind->lot);
            kind->share++;
        }
    }
    for (unsigned i = 0; i < census->kind_count; i++) {
        census->kinds[i].share /= asked;
    }
}

void census_take(Census *census, Arena *arena, const Launch *launch, const Listing *listing,
                 uint64_t key)
{
    *census = (Census){.launch = *launch};
    census->launch.observer = NULL;
    census->launch.sampler = NULL;
    census->launch.stepped = true;
    census->slice = decisions_slice(arena, listing, &census->slice_length);
    census->has_other_tests = decisions_follow_block(arena, listing);
    census->block =
        census->slice || census->has_other_tests ? block_create(&census->launch, 0) : NULL;
    if (census->block) {
        census->block->warps->mask = ALL_LANES;
        count_kinds(census, key);
    } else {
        census->kinds[census->kind_count++] = (BlockKind){.share = 1};
    }
}

unsigned census_kind_of(Census *census, uint64_t number)
{
    if (census->kind_count <= 1) {
        return 0;
    }
    Places places = find_places(census->launch.program);
    uint64_t answers[WARP_LANES];
    ask(census, &places, number, answers);
    return find_kind(census, answers[0]);
}

void census_free(Census *census)
{
    if (census->block) {
        block_destroy(census->block, &(Counts){0});
    }
    *census = (Census){0};
}

/* Steps by these irrational shares of each axis spread any number of draws evenly. */
static uint64_t draw_block(const Launch *launch, uint64_t key, size_t draw)
{
    static const double steps[] = {0.8191725133961645, 0.6710436067037893, 0.5497004779019703};
    Random random = {key};
    uint32_t grid[3];
    cluster_grid(launch, grid);
    uint64_t number = 0;
    for (int axis = 2; axis >= 0; axis--) {
        double share = fmod(random_unit(&random) + steps[axis] * (double)draw, 1);
        number = number * grid[axis] + (uint64_t)(share * grid[axis]);
    }
    return number;
}

size_t census_choose(Census *census, uint64_t key, uint64_t *numbers, size_t room, size_t *needed)
{
    uint64_t blocks = count_blocks(&census->launch);
    unsigned first_kind = census_kind_of(census, draw_block(&census->launch, key, 0));
    size_t count = 0;
    for (unsigned kind = 0; kind < census->kind_count; kind++) {
        if (kind != first_kind) {
            numbers[count++] = census->kinds[kind].example;
        }
    }
    *needed = count + 1;
    for (size_t draw = 0; count + 3 <= room; draw++) {
        uint64_t number = draw_block(&census->launch, key, draw);
        numbers[count++] = number;
        numbers[count++] = number + 1 < blocks ? number + 1 : number - (number > 0);
        numbers[count++] = blocks - 1 - number;
    }
    return count;
}
