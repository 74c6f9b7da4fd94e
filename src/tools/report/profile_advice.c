/* Advice says what was seen, and what to try. */
#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/profile.h"

#include <math.h>

static const struct {
    const char *name;
    const char *words;
} resources[RESOURCE_COUNT] = {
#define AS_ROW(name, spelling, words) {spelling, words},
    RESOURCES(AS_ROW)
#undef AS_ROW
};

const char *resource_name(Resource resource)
{
    return resources[resource].name;
}

const char *resource_words(const char *name)
{
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (text_equal(resources[resource].name, name)) {
            return resources[resource].words;
        }
    }
    return name;
}

static json_t *advice(const char *kind, json_t *seen, const char *remedy)
{
    return json_pack("{s:s, s:o, s:s}", "kind", kind, "seen", seen, "try", remedy);
}

static const char *remedy_for(Resource resource)
{
    switch (resource) {
    case RESOURCE_DRAM:
        return "only moving fewer bytes helps: fuse passes, or keep what is read twice on the chip";
    case RESOURCE_L2:
        return "give each block a larger tile, so that fewer blocks fetch the same data";
    case RESOURCE_L1:
        return "load 16 bytes at a time, and use each value for several outputs while it is in a "
               "register";
    case RESOURCE_SHARED:
        return "give each thread a tile of outputs in registers, and read 16 bytes at a time";
    case RESOURCE_ATOMICS: return "sum within the warp and the block first, and then update once";
    case RESOURCE_FMA:
        return "use tensor cores if the precision allows, or an algorithm with fewer FLOP";
    case RESOURCE_FETCH: return "unroll less, so that the code fits in the instruction cache";
    case RESOURCE_FP16: return "use half2, or tensor cores";
    case RESOURCE_FP64: return "look for a double that was meant as a float, such as 0.5 for 0.5f";
    case RESOURCE_XU:
        return "move divisions, special functions and conversions out of the loop, or multiply by "
               "a reciprocal";
    case RESOURCE_TENSOR:
        return "it is near the card's limit, unless a narrower type or a later instruction will do";
    case RESOURCE_LATENCY:
        return "have more loads in flight: unroll, load 16 bytes at a time, prefetch, or run more "
               "warps";
    default: return "move index arithmetic out of the loop, and give each thread more elements";
    }
}

static json_t *resource_advice(const Forecast *forecast, const LineForecast *line)
{
    const Activity *activity = &line->line->activity;
    Arena arena = {0};
    AccessCounts global = activity_sum(activity, GLOBAL_LOAD);
    const char *amount =
        arena_format(&arena, "it issues %.3g warp instructions", activity->pipes[PIPE_ISSUE]);
    if (line->resource <= RESOURCE_L2) {
        amount = arena_format(&arena, "it moves %s past L1",
                              describe_bytes(&arena, global.new_sectors * SECTOR_BYTES));
    } else if (line->resource <= RESOURCE_ATOMICS || global.requests > 0) {
        amount = arena_format(&arena, "it makes %.3g requests", activity->pipes[PIPE_LSU]);
    }
    json_t *seen = json_sprintf("%s, and its time on the %s goes to %s", amount,
                                forecast->counts.card->name, resources[line->resource].words);
    arena_free(&arena);
    return advice(resource_name(line->resource), seen, remedy_for(line->resource));
}

