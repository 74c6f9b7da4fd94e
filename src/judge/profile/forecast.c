#include "judge/profile/forecast.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

/* From the errors on recorded times: see docs/evidence.md. */
#define RANGE_BELOW 1.5
#define RANGE_ABOVE 2.0
#define CLEAR_RATIO 1.5

/* A library's operators may be far slower than their roofline, so with this share a side never
 * wins. */
#define LIBRARY_SHARE 0.1

/* Of what the problem asks for, a fair sample shows at least this share. */
#define ACCOUNTED_SHARE 0.7
#define NEEDED_SHARE 0.5 /* and this of the reads, whose need is only estimated */

/* A flag or a few sums may go to the host. More than this, and it may be doing the work. */
#define MOST_HOST_BYTES 65536.0

static bool is_same_kernel(const LaunchCounts *one, const LaunchCounts *other)
{
    return one->kind == other->kind && one->is_librarys == other->is_librarys &&
           text_equal(one->name, other->name) && one->registers == other->registers &&
           one->shared_bytes == other->shared_bytes &&
           memcmp(one->grid, other->grid, sizeof one->grid) == 0 &&
           memcmp(one->block, other->block, sizeof one->block) == 0;
}

static void add_launch(Arena *arena, Forecast *forecast, const LaunchCounts *launch,
                       const Estimate *estimate)
{
    size_t index = 0;
    while (index < forecast->kernel_count &&
           !is_same_kernel(forecast->kernels[index].first, launch)) {
        index++;
    }
    if (index == forecast->kernel_count) {
        *ARENA_PUSH(arena, forecast->kernels, forecast->kernel_count) =
            (KernelForecast){.first = launch,
                             .estimate = {.resident_blocks = estimate->resident_blocks,
                                          .occupancy = estimate->occupancy,
                                          .waves = estimate->waves}};
    }
    KernelForecast *kernel = &forecast->kernels[index];
    kernel->launches++;
    kernel->sampled_blocks += launch->sampled_blocks;
    doubles_add(&kernel->activity, &launch->activity, sizeof(Activity), 1);
    kernel->estimate.seconds += estimate->seconds;
    doubles_add(kernel->estimate.demands, estimate->demands, sizeof estimate->demands, 1);
    doubles_add(kernel->estimate.blame, estimate->blame, sizeof estimate->blame, 1);
    doubles_add(&kernel->estimate.traffic, &estimate->traffic, sizeof(Traffic), 1);
    forecast->seconds += estimate->seconds;
    forecast->library_seconds +=
        launch->is_librarys ? estimate->seconds : estimate->blame[RESOURCE_LIBRARY];
    doubles_add(forecast->blame, estimate->blame, sizeof estimate->blame, 1);
}

/*
 * A census finds the blocks that a kernel picks by their numbers. Work that is hidden in any other
 * way must leave the sample short of what the problem asks for. A kernel need not read all of its
 * inputs, unless its blocks can tell each other what is left to do.
 */
static bool is_accounted_for(const CallCounts *counts)
{
    Activity all = {0};
    double by_library = 0;
    bool communicates = false;
    for (size_t i = 0; i < counts->launch_count; i++) {
        const LaunchCounts *launch = &counts->launches[i];
        doubles_add(&all, &launch->activity, sizeof all, 1);
        by_library += launch->kind == WORK_LIBRARY ? launch->activity.bytes_read : 0;
        communicates |=
            launch->communicates && (double)launch->sampled_blocks < launch_blocks(launch);
    }
    return all.flops >= ACCOUNTED_SHARE * counts->min_flops &&
           all.bytes_written + by_library >= ACCOUNTED_SHARE * counts->output_bytes &&
           all.bytes_read >= NEEDED_SHARE * counts->needed_bytes &&
           (!communicates || all.bytes_read >= ACCOUNTED_SHARE * counts->input_bytes);
}

/* A block that never ends among others that it can reach may only be waiting for them. */
static Withheld find_gap(const CallCounts *counts)
{
    if (counts->host_guessed) {
        return WITHHELD_DEPENDENT;
    }
    bool is_cut = counts->has_more_launches;
    for (size_t i = 0; i < counts->launch_count; i++) {
        const LaunchCounts *launch = &counts->launches[i];
        if (launch->is_misled || (launch->is_cut && launch->communicates)) {
            return WITHHELD_DEPENDENT;
        }
        is_cut |= launch->is_cut;
    }
    if (is_cut) {
        return WITHHELD_CUT;
    }
    if (counts->host_bytes > MOST_HOST_BYTES) {
        return WITHHELD_HOST;
    }
    return is_accounted_for(counts) ? WITHHELD_NOT : WITHHELD_UNACCOUNTED;
}

Forecast forecast_call(Arena *arena, const CallCounts *counts)
{
    Forecast forecast = {.counts = *counts, .withheld = find_gap(counts)};
    for (size_t i = 0; i < counts->launch_count; i++) {
        uint32_t cached = traffic_cached(counts->card, counts->launches, i);
        Estimate estimate = estimate_launch(counts->card, &counts->launches[i], cached);
        add_launch(arena, &forecast, &counts->launches[i], &estimate);
    }
    forecast.lines = advice_for_lines(arena, &forecast);
    return forecast;
}

double forecast_least(const Forecast *forecast)
{
    return forecast->withheld == WITHHELD_DEPENDENT ? 0 : forecast->seconds / RANGE_BELOW;
}

double forecast_most(const Forecast *forecast)
{
    return forecast->withheld == WITHHELD_NOT ? forecast->seconds * RANGE_ABOVE : INFINITY;
}

static bool leans_on_library(const Forecast *forecast)
{
    return forecast->blame[RESOURCE_LIBRARY] > LIBRARY_SHARE * forecast->seconds;
}

/* Two kernels for one problem err alike, so a gap can be clear though their ranges overlap. */
static bool is_clearly_faster(const Forecast *one, const Forecast *other)
{
    return one->withheld == WITHHELD_NOT && !leans_on_library(one) &&
           other->withheld != WITHHELD_DEPENDENT && one->seconds * CLEAR_RATIO < other->seconds;
}

Faster forecast_compare(const Forecast *candidate, const Forecast *baseline)
{
    if (is_clearly_faster(candidate, baseline)) {
        return FASTER_CANDIDATE;
    }
    return is_clearly_faster(baseline, candidate) ? FASTER_BASELINE : FASTER_UNCLEAR;
}
