#include "vgpu/exec/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_DRAWN = 2048,
    CORNERS = 8,
    ESTIMATING_BLOCKS = 12, /* after these, it is decided whether the launch runs whole */
    TELLING_BLOCKS = 32,    /* the busiest of so many stands for all */
    FEWEST_DRAWN = 2,       /* or of the corners and so many more, if they all did the same */
    FLOPS_PER_EFFORT = 128,
    BYTES_PER_EFFORT = 24,  /* of pages, before a block is cut short */
    BYTES_PER_SAMPLING = 3, /* before no more are drawn */
    EFFORT_PER_RANGE = 2,
    LEAST_FOLLOWED_SHARE = 16,  /* of the effort, a followed launch has one part in this at least */
    CHEAP_FOLLOWED_SHARE = 100, /* and spends one part in this on blocks that it can do without */
    RAGGED_SHARE = 64, /* an estimate may be one part in this many too high, for a ragged edge */
};

/* An estimate is too low with a chance of e to the minus this. */
#define SURPRISE 25.0

/* The state of one launch. */
typedef struct {
    const Launch *launch;
    uint64_t blocks; /* or clusters */
    uint64_t drawn[CORNERS + MOST_DRAWN];
    size_t drawn_count;
    size_t corner_count;
    size_t needed;     /* of the drawn, if they are the profiler's; else 0 */
    uint64_t *sorted;  /* the same, once the rest of the grid is wanted */
    uint64_t position; /* among the drawn, and after those in the whole grid */
    uint64_t started;
    uint64_t finished;
    uint64_t replayed;
    unsigned passes;
    bool is_whole;    /* it has been decided to run all blocks */
    bool has_guessed; /* some block has */
    bool block_guessed;
    uint64_t spent;
    Tally flops;
    bool has_stored;
    uint64_t memory_before;
    Arena arena;
    Region **regions; /* that its blocks have touched */
    size_t region_count;
} Run;

struct Sampler {
    Memory *memory;
    uint64_t effort;
    uint64_t left;
    uint64_t key;
    uint64_t launches;
    SampleReport report;
    Run run;
};

Sampler *sampler_create(Memory *memory)
{
    Sampler *sampler = allocate_zeroed(sizeof *sampler);
    sampler->memory = memory;
    return sampler;
}

void sampler_destroy(Sampler *sampler)
{
    free(sampler);
}

void sampler_begin_call(Sampler *sampler, uint64_t effort, uint64_t key)
{
    sampler->effort = sampler->left = effort;
    sampler->key = key;
    sampler->report = (SampleReport){0};
}

SampleReport *sampler_report(Sampler *sampler)
{
    return &sampler->report;
}

static bool is_drawn(const Run *run, uint64_t number)
{
    for (size_t i = 0; i < run->drawn_count; i++) {
        if (run->drawn[i] == number) {
            return true;
        }
    }
    return false;
}

static void draw_block(Run *run, uint64_t number)
{
    if (number < run->blocks && !is_drawn(run, number)) {
        run->drawn[run->drawn_count++] = number;
    }
}

/* The last block comes first: it has the largest indices, and the ragged edges. */
static uint64_t corner(const Launch *launch, int which)
{
    static const int far_sides[CORNERS] = {7, 0, 1, 6, 2, 5, 3, 4};
    uint32_t grid[3];
    cluster_grid(launch, grid);
    uint64_t number = 0;
    for (int axis = 2; axis >= 0; axis--) {
        number = number * grid[axis] + (far_sides[which] >> axis & 1 ? grid[axis] - 1 : 0);
    }
    return number;
}

static void draw_blocks(Run *run, uint64_t key)
{
    Random random = {random_mix(key + run->blocks)};
    for (int i = 0; i < CORNERS; i++) {
        draw_block(run, corner(run->launch, i));
    }
    run->corner_count = run->drawn_count;
    for (uint64_t i = 0; i < MIN(MOST_DRAWN / 2, run->blocks); i++) {
        uint64_t number = random_below(&random, run->blocks);
        draw_block(run, number);
        draw_block(run, number + 1);
    }
}

