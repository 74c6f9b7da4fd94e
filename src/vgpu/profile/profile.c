/* Begins a launch's counts, and at its end scales them to the grid and adds them to their lines. */
#include "base/file.h"
#include "base/text.h"
#include "vgpu/exec/sampler.h"
#include "vgpu/profile/state.h"

#include <stdlib.h>

enum { MOST_CHOSEN = MAX_BLOCK_KINDS + 96 };

Profiler *profile_create(void)
{
    return allocate_zeroed(sizeof(Profiler));
}

void profile_destroy(Profiler *profile)
{
    if (profile) {
        reuse_free(&profile->used);
        arena_free(&profile->arena);
        free(profile);
    }
}

static const Listing *find_listing(Profiler *profile, const Launch *launch)
{
    for (size_t i = 0; i < profile->listing_count; i++) {
        if (profile->listings[i]->program == launch->program) {
            return profile->listings[i];
        }
    }
    const Listing *listing =
        listing_create(&profile->arena, launch->program, launch->model->architecture);
    return *ARENA_PUSH(&profile->arena, profile->listings, profile->listing_count) = listing;
}

static void choose_blocks(Counting *counting, Launch *launch)
{
    uint64_t key = sampler_launch_key(launch->sampler);
    uint64_t numbers[MOST_CHOSEN];
    size_t needed = 0;
    census_take(&counting->census, &counting->arena, launch, counting->listing, key);
    size_t count = census_choose(&counting->census, key, numbers, COUNT_OF(numbers), &needed);
    sampler_follow(launch, numbers, count, needed);
}

void profile_begin_launch(Profiler *profile, Launch *launch)
{
    const Program *program = launch->program;
    Counting *counting = &profile->counting;
    *counting = (Counting){.listing = find_listing(profile, launch)};
    counting->alignments = ARENA_NEW(&counting->arena, Alignment, program->length);
    LaunchCounts *counts = &counting->counts;
    text_copy(counts->name, sizeof counts->name, program->name);
    memcpy(counts->grid, launch->grid, sizeof counts->grid);
    memcpy(counts->block, launch->block, sizeof counts->block);
    counts->registers = program->needs.registers;
    counts->spilled_bytes = program->needs.spilled_bytes;
    counts->shared_bytes = (uint32_t)(program->static_shared_bytes + launch->dynamic_shared_bytes);
    counts->communicates = program->communicates;
    counts->is_librarys = launch->is_librarys;
    if (launch->sampler) {
        choose_blocks(counting, launch);
    }
}

/* Lines beyond the table's size share its last row, which has no place. */
static Activity *find_line(Profiler *profile, const char *kernel, const PtxLocation *location)
{
    bool has_place = location && location->file;
    char file[sizeof profile->lines->file];
    text_copy(file, sizeof file, has_place ? path_name(location->file) : "");
    int number = has_place ? location->line : 0;
    for (size_t i = profile->line_count; i-- > 0;) {
        LineCounts *line = &profile->lines[i];
        if (line->line == number && text_equal(line->kernel, kernel) &&
            text_equal(line->file, file)) {
            return &line->activity;
        }
    }
    profile->line_count = MIN(profile->line_count + 1, MAX_LINES);
    LineCounts *line = &profile->lines[profile->line_count - 1];
    bool is_last = profile->line_count == MAX_LINES;
    text_copy(line->kernel, sizeof line->kernel, is_last ? "(other lines)" : kernel);
    text_copy(line->file, sizeof line->file, is_last ? "" : file);
    line->line = is_last ? 0 : number;
    return &line->activity;
}

static void add_accesses(Activity *activity, AccessClass which, const AccessCounts *counts)
{
    doubles_add(&activity->accesses[which], counts, sizeof *counts, 1);
    activity->pipes[PIPE_LSU] += counts->wavefronts > 0 ? counts->requests : 0;
    activity->pipes[PIPE_WAVEFRONTS] += counts->wavefronts;
}

/* `runs` is given apart, since the prologue stands for a run by every warp. */
static Activity activity_of(const Step *step, const Site *sites, const Site *site, double runs)
{
    Activity activity = {.instructions = runs,
                         .threads = site->runs ? (double)site->threads : runs * WARP_LANES,
                         .divergent_branches = (double)site->divergent_branches,
                         .flops = (double)site->work.flops,
                         .bytes_read = (double)site->work.bytes_read,
                         .bytes_written = (double)site->work.bytes_written};
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
        activity.pipes[pipe] = step->pipes[pipe] * (pipe >= PIPE_TENSOR ? activity.flops : runs);
    }
    double issued = step->predicated_by ? (double)sites[step->predicated_by - 1].runs : runs;
    activity.pipes[PIPE_ISSUE] =
        step->pipes[PIPE_ISSUE] * (MAX(issued, runs) - (double)site->joined);
    add_accesses(&activity, GLOBAL_LOAD + (AccessClass)site->global_kind, &site->global);
    add_accesses(&activity, SHARED_LOAD + (AccessClass)site->shared_kind, &site->shared);
    if (step->kind == STEP_LOCAL) {
        double wavefronts = activity.pipes[PIPE_WAVEFRONTS];
        activity.accesses[LOCAL_ACCESS] = (AccessCounts){
            .requests = runs, .wavefronts = wavefronts, .least_wavefronts = wavefronts};
    }
    return activity;
}

/* Outside any loop, though a warp that has split may run it twice. */
static bool is_straight(const Site *site, uint64_t warps)
{
    return site->runs > 0 && site->runs <= 2 * warps;
}

