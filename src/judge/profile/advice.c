/* Which lines are dear, and what is wrong with each. */
#include "base/text.h"
#include "judge/profile/forecast.h"

#include <stdlib.h>

/* A row that starts within a sector takes one more than it need, which is not worth a word. */
#define WASTEFUL_RATIO 1.6

/* What a line's part of its kernel's use of a resource goes by. */
static double measure(const Card *card, const Activity *activity, Resource resource)
{
    const AccessCounts *loads = &activity->accesses[GLOBAL_LOAD];
    AccessCounts global = activity_sum(activity, GLOBAL_LOAD);
    switch (resource) {
    case RESOURCE_DRAM: return loads->new_sectors + global.least_sectors - loads->least_sectors;
    case RESOURCE_L2: return global.new_sectors;
    case RESOURCE_ATOMICS: return activity->accesses[GLOBAL_ATOMIC].requests;
    case RESOURCE_LATENCY:
        return MIN(loads->new_sectors, loads->requests) * card->l2_cycles +
               activity->pipes[PIPE_ISSUE];
    default: return estimate_cycles(card, activity, resource);
    }
}

static void diagnose(LineForecast *forecast)
{
    const Activity *activity = &forecast->line->activity;
    forecast->kind = ADVICE_RESOURCE;
    if (activity->threads < activity->instructions * WARP_LANES / 2) {
        forecast->kind = ADVICE_DIVERGENCE;
    }
    if (activity->accesses[LOCAL_ACCESS].requests > activity->pipes[PIPE_LSU] / 4) {
        forecast->kind = ADVICE_LOCAL_MEMORY;
    }
    double worst = 0;
    for (AccessClass which = GLOBAL_LOAD; which < LOCAL_ACCESS; which++) {
        const AccessCounts *access = &activity->accesses[which];
        bool is_global = which < SHARED_LOAD;
        double used = is_global ? access->sectors : access->wavefronts;
        double least = is_global ? access->least_sectors : access->least_wavefronts;
        if (used >= WASTEFUL_RATIO * least && used - least > worst) {
            worst = used - least;
            forecast->kind = is_global ? ADVICE_UNCOALESCED : ADVICE_BANK_CONFLICTS;
            forecast->access = which;
        }
    }
}

static LineForecast forecast_line(const Forecast *forecast, const LineCounts *line)
{
    const Card *card = forecast->counts.card;
    Activity whole = {0};
    double blame[RESOURCE_COUNT] = {0};
    for (size_t i = 0; i < forecast->kernel_count; i++) {
        const KernelForecast *kernel = &forecast->kernels[i];
        if (kernel->first->kind == WORK_KERNEL && text_equal(kernel->first->name, line->kernel)) {
            doubles_add(&whole, &kernel->activity, sizeof whole, 1);
            doubles_add(blame, kernel->estimate.blame, sizeof blame, 1);
        }
    }
    LineForecast result = {.line = line};
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        double all = measure(card, &whole, resource);
        blame[resource] *= all > 0 ? measure(card, &line->activity, resource) / all : 0;
        result.seconds += blame[resource];
    }
    result.resource = estimate_limit(blame);
    diagnose(&result);
    return result;
}

static int compare_lines(const void *left, const void *right)
{
    const LineForecast *first = left;
    const LineForecast *second = right;
    int order = (first->seconds < second->seconds) - (first->seconds > second->seconds);
    return order ? order : (first->line > second->line) - (first->line < second->line);
}

LineForecast *advice_for_lines(Arena *arena, const Forecast *forecast)
{
    size_t count = forecast->counts.line_count;
    LineForecast *lines = ARENA_NEW(arena, LineForecast, count + 1);
    for (size_t i = 0; i < count; i++) {
        lines[i] = forecast_line(forecast, &forecast->counts.lines[i]);
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    return lines;
}