void sampler_begin_launch(Sampler *sampler, Launch *launch)
{
    Run *run = &sampler->run;
    *run = (Run){.launch = launch,
                 .blocks = volume(launch->grid) / volume(launch->cluster),
                 .memory_before = sampler->memory->budget.used};
    draw_blocks(run, sampler->key);
    sampler->launches++;
    launch->sampler = sampler;
    launch->budget = sampler->left;
}

void sampler_follow(Launch *launch, const uint64_t *numbers, size_t count, size_t needed)
{
    Sampler *sampler = launch->sampler;
    launch->budget = sampler->left = MAX(sampler->left, sampler->effort / LEAST_FOLLOWED_SHARE);
    Run *run = &sampler->run;
    run->drawn_count = run->corner_count = 0;
    for (size_t i = 0; i < MIN(count, MOST_DRAWN); i++) {
        draw_block(run, numbers[i]);
    }
    run->needed = needed;
}

uint64_t sampler_launch_key(const Sampler *sampler)
{
    return random_mix(sampler->key + sampler->launches);
}

bool sampler_has_guessed(const Sampler *sampler)
{
    return sampler->run.has_guessed;
}

void sampler_rewind(Sampler *sampler)
{
    sampler->run.position = sampler->run.replayed = 0;
    sampler->run.passes++;
}

static uint64_t memory_made(const Sampler *sampler)
{
    uint64_t used = sampler->memory->budget.used;
    return used - MIN(used, sampler->run.memory_before);
}

/* Two blocks beyond the needed are worth more than is cheap: a neighbour, and an opposite. */
static bool wants_more_followed(Sampler *sampler)
{
    Run *run = &sampler->run;
    const Launch *launch = run->launch;
    /* A warp's clock counts only the instructions of loops. */
    double straight = (double)launch->program->length * (double)launch_block_warps(launch);
    double spent = (double)run->spent + straight * (double)run->finished;
    double cheap = (double)sampler->left / CHEAP_FOLLOWED_SHARE;
    if (run->position < run->needed) {
        return true;
    }
    if (run->position <= run->drawn_count) {
        run->is_whole = spent * (double)run->blocks <= 2 * cheap * (double)run->finished;
    }
    if (run->is_whole || run->position == run->needed) {
        return run->spent < sampler->left / 4;
    }
    if (run->position == run->needed + 1) {
        return run->spent < sampler->left / LEAST_FOLLOWED_SHARE;
    }
    return run->position < run->drawn_count && spent < cheap &&
           memory_made(sampler) < sampler->effort / BYTES_PER_SAMPLING;
}