json_t *line_advice_json(const Forecast *forecast, const LineForecast *line)
{
    const Activity *activity = &line->line->activity;
    const AccessCounts *access = &activity->accesses[line->access];
    const char *what = access_class_words(line->access);
    switch (line->kind) {
    case ADVICE_UNCOALESCED:
        return advice(
            "uncoalesced",
            json_sprintf(
                "its %s is not coalesced: it touches %.1f sectors a request, where %.1f would do",
                what, access->sectors / access->requests, access->least_sectors / access->requests),
            "let threadIdx.x run along the contiguous axis, or stage the tile in shared memory");
    case ADVICE_BANK_CONFLICTS:
        return advice("bank_conflicts",
                      json_sprintf("its %s has bank conflicts: it takes %.1f wavefronts a request, "
                                   "where %.1f would do",
                                   what, access->wavefronts / access->requests,
                                   access->least_wavefronts / access->requests),
                      line->access == SHARED_ATOMIC
                          ? remedy_for(RESOURCE_ATOMICS)
                          : "pad each row of the tile, or swizzle its columns, so that a warp's "
                            "lanes meet different banks");
    case ADVICE_LOCAL_MEMORY:
        return advice("local_memory",
                      json_sprintf("it makes %.3g requests to local memory",
                                   activity->accesses[LOCAL_ACCESS].requests),
                      "index a thread's arrays by constants, as full unrolling does, so that they "
                      "stay in registers");
    case ADVICE_DIVERGENCE:
        return advice(
            "divergence",
            json_sprintf("only %.1f of a warp's 32 threads run it",
                         activity->threads / activity->instructions),
            "share the work among the whole warp, and make blocks a multiple of 32 threads");
    default: return resource_advice(forecast, line);
    }
}

const char *occupancy_limit(const Card *card, const KernelForecast *kernel)
{
    const GpuModel *model = gpu_model(card->architecture);
    const LaunchCounts *launch = kernel->first;
    uint64_t threads = launch_threads(launch);
    int most = gpu_blocks_per_multiprocessor(model, threads, 0, 0);
    if (kernel->estimate.resident_blocks >= most) {
        return most == model->blocks_per_multiprocessor ? "blocks" : "warps";
    }
    int by_registers = gpu_blocks_per_multiprocessor(model, threads, launch->registers, 0);
    return by_registers == kernel->estimate.resident_blocks ? "registers" : "shared";
}

static json_t *grid_advice(const Card *card, const KernelForecast *kernel)
{
    const Estimate *estimate = &kernel->estimate;
    int multiprocessors = gpu_model(card->architecture)->multiprocessors;
    double blocks = launch_blocks(kernel->first);
    double each = blocks / multiprocessors;
    if (estimate_limit(estimate->blame) == RESOURCE_LAUNCH) {
        return kernel->launches > 1
                   ? advice(
                         "launch",
                         json_sprintf("its %zu launches cost more than its work", kernel->launches),
                         "do more in each launch, or fuse it with its neighbours")
                   : NULL;
    }
    if (each / ceil(each) < 0.75 && estimate_limit(estimate->blame) != RESOURCE_DRAM) {
        return advice("few_blocks",
                      json_sprintf("its %.0f blocks keep the %d multiprocessors only %.0f%% busy",
                                   blocks, multiprocessors, 100 * each / ceil(each)),
                      "split the work among more blocks");
    }
    if (estimate->blame[RESOURCE_BLOCKS] > estimate->seconds / 4) {
        return advice("blocks",
                      json_sprintf("starting its %.0f blocks takes as long as their work", blocks),
                      "give each block more to do");
    }
    if (estimate->blame[RESOURCE_LATENCY] > estimate->seconds / 4 && estimate->occupancy <= 0.5 &&
        estimate->waves >= 1) {
        return advice("occupancy",
                      json_sprintf("it waits for %.0f%% of its time, at an occupancy of %.0f%%",
                                   100 * estimate->blame[RESOURCE_LATENCY] / estimate->seconds,
                                   100 * estimate->occupancy),
                      "make room for more warps: blocks of 128 to 256 threads, fewer registers, or "
                      "less shared memory");
    }
    return NULL;
}

json_t *kernel_advice_json(const Card *card, const KernelForecast *kernel)
{
    json_t *list = json_array();
    json_array_append_new(list, grid_advice(card, kernel));
    if (kernel->first->spilled_bytes > 0) {
        json_array_append_new(
            list, advice("spills",
                         json_sprintf("ptxas spills registers, with %u bytes of stores and loads",
                                      kernel->first->spilled_bytes),
                         "keep fewer values at once, or loosen __launch_bounds__"));
    }
    return list;
}
