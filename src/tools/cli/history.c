/* kernvet history */
#include "tools/cli/optimize.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_LIMIT = 20, PATIENCE_SECONDS = 30 };

typedef struct {
    const char *json;
    int64_t limit;
    bool source;
    bool reply;
    bool remove;
    int64_t numbers[2]; /* of the run and the attempt; 0 if not given */
} Settings;

static const Flag flags[] = {
    {"--json", "FILE", "write the list, the run, or the attempt's result; - is standard output",
     read_text, offsetof(Settings, json)},
    {"--limit", "N", "how many of the latest runs to list (default 20)", read_positive_count,
     offsetof(Settings, limit)},
    {"--source", NULL, "print only the source of the attempt, or of the run's best", read_switch,
     offsetof(Settings, source)},
    {"--reply", NULL, "print only what the model answered in the attempt", read_switch,
     offsetof(Settings, reply)},
    {"--delete", NULL, "remove the run and its attempts", read_switch, offsetof(Settings, remove)},
};

static const Syntax syntax = {
    "usage: kernvet history [RUN [ATTEMPT]] [flags]\n\n"
    "Lists the runs of verify and optimize, or one run's attempts, or shows one attempt.",
    flags, COUNT_OF(flags)};

/* 0 unless a gain was confirmed. */
static double speedup_of(const RunSummary *run)
{
    json_t *final = run->final_result ? json_loads(run->final_result, 0, NULL) : NULL;
    double speedup = record_number(final, "speed.speedup");
    json_decref(final);
    return speedup;
}

static const char *describe_state(Arena *arena, const RunSummary *run)
{
    if (text_equal(run->command, "verify")) {
        return run->outcome;
    }
    const char *gain =
        run->final_result ? arena_format(arena, "%.2fx", speedup_of(run)) : "no speedup";
    return arena_format(arena, "%s, %" PRId64 " tried", run->finished ? gain : "unfinished",
                        run->attempts);
}

static void print_list(Arena *arena, const RunSummaries *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        const RunSummary *run = &runs->items[i];
        print_harmless(stdout, arena_format(arena, "%4" PRId64 "  %s  %-8s  %-21s %s against %s\n",
                                            run->id, run->created, run->command,
                                            describe_state(arena, run), run->file, run->problem));
    }
    if (runs->count == 0) {
        puts("no runs yet");
    }
}

static char *dump_list(const RunSummaries *runs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < runs->count; i++) {
        const RunSummary *run = &runs->items[i];
        json_array_append_new(
            list,
            json_pack("{s:I, s:o, s:o, s:o, s:o, s:b, s:I, s:o, s:o}", "id", (json_int_t)run->id,
                      "command", record_text_json(run->command), "created",
                      record_text_json(run->created), "problem", record_text_json(run->problem),
                      "file", record_text_json(run->file), "finished", run->finished, "attempts",
                      (json_int_t)run->attempts, "last_outcome",
                      record_text_json(*run->outcome ? run->outcome : NULL), "speedup",
                      run->final_result ? json_real(speedup_of(run)) : json_null()));
    }
    char *text = json_dumps(list, JSON_INDENT(2) | JSON_REAL_PRECISION(8));
    json_decref(list);
    return text;
}

static bool list_runs(History *history, Arena *arena, const Settings *settings, Error *error)
{
    RunSummaries runs;
    if (!history_list(history, arena, settings->limit, &runs, error)) {
        return false;
    }
    if (!settings->json) {
        print_list(arena, &runs);
    }
    return !settings->json || write_output(settings->json, dump_list(&runs), error);
}

/* Byte for byte, unless a terminal would obey it. */
static bool print_exactly(const char *text, Error *error)
{
    if (isatty(STDOUT_FILENO)) {
        print_harmless(stdout, text);
        return true;
    }
    return write_output("-", strdup(text), error);
}

static bool show_run(Arena *arena, const RunRecord *run, const Settings *settings, Error *error)
{
    if (settings->json) {
        return write_output(settings->json, record_dump(run), error);
    }
    if (settings->source) {
        return print_exactly(record_source(run, run->best), error);
    }
    print_harmless(stdout,
                   arena_format(arena, "run %" PRId64 ", %s in %s\n%s %s %s %s\n%s%s%s\n", run->id,
                                run->created, run->folder, run->command, run->problem,
                                run->start_file, run->flags, *run->proposer ? "asking " : "",
                                run->proposer, *run->proposer ? "\n" : ""));
    for (size_t i = 0; i < run->attempt_count; i++) {
        print_attempt_line(stdout, run, i + 1);
    }
    if (!run->finished) {
        printf("\nunfinished; optimize goes on with it, given --resume %" PRId64 "\n", run->id);
    } else if (text_equal(run->command, "optimize")) {
        putchar('\n');
        print_run_conclusion(stdout, run);
    }
    return true;
}