/* A launch may have most of what is left if that finishes it, and else half. */
static bool wants_more(Sampler *sampler)
{
    Run *run = &sampler->run;
    if (memory_made(sampler) > sampler->effort * BYTES_PER_EFFORT / 2) {
        return false;
    }
    if (run->needed > 0) {
        return wants_more_followed(sampler);
    }
    if (run->finished > 0 && run->finished <= ESTIMATING_BLOCKS) {
        double each = (double)run->spent / (double)run->finished;
        run->is_whole = each * (double)run->blocks <= 0.75 * (double)sampler->left;
    }
    if (run->is_whole) {
        return run->spent < sampler->left;
    }
    bool has_room = run->finished < run->corner_count + FEWEST_DRAWN ||
                    memory_made(sampler) < sampler->effort * BYTES_PER_SAMPLING;
    return has_room && run->spent < sampler->left / 2 && run->position < run->drawn_count;
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

/* After the drawn blocks come the others, by rising number. */
static bool take_next(Run *run, uint64_t *number)
{
    if (run->position < run->drawn_count) {
        *number = run->drawn[run->position++];
        return true;
    }
    if (!run->sorted) {
        run->sorted = memcpy(ARENA_NEW(&run->arena, uint64_t, run->drawn_count), run->drawn,
                             run->drawn_count * sizeof *run->drawn);
        qsort(run->sorted, run->drawn_count, sizeof *run->sorted, compare_numbers);
    }
    while ((*number = run->position++ - run->drawn_count) < run->blocks) {
        if (!bsearch(number, run->sorted, run->drawn_count, sizeof *number, compare_numbers)) {
            return true;
        }
    }
    return false;
}

bool sampler_next(Sampler *sampler, uint64_t *number)
{
    Run *run = &sampler->run;
    if (run->passes > 1) {
        return run->replayed++ < run->started && take_next(run, number);
    }
    bool has_next = wants_more(sampler) && take_next(run, number);
    run->started += has_next;
    return has_next;
}

static Computed *enlist(Sampler *sampler, Region *region)
{
    Run *run = &sampler->run;
    Computed *computed = &region->computed;
    if (computed->launch != sampler->launches) {
        computed->launch = sampler->launches;
        computed->loaded = computed->stored = (Tally){0};
        *ARENA_PUSH(&run->arena, run->regions, run->region_count) = region;
    }
    return computed;
}

static void note_stores(Run *run, Computed *computed, uint64_t address, const uint32_t *offsets,
                        LaneMask lanes, uint32_t size)
{
    size_t before = computed->pending.count;
    run->has_stored = true;
    computed->period = 0;
    /* A launch that runs whole, on real values, leaves nothing to tell apart. */
    bool is_listed = !run->is_whole || run->finished < ESTIMATING_BLOCKS || run->has_guessed ||
                     computed->is_partial;
    FOR_EACH_LANE (lane, lanes) {
        if (is_listed) {
            ranges_add(&computed->pending, (AddressRange){address + offsets[lane], size});
        }
        computed->stored_end = MAX(computed->stored_end, address + offsets[lane] + size);
        computed->stored.block += size;
    }
    run->spent += EFFORT_PER_RANGE * (computed->pending.count - before);
}

void sampler_access(Warp *warp, Region *region, uint64_t address, const uint32_t *offsets,
                    LaneMask lanes, uint32_t size, bool loads, bool stores)
{
    Sampler *sampler = warp->launch->sampler;
    Run *run = &sampler->run;
    if (run->passes > 1) {
        return;
    }
    Computed *computed = enlist(sampler, region);
    computed->was_loaded |= loads;
    computed->loaded.block += loads ? (uint64_t)__builtin_popcount(lanes) * size : 0;
    FOR_EACH_LANE (lane, loads && computed->is_partial && !run->block_guessed ? lanes : 0) {
        run->block_guessed |=
            !computed_has(computed, (AddressRange){address + offsets[lane], size});
    }
    if (stores) {
        note_stores(run, computed, address, offsets, lanes, size);
    }
    if (++run->spent > sampler->left || memory_made(sampler) > sampler->effort * BYTES_PER_EFFORT) {
        warp_stop(warp, &(Finding){.kind = FINDING_HANG});
    }
}

typedef struct {
    uint64_t instructions;
    uint64_t flops;
} Done;

static Done done_by(const Cluster *cluster)
{
    Done done = {0};
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const Block *block = cluster->blocks[rank];
        for (uint32_t i = 0; i < block->warp_count; i++) {
            done.instructions += block->warps[i].clock;
            done.flops += block->warps[i].counts.flops;
        }
    }
    return done;
}

static void tally_block(Tally *tally)
{
    *tally = (Tally){.most = MAX(tally->most, tally->block), .sum = tally->sum + tally->block};
}

/* The two that run first are the grid's last block and its first. */
static void note_reach(const Run *run, Computed *computed)
{
    bool has_stored = computed->stored.block > 0;
    computed->storing_blocks += has_stored;
    if (run->started <= 2 && (has_stored || computed->stored.sum > 0)) {
        computed->ends_reach = has_stored && computed->stored.sum > 0 ? computed->stored_end : 0;
    }
}

