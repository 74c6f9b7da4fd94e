#include "tools/batch/batch.h"

#include "base/text.h"
#include "contract/gpu_model.h"
#include "tools/batch/fingerprint.h"
#include "tools/report/fields.h"
#include "tools/report/no_verdict.h"
#include "tools/report/stated.h"

#include <stdlib.h>
#include <string.h>

/* How many survivors wait before the gate pauses for them. A kill loses their gates. */
enum { WAITING_LIMIT = 32 };

typedef struct {
    const Batch *batch;
    Executor *executor;
    Job **running; /* by slot */
    Job **waiting; /* to be timed, or tried again */
    size_t running_count;
    size_t waiting_count;
    bool is_timing; /* and so starts no gate */
    bool is_read;   /* the whole manifest */
    size_t done;
    size_t total;
    Error *error;
} Schedule;

/* Whether it is for a GPU, and leaves it to us which. */
static bool is_ours_to_place(const Schedule *schedule, const Job *job)
{
    bool is_for_host = text_ends_with(job->candidate, ".c") ||
                       text_ends_with(job->candidate, ".cl") ||
                       text_ends_with(job->candidate, ".h");
    return schedule->executor->gpus > 0 && !is_for_host && !job_has_flag(job, "--device");
}

static Words flags_for_stage(const Schedule *schedule, Job *job)
{
    Words flags = {0};
    for (size_t i = 0; i < job->flags.count; i++) {
        words_add(&job->arena, &flags, job->flags.items[i]);
    }
    words_add(&job->arena, &flags, FIRST_SCHEDULED_FLAG);
    if (job->stage == STAGE_GATE) {
        words_add(&job->arena, &flags, "--no-time");
    }
    if (!is_ours_to_place(schedule, job)) {
        return flags;
    }
    int architecture = schedule->executor->architecture;
    if (job->stage != STAGE_GATE) {
        words_add(&job->arena, &flags, arena_format(&job->arena, "--device=cuda:%d", job->gpu));
        return flags;
    }
    words_add(&job->arena, &flags, "--device=virtual");
    if (gpu_model(architecture) && !job_has_flag(job, "--arch")) {
        words_add(&job->arena, &flags, arena_format(&job->arena, "--arch=sm_%d", architecture));
    }
    return flags;
}

static bool start(Schedule *schedule, Job *job)
{
    size_t slot = 0;
    while (schedule->running[slot]) {
        slot++;
    }
    schedule->running[slot] = job;
    schedule->running_count++;
    Words flags = flags_for_stage(schedule, job);
    return schedule->executor->start(schedule->executor, slot, job, &flags, schedule->error);
}

/* Takes both. If a file changed meanwhile, nobody knows which version the result is for. */
static bool finish(Schedule *schedule, Job *job, json_t *result)
{
    bool has_changed = !text_equal(job_fingerprint(job).text, job->fingerprint.text);
    bool written =
        ledger_add(schedule->batch->ledger, job->id, has_changed ? &(Hash){0} : &job->fingerprint,
                   result, schedule->error);
    schedule->done++;
    json_decref(result);
    job_free(job);
    return written;
}

/* With the flags that all jobs have before its own. */
static Job *next_job(const Batch *batch)
{
    Job *job = manifest_next(batch->manifest);
    if (job) {
        Words own = job->flags;
        job->flags = (Words){0};
        words_add_all(&job->arena, &job->flags, batch->flags);
        words_add_all(&job->arena, &job->flags, own);
    }
    return job;
}

static bool start_next_gate(Schedule *schedule)
{
    const Batch *batch = schedule->batch;
    Job *job = NULL;
    while ((job = next_job(batch)) && id_set_get(batch->ledger->done, job->id)) {
        job_free(job);
    }
    schedule->is_read = !job;
    if (!job) {
        return true;
    }
    job->fingerprint = job_fingerprint(job);
    if (job->fault) {
        return finish(schedule, job, result_without_verdict(job->fault, ERROR_INPUT));
    }
    return start(schedule, job);
}

/* GPUs time side by side, one job each. Anything else has the machine to itself. */
static bool find_room(const Schedule *schedule, Job *job)
{
    const Executor *executor = schedule->executor;
    if (executor->schedules || schedule->running_count == 0) {
        job->gpu = 0;
        return true;
    }
    for (job->gpu = 0; job->stage == STAGE_TIMING_ON_GPU && is_ours_to_place(schedule, job) &&
                       job->gpu < executor->gpus;
         job->gpu++) {
        bool is_free = true;
        for (size_t i = 0; i < executor->slots; i++) {
            const Job *other = schedule->running[i];
            is_free &= !other || (other->stage == STAGE_TIMING_ON_GPU &&
                                  is_ours_to_place(schedule, other) && other->gpu != job->gpu);
        }
        if (is_free) {
            return true;
        }
    }
    return false;
}

