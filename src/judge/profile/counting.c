#include "judge/profile/counting.h"

#include "base/text.h"
#include "judge/checks/checks.h"
#include "judge/contest/contest.h"
#include "judge/profile/needs.h"
#include "judge/scale/scale.h"
#include "judge/verify.h"

#include <stdlib.h>

/* In warp instructions: a block that needs more is cut short. Most launches take far fewer. */
enum { EFFORT = 100000000 };

/* The worker copies what a Python candidate returns into the outputs. That is not its work. */
static size_t count_own_launches(const Runner *runner, size_t count)
{
    for (size_t i = 0; runner->python && i < runner->problem->argument_count; i++) {
        bool is_delivery = runner->problem->arguments[i].role == ROLE_OUT && count > 0 &&
                           runner->gpu.launches[count - 1].kind == WORK_COPY &&
                           runner->gpu.launches[count - 1].activity.bytes_read > 0;
        count -= is_delivery;
    }
    return count;
}

static void take_counts(Arena *arena, const Runner *runner, const LargeCall *call,
                        CallCounts *counts)
{
    const DeviceReport *report = &call->outcome.device;
    LaunchCounts *launches = ARENA_NEW(arena, LaunchCounts, report->profiled_launches + 1);
    for (uint32_t i = 0; i < report->profiled_launches; i++) {
        launches[i] = runner->gpu.launches[i];
    }
    *counts = (CallCounts){.card = card_of(runner->target.architecture),
                           .launches = launches,
                           .launch_count = count_own_launches(runner, report->profiled_launches),
                           .has_more_launches = report->has_unprofiled_launches,
                           .lines = call->lines,
                           .line_count = report->line_count,
                           .host_bytes = (double)(report->bytes_to_host + report->bytes_from_host)};
    counts->host_guessed = report->sample.host_guessed;
    needs_note_stated(runner->problem, &call->inputs.shape, counts);
}

/* Only a problem's own code can make inputs that keep its promises, and only then is it needed. */
static bool needs_reference(const Problem *problem)
{
    return problem->generator || problem->prepare;
}

/*
 * A Python candidate's first call also sets it up, and is never the one that is timed. It is made
 * as a verification's first sample is, so that it gives no sign of what is to come.
 */
static bool call_twice(Arena *arena, Scale *scale, LargeCall *call, CallCounts *counts)
{
    if (scale->runner.python && !large_run(scale, call, EFFORT_FOR_STATED, false)) {
        return false;
    }
    bool has_guessed = call->outcome.device.sample.host_guessed;
    call->lines = ARENA_NEW(arena, LineCounts, MAX_LINES);
    if (!large_run(scale, call, EFFORT, false)) {
        return false;
    }
    take_counts(arena, &scale->runner, call, counts);
    counts->host_guessed |= has_guessed;
    return true;
}

static void count_call(Arena *arena, Judge *judge, const Shape *shape, CallCounts *counts)
{
    Scale scale = {
        .judge = judge, .problem = judge->problem, .runner = runner_like(&judge->candidate)};
    scale.runner.is_sparse = true;
    runner_stop(&judge->candidate);
    Tile tile = {0};
    LargeCall call = {0};
    bool has_tile = needs_reference(judge->problem) && tile_find(&scale, shape, &tile);
    if (!judge->stopped && large_prepare(&scale, &call, shape, has_tile ? &tile : NULL)) {
        if (!call_twice(arena, &scale, &call, counts) &&
            sample_answer_fault(&scale, &call, &(StatedShape){.shape = *shape})) {
            Error error = call.outcome.fault.error;
            error.kind = error.kind == ERROR_CANDIDATE ? ERROR_LIMIT : error.kind;
            judge_stop(judge, &error);
        }
    }
    large_free(&call);
    repetition_free(&tile.small);
    runner_stop(&scale.runner);
    arena_free(&scale.arena);
}

static bool has_device_code(const char *source, Error *error)
{
    Language language = LANGUAGE_C;
    return language_of(source, &language, error) &&
           (language != LANGUAGE_C ||
            error_set(error, ERROR_INPUT, "%s is C, and only GPU code can be profiled", source));
}

bool counting_run(Arena *arena, const Problem *problem, const VerifyOptions *options,
                  const Shape *shape, bool of_baseline, CallCounts *counts, Error *error)
{
    VerifyOptions own = *options;
    own.candidate = of_baseline ? options->baseline : options->candidate;
    own.target.kind = DEVICE_VIRTUAL;
    own.no_time = true;
    problem = of_baseline ? baseline_problem(arena, problem, own.candidate) : problem;
    Result *result = ARENA_NEW(arena, Result, 1);
    Judge *judge =
        has_device_code(own.candidate, error) ? judge_open(problem, &own, result, error) : NULL;
    if (!judge) {
        return false;
    }
    judge->random = random_stream(own.seed, "profile");
    judge->repeated = *shape;
    (needs_reference(problem) ? check_build : build_candidate_alone)(judge);
    if (!judge->stopped && result->verdict != VERDICT_REJECTED) {
        count_call(arena, judge, shape, counts);
    }
    if (result->verdict == VERDICT_REJECTED) {
        *error = result->checks[result->failed].finding;
        error->kind = of_baseline ? ERROR_INPUT : ERROR_CANDIDATE;
    } else if (error->kind == ERROR_NONE) {
        *error = result->undecided;
    }
    judge_close(judge);
    if (error->kind == ERROR_NONE &&
        forecast_call(arena, counts).withheld == WITHHELD_UNACCOUNTED) {
        counts->needed_bytes = needs_find_bytes(arena, problem, &own, shape);
    }
    return error->kind == ERROR_NONE;
}