/* What a block has stored before it was cut short is kept only for lack of anything better. */
static void commit_stores(Run *run, bool is_cut)
{
    for (size_t i = 0; i < run->region_count; i++) {
        Computed *computed = &run->regions[i]->computed;
        note_reach(run, computed);
        if (!run->block_guessed && (!is_cut || run->finished == 0)) {
            ranges_take(&computed->clean, &computed->pending);
        }
        computed->pending.count = 0;
        tally_block(&computed->loaded);
        tally_block(&computed->stored);
    }
    run->has_guessed |= run->block_guessed;
    run->block_guessed = false;
}

/* Only blocks that wait for each other take more than one turn, and those count only together. */
BlockState sampler_run(Sampler *sampler, Cluster *cluster, Finding *fault)
{
    Run *run = &sampler->run;
    Done before = done_by(cluster);
    BlockState state = cluster_run(cluster, fault);
    Done after = done_by(cluster);
    if (run->passes > 1) {
        return state;
    }
    uint64_t flops = after.flops - before.flops;
    run->spent += after.instructions - before.instructions + flops / FLOPS_PER_EFFORT;
    run->flops.block = flops;
    tally_block(&run->flops);
    run->finished += state == BLOCK_FINISHED;
    commit_stores(run, state == BLOCK_FAULTED);
    if (state == BLOCK_WAITING && run->spent > sampler->left) {
        *fault = (Finding){.kind = FINDING_HANG};
        return BLOCK_FAULTED;
    }
    return state;
}

/* The highest mean, as a share of the most, that so many draws leave credible, by Chernoff's bound.
 */
static double credible_share(double seen, double draws)
{
    double low = seen;
    double high = 1;
    while (high - low > 1e-6) {
        double mean = (low + high) / 2;
        double divergence = seen * log(seen / mean) + (1 - seen) * log((1 - seen) / (1 - mean));
        *(draws * divergence > SURPRISE ? &high : &low) = mean;
    }
    return high;
}

/* The corners were not drawn, so they count as busy; and the others were drawn in pairs. */
static uint64_t extrapolate(const Run *run, Tally tally)
{
    double count = (double)run->finished;
    double seen = ((double)tally.sum / (double)tally.most + (double)run->corner_count) / count;
    bool are_drawn = run->finished <= run->drawn_count;
    double share = seen < 1 && are_drawn ? credible_share(seen, count / 2) : 1;
    double all = ceil(share * (double)tally.most * (double)run->blocks);
    return all < 0x1p53 ? (uint64_t)all : SAMPLE_UNBOUNDED;
}

/* No less than the whole launch would come to. */
static uint64_t estimate(const Run *run, Tally tally)
{
    if (run->has_guessed) {
        return SAMPLE_UNBOUNDED;
    }
    if (run->finished == run->blocks) {
        return tally.sum;
    }
    bool are_equal = run->finished >= run->corner_count + FEWEST_DRAWN &&
                     tally.most * run->finished == tally.sum;
    bool is_telling = run->finished == run->started && !run->launch->program->communicates &&
                      tally.most > 0 && (run->finished >= TELLING_BLOCKS || are_equal);
    return is_telling ? extrapolate(run, tally) : SAMPLE_UNBOUNDED;
}

/* A block that did not run may store through a pointer that the sample had no use for. */
static void enlist_arguments(Sampler *sampler, const Launch *launch)
{
    uint64_t address = 0;
    for (size_t at = 0; at + sizeof address <= launch->program->parameter_bytes;
         at += sizeof address) {
        memcpy(&address, launch->parameters + at, sizeof address);
        Region *region = memory_region(sampler->memory, address);
        if (region && !region->freed) {
            enlist(sampler, region);
        }
    }
}