static void print_attempt(Arena *arena, const RunRecord *run, size_t number)
{
    const Attempt *attempt = &run->attempts[number - 1];
    json_t *result = attempt->result ? json_loads(attempt->result, 0, NULL) : NULL;
    print_attempt_line(stdout, run, number);
    if (result) {
        print_harmless(stdout,
                       arena_format(arena, "on %s, with seed %s\n",
                                    field_text(result, "device.name"), field_text(result, "seed")));
    }
    const char *text = attempt->source ? attempt->source : attempt->reply;
    if (text && *text) {
        print_harmless(stdout,
                       arena_format(arena, "\n%s%s", text, text_ends_with(text, "\n") ? "" : "\n"));
    }
    json_decref(result);
}

static bool show_attempt(Arena *arena, const RunRecord *run, const Settings *settings, Error *error)
{
    size_t number = (size_t)settings->numbers[1];
    if (number > run->attempt_count) {
        return error_set(error, ERROR_INPUT, "run %" PRId64 " has no attempt %zu; it has %zu",
                         run->id, number, run->attempt_count);
    }
    if (!settings->json && !settings->source && !settings->reply) {
        print_attempt(arena, run, number);
        return true;
    }
    const Attempt *attempt = &run->attempts[number - 1];
    const char *part = "reply";
    const char *text = attempt->reply;
    if (settings->json) {
        part = "result";
        text = attempt->result;
    } else if (settings->source) {
        part = "source";
        text = attempt->source;
    }
    if (!text) {
        return error_set(error, ERROR_INPUT, "attempt %zu has no %s", number, part);
    }
    return settings->json ? write_output(settings->json, strdup(text), error)
                          : print_exactly(text, error);
}

static bool carry_out(History *history, Arena *arena, const Settings *settings, Error *error)
{
    RunRecord run;
    if (!settings->numbers[0]) {
        return list_runs(history, arena, settings, error);
    }
    if (settings->remove) {
        return history_delete(history, settings->numbers[0], error);
    }
    return history_load(history, arena, settings->numbers[0], &run, error) &&
           (settings->numbers[1] ? show_attempt : show_run)(arena, &run, settings, error);
}

static const char *read_words(const Parsed *parsed, Settings *settings)
{
    size_t count = parsed->word_count;
    bool valid = count <= COUNT_OF(settings->numbers) && !parsed->rest;
    for (size_t i = 0; valid && i < count; i++) {
        valid = read_positive_count(parsed->words[i], &settings->numbers[i]);
    }
    int actions = (settings->json != NULL) + settings->source + settings->reply + settings->remove;
    if (!valid) {
        return "expected numbers from 1 up: kernvet history [RUN [ATTEMPT]]";
    }
    if (actions > 1) {
        return "give only one of --json, --source, --reply and --delete";
    }
    if (settings->remove && count != 1) {
        return "--delete takes a whole run: kernvet history RUN";
    }
    if (settings->source && count == 0) {
        return "--source needs a run: kernvet history RUN [ATTEMPT]";
    }
    if (settings->reply && count != 2) {
        return "--reply needs an attempt: kernvet history RUN ATTEMPT";
    }
    return NULL;
}

int command_history(Arena *arena, char **arguments)
{
    Settings settings = {.limit = DEFAULT_LIMIT};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    const char *mistake = read_words(&parsed, &settings);
    if (mistake) {
        return cli_wrong_call("%s", mistake);
    }
    Error error;
    const char *path = history_path(arena, &error);
    if (path && settings.json && path_same_file(settings.json, path)) {
        return cli_wrong_call("--json would overwrite %s", path);
    }
    /* Looking creates no file. */
    History history = {0};
    bool done =
        path &&
        history_open(&history, path_is_file(path) ? path : NULL, PATIENCE_SECONDS, &error) &&
        carry_out(&history, arena, &settings, &error);
    history_close(&history);
    return done ? EXIT_SUCCESS : cli_fail(&error);
}
