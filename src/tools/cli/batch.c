/* kernvet batch */
#include "tools/cli/cli.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "tools/batch/batch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JOBS = 1 << 16, LOG_SECONDS = 60 };

typedef struct {
    const char *out;
    const char *problems;
    const char *ray;
    uint64_t jobs;
    Manifest manifest;
    bool no_time;
} Settings;

static bool read_jobs(const char *value, void *target)
{
    return read_seed(value, target) && *(uint64_t *)target - 1 < MAX_JOBS;
}

static bool read_shard(const char *value, void *target)
{
    Manifest *manifest = target;
    char *end = NULL;
    uint64_t count = 0;
    manifest->shard = strtoull(value, &end, 10);
    bool read = end != value && *end == '/' && read_seed(end + 1, &count);
    manifest->shard_count = count;
    return read && manifest->shard < count;
}

static const Flag flags[] = {
    {"--out", "FILE", "gets a line of JSON for each job", read_text, offsetof(Settings, out)},
    {"--jobs", "N", "how many to check at once (default: one for each core)", read_jobs,
     offsetof(Settings, jobs)},
    {"--no-time", NULL, "stop before timing", read_switch, offsetof(Settings, no_time)},
    {"--problems", "FOLDER", "KernelBench's problems, for a run folder", read_text,
     offsetof(Settings, problems)},
    {"--shard", "I/N", "do every Nth job, from the Ith on; I counts from 0", read_shard,
     offsetof(Settings, manifest)},
    {"--ray", "ADDRESS", "run on that Ray cluster; auto is the one that is running here", read_text,
     offsetof(Settings, ray)},
};

static const Syntax syntax = {
    "usage: kernvet batch MANIFEST.jsonl --out RESULTS.jsonl [flags] [-- flags of verify]\n\n"
    "Each line of MANIFEST is {\"id\": ..., \"problem\": ..., \"candidate\": ...}; or it is a\n"
    "KernelBench run folder. The same command again goes on where it stopped,\n"
    "and runs a job anew if its candidate, problem or flags have changed.\n"
    "Exits 0 once every job has its line, whatever the verdicts.",
    flags, COUNT_OF(flags)};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
    interrupted = number;
}

typedef struct {
    double started;
    double shown;
    bool is_terminal;
} Display;

static bool show_progress(void *context, size_t done, size_t total)
{
    Display *display = context;
    double now = clock_seconds();
    if (now - display->shown >= (display->is_terminal ? 0.5 : LOG_SECONDS)) {
        display->shown = now;
        fprintf(stderr, "%s%zu of %zu done", display->is_terminal ? "\r\033[K" : "", done, total);
        if (done > 0 && done < total) {
            long left = (long)((now - display->started) / (double)done * (double)(total - done));
            fprintf(stderr, "; about %ld:%02ld:%02ld left", left / 3600, left / 60 % 60, left % 60);
        }
        fputs(display->is_terminal ? "" : "\n", stderr);
    }
    return !interrupted;
}

static void print_counts(const char *verdict, json_t *counts)
{
    const char *name = NULL;
    json_t *count = NULL;
    long long total = 0;
    char parts[1024] = "";
    json_object_foreach(counts, name, count)
    {
        text_append(parts, sizeof parts, "%s%s %lld", total ? ", " : ": ", name,
                    json_integer_value(count));
        total += json_integer_value(count);
    }
    text_sanitize(parts, sizeof parts);
    printf("%8lld %s%s\n", total, verdict, parts);
}

static void print_accepted(const Tally *tally)
{
    const char *separator = "; stated shape: ";
    printf("%8zu accepted: %zu timed", tally->accepted, tally->timed);
    for (int reach = REACHED_WHOLE; reach >= REACHED_NONE; reach--) {
        if (tally->reached[reach] > 0) {
            printf("%s%s %zu", separator, reach_name((ShapeReach)reach), tally->reached[reach]);
            separator = ", ";
        }
    }
    putchar('\n');
}

static void print_summary(const Tally *tally)
{
    static const double thresholds[] = FAST_THRESHOLDS;
    print_accepted(tally);
    print_counts("rejected", tally->rejected);
    print_counts("undecided", tally->undecided);
    for (size_t i = 0; tally->timed > 0 && i < COUNT_OF(thresholds); i++) {
        printf("fast_%g %.3f%s", thresholds[i], (double)tally->fast[i] / (double)tally->lines,
               i + 1 < COUNT_OF(thresholds) ? ", " : "\n");
    }
}

/* A manifest's paths start at its folder. */
static bool enter_folder(Arena *arena, const char *manifest, Error *error)
{
    return !path_is_file(manifest) || text_starts_with(manifest, "/dev/") ||
           chdir(path_folder(arena, manifest)) == 0 ||
           error_set(error, ERROR_INPUT, "cannot enter the folder of %s: %s", manifest,
                     strerror(errno));
}

static bool run(Arena *arena, Settings *settings, const char *manifest, Batch *batch, Error *error)
{
    if (!manifest_open(batch->manifest, manifest, settings->problems, error) ||
        !ledger_open(batch->ledger, path_join(arena, current_folder(arena), settings->out),
                     error) ||
        !enter_folder(arena, manifest, error)) {
        return false;
    }
    batch->executor = settings->ray ? executor_open_ray(settings->ray, settings->jobs, error)
                                    : executor_open_local(settings->jobs, error);
    if (!batch->executor) {
        return false;
    }
    Display display = {clock_seconds(), clock_seconds(), isatty(STDERR_FILENO)};
    batch->progress = show_progress;
    batch->context = &display;
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    bool finished = batch_run(batch, error);
    batch->context = NULL;
    batch->executor->close(batch->executor);
    fputs(display.is_terminal ? "\r\033[K" : "", stderr);
    if (batch->ledger->replaced > 0) {
        fprintf(stderr,
                "%zu lines were for another candidate, problem or flags; they are now in the "
                "file that ends in " REPLACED_SUFFIX "\n",
                batch->ledger->replaced);
    }
    print_summary(&batch->ledger->tally);
    return finished;
}

int command_batch(Arena *arena, char **arguments)
{
    Settings settings = {.manifest.shard_count = 1};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count != 1 || !settings.out) {
        return cli_wrong_call("expected kernvet batch MANIFEST.jsonl --out RESULTS.jsonl");
    }
    if (parsed.rest && !verify_takes_flags(arena, parsed.rest)) {
        return EXIT_WRONG_CALL;
    }
    Ledger ledger = {0};
    Batch batch = {.manifest = &settings.manifest, .ledger = &ledger};
    for (char **word = parsed.rest; word && *word; word++) {
        words_add(arena, &batch.flags, *word);
    }
    if (settings.no_time) {
        words_add(arena, &batch.flags, "--no-time");
    }
    Error error;
    bool finished = run(arena, &settings, parsed.words[0], &batch, &error);
    ledger_close(&ledger);
    manifest_close(&settings.manifest);
    return finished ? EXIT_SUCCESS : cli_fail(&error);
}