static bool fill_slots(Schedule *schedule)
{
    const Executor *executor = schedule->executor;
    bool started = true;
    while (started && schedule->running_count < executor->slots) {
        size_t waiting = schedule->waiting_count;
        bool is_due = executor->schedules || schedule->is_read || waiting >= WAITING_LIMIT;
        schedule->is_timing |= waiting > 0 && is_due;
        schedule->is_timing &= waiting > 0 || (!executor->schedules && schedule->running_count > 0);
        if (schedule->is_timing
                ? waiting == 0 || !find_room(schedule, schedule->waiting[waiting - 1])
                : schedule->is_read) {
            break;
        }
        started = schedule->is_timing
                      ? start(schedule, schedule->waiting[--schedule->waiting_count])
                      : start_next_gate(schedule);
    }
    return started;
}

/*
 * What follows the gate. A real GPU can also settle what the virtual one could not, and timing runs
 * a stated shape that the gate could not reach. A rejection may be due to the architecture, so it
 * is final only if the gate had the GPU's, or the one that the user asked for.
 */
static JobStage next_stage(const Schedule *schedule, const Job *job, const json_t *result)
{
    bool survives = field_is(result, "verdict", "accepted") || stated_is_all_that_lacks(result);
    bool is_timed = survives && !job_has_flag(job, "--no-time");
    bool is_unsettled = field_is(result, "verdict", "undecided") && !field(result, "error");
    if (is_ours_to_place(schedule, job)) {
        bool stands = gpu_model(schedule->executor->architecture) || job_has_flag(job, "--arch");
        is_unsettled |= field_is(result, "verdict", "rejected") && !stands;
        return is_timed || is_unsettled ? STAGE_TIMING_ON_GPU : STAGE_GATE;
    }
    if (!is_timed || field_is(result, "device.kind", "virtual")) {
        return STAGE_GATE;
    }
    return field_is(result, "device.kind", "cuda") ? STAGE_TIMING_ON_GPU : STAGE_TIMING_ON_HOST;
}

/* The GPU cannot take it, as when PyTorch is a CPU build, and the candidate had no say in that. */
static bool never_loaded(const json_t *result)
{
    return field_is(result, "undecided.cause", "toolchain") &&
           !*field_text(result, "provenance.source_sha256");
}

static bool advance(Schedule *schedule, Job *job, json_t *result)
{
    JobStage next = job->stage == STAGE_GATE ? next_stage(schedule, job, result) : STAGE_GATE;
    if (json_is_true(field(result, "undecided.retryable")) && !job->retried) {
        job->retried = true;
        json_decref(result);
    } else if (next != STAGE_GATE) {
        job->stage = next;
        job->gate_result = result;
    } else if (job->gate_result && never_loaded(result)) {
        json_decref(result);
        return finish(schedule, job, json_incref(job->gate_result));
    } else {
        return finish(schedule, job, result);
    }
    schedule->waiting[schedule->waiting_count++] = job;
    return true;
}

static bool collect(Schedule *schedule)
{
    size_t slot = 0;
    json_t *result = NULL;
    if (!schedule->executor->collect(schedule->executor, &slot, &result, schedule->error)) {
        return false;
    }
    /* A signal that stops us may have reached our children too, so their verdicts are void. */
    if (!schedule->batch->progress(schedule->batch->context, schedule->done, schedule->total)) {
        json_decref(result);
        return error_set(schedule->error, ERROR_RESOURCES,
                         "stopped; the same command goes on from here");
    }
    if (!result) {
        return true;
    }
    Job *job = schedule->running[slot];
    schedule->running[slot] = NULL;
    schedule->running_count--;
    return advance(schedule, job, result);
}

/* Counts the jobs to do, and takes out the lines of those that have changed. */
static bool take_stock(Schedule *schedule)
{
    const Batch *batch = schedule->batch;
    json_t *changed = json_object();
    for (Job *job = NULL; (job = next_job(batch)); job_free(job)) {
        if (!id_set_get(batch->ledger->done, job->id)) {
            schedule->total++;
        } else if (!ledger_stands_for(batch->ledger, job)) {
            schedule->total++;
            id_set_add(changed, job->id, json_null());
        }
    }
    manifest_rewind(batch->manifest);
    bool is_ready =
        json_object_size(changed) == 0 || ledger_set_aside(batch->ledger, changed, schedule->error);
    json_decref(changed);
    return is_ready;
}

bool batch_run(const Batch *batch, Error *error)
{
    size_t slots = batch->executor->slots;
    Arena arena = {0};
    Schedule schedule = {.batch = batch,
                         .executor = batch->executor,
                         .running = ARENA_NEW(&arena, Job *, slots),
                         .waiting = ARENA_NEW(&arena, Job *, WAITING_LIMIT + slots),
                         .error = error};
    bool going = take_stock(&schedule);
    while (going && (!schedule.is_read || schedule.running_count + schedule.waiting_count > 0)) {
        going = fill_slots(&schedule) && collect(&schedule);
    }
    for (size_t i = 0; i < slots + schedule.waiting_count; i++) {
        job_free(i < slots ? schedule.running[i] : schedule.waiting[i - slots]);
    }
    arena_free(&arena);
    return going;
}