/* Warps drift apart in long code that has no loop, and then each has to fetch it for itself. */
static double share_fetched(const Listing *listing, const Site *sites, uint64_t warps)
{
    enum { CACHED_INSTRUCTIONS = 1024 };
    double length = 0;
    for (size_t i = 0; i < listing->program->length; i++) {
        length += is_straight(&sites[i], warps) ? listing->steps[i].pipes[PIPE_ISSUE] : 0;
    }
    return 1 - CACHED_INSTRUCTIONS / MAX(length, CACHED_INSTRUCTIONS);
}

static void add_kind(Profiler *profile, const Launch *launch, const KindTally *kind, double weight)
{
    const Program *program = launch->program;
    const Listing *listing = profile->counting.listing;
    LaunchCounts *counts = &profile->counting.counts;
    uint64_t warps = kind->blocks * launch_block_warps(launch);
    double fetched = share_fetched(listing, kind->sites, warps);
    for (size_t i = 0; i < program->length; i++) {
        const Instruction *instruction = &program->code[i];
        bool is_prologue = instruction >= program->prologue && instruction < program->entry;
        uint64_t runs = is_prologue ? warps : kind->sites[i].runs;
        Activity activity =
            activity_of(&listing->steps[i], kind->sites, &kind->sites[i], (double)runs);
        activity.pipes[PIPE_FETCH] =
            is_straight(&kind->sites[i], warps) ? fetched * activity.pipes[PIPE_ISSUE] : 0;
        doubles_add(&counts->activity, &activity, sizeof activity, weight);
        if (runs > 0) {
            doubles_add(find_line(profile, counts->name, instruction->source->location), &activity,
                        sizeof activity, weight);
        }
    }
    doubles_add(&counts->chain, &kind->totals.chain, sizeof(Chain),
                weight / (double)volume(launch->grid));
    doubles_add(&counts->reuse, &kind->totals.reuse, sizeof(Reuse), weight);
    for (uint32_t i = 0; i < counts->buffer_count; i++) {
        doubles_add(&counts->buffers[i].traffic, &kind->totals.traffic[i], sizeof(BufferTraffic),
                    weight);
    }
}

/* ptxas says how many spills it made, but not where. They are taken to run as often as the rest. */
static void add_spills(LaunchCounts *counts, const Program *program)
{
    double spills = (double)counts->spilled_bytes / sizeof(uint32_t) *
                    counts->activity.instructions / (double)program->length;
    AccessCounts local = {.requests = spills, .wavefronts = spills, .least_wavefronts = spills};
    add_accesses(&counts->activity, LOCAL_ACCESS, &local);
    counts->activity.pipes[PIPE_ISSUE] += spills;
}

static void add_launch(Profiler *profile, const LaunchCounts *counts)
{
    profile->has_more_launches |= profile->launch_count == MAX_PROFILED_LAUNCHES;
    if (!profile->has_more_launches) {
        *ARENA_PUSH(&profile->arena, profile->launches, profile->launch_count) = *counts;
    }
}

static bool is_misled(Counting *counting, const Launch *launch, bool is_whole)
{
    bool has_odd_values = sampler_has_guessed(launch->sampler) ||
                          (!is_whole && decisions_take_tickets(counting->listing));
    return has_odd_values && decisions_follow_memory(&counting->arena, counting->listing);
}

void profile_end_launch(Profiler *profile, const Launch *launch)
{
    Counting *counting = &profile->counting;
    LaunchCounts *counts = &counting->counts;
    for (size_t i = 0; i < counting->block_count; i++) {
        counting_end_block(counting, counting->blocks[i]);
    }
    double blocks = (double)volume(launch->grid);
    bool is_whole = !launch->sampler || (double)counts->sampled_blocks == blocks;
    counts->is_cut = launch->fault.kind != FINDING_NONE;
    for (unsigned i = 0; i < MAX(counting->census.kind_count, 1); i++) {
        const KindTally *kind = &counting->kinds[i];
        double size = counting->census.kinds[i].share * blocks;
        counts->is_cut |= kind->blocks == 0;
        if (kind->blocks > 0) {
            add_kind(profile, launch, kind, is_whole ? 1 : MAX(size / (double)kind->blocks, 1));
        }
    }
    add_spills(counts, launch->program);
    if (launch->sampler) {
        counts->is_misled = is_misled(counting, launch, is_whole);
        add_launch(profile, counts);
    }
    census_free(&counting->census);
    arena_free(&counting->arena);
}

void profile_note_operator(Profiler *profile, const char *name, uint64_t flops, uint64_t bytes,
                           ProductPrecision precision)
{
    LaunchCounts counts = {.kind = WORK_LIBRARY,
                           .precision = precision,
                           .activity = {.flops = (double)flops, .bytes_read = (double)bytes}};
    text_copy(counts.name, sizeof counts.name, name);
    if (profile) {
        add_launch(profile, &counts);
    }
}

void profile_note_copy(Profiler *profile, uint64_t bytes_read, uint64_t bytes_written)
{
    LaunchCounts counts = {
        .kind = WORK_COPY,
        .activity = {.bytes_read = (double)bytes_read, .bytes_written = (double)bytes_written}};
    text_copy(counts.name, sizeof counts.name, bytes_read ? "memcpy" : "memset");
    if (profile) {
        add_launch(profile, &counts);
    }
}

void profile_report(const Profiler *profile, DeviceReport *report)
{
    report->line_count = profile ? profile->line_count : 0;
    report->profiled_launches = profile ? profile->launch_count : 0;
    report->has_unprofiled_launches = profile && profile->has_more_launches;
}

const LineCounts *profile_lines(const Profiler *profile)
{
    return profile ? profile->lines : NULL;
}

const LaunchCounts *profile_launches(const Profiler *profile)
{
    return profile ? profile->launches : NULL;
}