/* Pointers may also come from memory, and a sample that stored nothing shows none of them. */
static void enlist_outputs(Sampler *sampler)
{
    for (Region *region = sampler->memory->newest; region; region = region->older) {
        if (region->watched) {
            enlist(sampler, region);
        }
    }
}

/* Whether blocks that did not run, or would have run on other values, may have stored to it. */
static bool may_be_stored(const Run *run, const Region *region)
{
    bool is_only_loaded =
        region->computed.loaded.sum > 0 && run->has_stored && !run->has_guessed && !region->watched;
    return !region->read_only && !is_only_loaded;
}

/*
 * Launches that fill a buffer between them cannot overwrite each other, unless they leave a gap.
 * But one that is read in between may be a workspace, of which only a part is used again and again.
 */
static bool adds_to_earlier(const Region *region, uint64_t stored)
{
    const Computed *computed = &region->computed;
    return computed->is_partial && !computed->was_loaded && stored != SAMPLE_UNBOUNDED &&
           computed->most_stored <= region->size + stored / RAGGED_SHARE;
}

/* Where blocks affect each other, nothing that they store is right unless all ran on real values.
 */
static void settle_region(Sampler *sampler, Region *region, bool is_exact)
{
    const Run *run = &sampler->run;
    SampleReport *report = &sampler->report;
    Computed *computed = &region->computed;
    computed->most_loaded = estimate_add(computed->most_loaded, estimate(run, computed->loaded));
    if (region->freed || (computed->stored.sum == 0 && (is_exact || !may_be_stored(run, region)))) {
        return;
    }
    uint64_t stored = estimate(run, computed->stored);
    computed->most_stored = estimate_add(computed->most_stored, stored);
    if (computed->known.count > 0 && computed->stored.sum + computed->loaded.sum == 0 &&
        !run->has_guessed) {
        report->has_exposed = true; /* or an idle launch could hide any wrong value */
    } else if (!is_exact && !adds_to_earlier(region, stored)) {
        report->has_dropped |= computed->known.count > 0 && computed->loaded.sum == 0;
        computed_forget(computed);
    }
    report->host_guessed |= !is_exact && region_is_mapped(region);
    if (computed->is_partial && (is_exact || !run->launch->program->communicates)) {
        ranges_take(&computed->known, &computed->clean);
        ranges_settle(&computed->known);
    }
    ranges_free(&computed->clean);
}

static void report_launch(SampleReport *report, const Run *run)
{
    const Launch *launch = run->launch;
    report->has_partial |= run->finished < run->blocks;
    report->has_guessed |= run->has_guessed || (!run->is_whole && launch->program->communicates);
    report->most_flops = estimate_add(report->most_flops, estimate(run, run->flops));
    double effort = (double)run->spent / (double)run->finished * (double)run->blocks;
    report->whole_effort =
        estimate_add(report->whole_effort, effort < 0x1p53 ? (uint64_t)effort : SAMPLE_UNBOUNDED);
}

void sampler_end_launch(Sampler *sampler, Launch *launch)
{
    Run *run = &sampler->run;
    bool is_exact = run->finished == run->blocks && !run->has_guessed;
    /* A block that has guessed an index may well fault where a real one would not. */
    FindingKind fault = launch->fault.kind;
    if (fault == FINDING_HANG ||
        (run->has_guessed && fault != FINDING_NONE && fault != FINDING_UNDECIDED)) {
        launch->fault = (Finding){0};
        sampler->report.has_excused |= fault != FINDING_HANG;
        sampler->report.has_cut |= run->finished == 0 && run->has_stored;
    }
    if (!is_exact) {
        enlist_arguments(sampler, launch);
    }
    if (!is_exact && !run->has_stored) {
        enlist_outputs(sampler);
    }
    for (size_t i = 0; i < run->region_count; i++) {
        settle_region(sampler, run->regions[i], is_exact);
    }
    report_launch(&sampler->report, run);
    sampler->left -= MIN(sampler->left, run->spent);
    arena_free(&run->arena);
}
