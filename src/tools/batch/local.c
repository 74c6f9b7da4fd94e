/* Each run is a process of its own, so that a job cannot cost more than itself. */
#include "tools/batch/executor.h"

#include "base/file.h"
#include "base/process.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "run/build/cache.h"
#include "run/call/nursery.h"
#include "run/call/target.h"
#include "run/sandbox/scratch.h"
#include "tools/child/child.h"
#include "tools/report/no_verdict.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 5000 };

typedef struct {
    Arena arena;
    Process process;
    const char *folder; /* of the result, and of a source that has no file */
} Run;

typedef struct {
    Executor executor;
    Arena arena;
    const char *cache;
    Run *runs;
    Nursery nursery; /* shared by all runs */
} Local;

static const char *result_path(Run *run)
{
    return path_join(&run->arena, run->folder, "result");
}

static bool start(Executor *executor, size_t slot, const Job *job, const Words *flags, Error *error)
{
    Local *local = (Local *)executor;
    Run *run = &local->runs[slot];
    run->folder = scratch_create(&run->arena, local->cache, error);
    if (!run->folder) {
        return false;
    }
    const char *candidate = job->candidate;
    if (job->source) {
        candidate = path_join(&run->arena, run->folder, candidate);
        /* If its name is no good, verify says that it is missing. */
        file_write(candidate, job->source, strlen(job->source), &(Error){0});
    }
    const char *first[] = {path_beside_program(&run->arena, "kernvet"), "verify"};
    const char *last[] = {"--json", result_path(run), "--", job->problem, candidate, NULL};
    Words command = {0};
    words_add_all(&run->arena, &command, (Words){first, COUNT_OF(first)});
    words_add_all(&run->arena, &command, *flags);
    words_add_all(&run->arena, &command, (Words){last, COUNT_OF(last)});
    bool is_one_of_many = job->stage == STAGE_GATE && !getenv("KERNVET_THREADS");
    /* Not before a job needs it: C and CUDA users may have no Python. */
    if (path_is_python(job->candidate) || path_is_python(job->problem)) {
        nursery_open(&local->nursery);
    }
    ProcessOptions options = {.arguments = command.items};
    const char *settings[5] = {"KERNVET_HISTORY=off", child_news_setting(&run->arena, run->folder)};
    settings[2] = is_one_of_many ? "KERNVET_THREADS=1" : NULL;
    settings[2 + is_one_of_many] = nursery_bequeath(&local->nursery, &run->arena, &options);
    options.environment = settings;
    return process_start(&run->process, &options, error);
}

static json_t *read_result(Run *run)
{
    json_t *result = json_load_file(result_path(run), 0, NULL);
    if (result) {
        return result;
    }
    char output[1500];
    char end[128];
    process_output(&run->process, true, output, sizeof output);
    process_describe_end(&run->process, end, sizeof end);
    ChildNews news = child_news(run->folder);
    if (news.error.kind != ERROR_NONE) {
        return result_without_verdict(child_describe_error(&run->arena, &news.error),
                                      news.error.kind);
    }
    return result_without_verdict(arena_format(&run->arena, "kernvet %s: %s", end, output),
                                  process_was_killed(&run->process) ? ERROR_RESOURCES
                                                                    : ERROR_LIMIT);
}

static void release(Run *run)
{
    process_stop(&run->process);
    if (run->folder) {
        folder_remove(run->folder);
    }
    arena_free(&run->arena);
    *run = (Run){0};
}

static bool collect(Executor *executor, size_t *slot, json_t **result, Error *error)
{
    (void)error;
    Local *local = (Local *)executor;
    for (*slot = 0; *slot < executor->slots; ++*slot) {
        Run *run = &local->runs[*slot];
        if (run->process.id && process_wait(&run->process, 0)) {
            *result = read_result(run);
            if (child_news(run->folder).started_nursery) {
                nursery_open(&local->nursery);
            }
            release(run);
            return true;
        }
    }
    usleep(PAUSE_MICROSECONDS);
    return true;
}

static void close_local(Executor *executor)
{
    Local *local = (Local *)executor;
    for (size_t i = 0; i < executor->slots; i++) {
        release(&local->runs[i]);
    }
    nursery_close(&local->nursery);
    if (local->cache) {
        scratch_sweep(local->cache);
    }
    arena_free(&local->arena);
    free(local);
}

Executor *executor_open_local(size_t slots, Error *error)
{
    Local *local = allocate_zeroed(sizeof *local);
    local->cache = cache_folder(&local->arena, error);
    if (!local->cache) {
        close_local(&local->executor);
        return NULL;
    }
    scratch_sweep(local->cache);
    slots = slots ? slots : processor_count();
    local->runs = ARENA_NEW(&local->arena, Run, slots);
    int architecture = 0;
    int gpus = target_count_gpus(&architecture);
    local->executor = (Executor){slots, gpus, architecture, false, start, collect, close_local};
    return &local->executor;
}
