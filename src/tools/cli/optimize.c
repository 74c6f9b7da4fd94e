/* kernvet optimize */
#include "tools/cli/optimize.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 1 << 24, PATIENCE_SECONDS = 120, EXIT_BY_SIGNAL = 128 };

typedef struct {
    Arena *arena;
    OptimizeSettings settings;
    OptimizeDisplay display;
    Secrets secrets;
    Proposer proposer;
    Verifier verifier;
    History history;
    RunRecord run;
    const char *start_source;
    Random seeds;
} Optimization;

/* Also when neither exists yet. */
static bool is_same_place(Arena *arena, const char *left, const char *right)
{
    return path_same_file(left, right) ||
           (text_equal(path_name(left), path_name(right)) &&
            path_same_file(path_folder(arena, left), path_folder(arena, right)));
}

static bool check_destination(Arena *arena, const char *flag, const char *path, const Words *inputs,
                              Error *error)
{
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i] && is_same_place(arena, path, inputs->items[i])) {
            return error_set(error, ERROR_INPUT, "%s would overwrite %s", flag, inputs->items[i]);
        }
    }
    bool writable = access(path, F_OK) == 0 ? !path_is_folder(path) && access(path, W_OK) == 0
                                            : access(path_folder(arena, path), W_OK) == 0;
    return writable || error_set(error, ERROR_INPUT, "%s cannot write to %s", flag, path);
}

/* Before anything is paid for. What is wrong with the problem itself is left for verify to say. */
static bool check_destinations(Arena *arena, const OptimizeSettings *settings, Error *error)
{
    Problem problem;
    problem_load(&problem, settings->problem, &(Error){0});
    const char *const others[] = {settings->start, settings->problem, problem.path,
                                  history_path(arena, &(Error){0})};
    Words inputs = {0};
    for (size_t i = 0; i < COUNT_OF(others) + problem.files.count; i++) {
        words_add(arena, &inputs,
                  i < COUNT_OF(others) ? others[i] : problem.files.items[i - COUNT_OF(others)]);
    }
    bool safe = check_destination(arena, "--out", settings->out, &inputs, error);
    words_add(arena, &inputs, settings->out);
    safe = safe && (!settings->unmeasured ||
                    check_destination(arena, "--unmeasured", settings->unmeasured, &inputs, error));
    words_add(arena, &inputs, settings->unmeasured);
    safe = safe && (!settings->json || is_standard_output(settings->json) ||
                    check_destination(arena, "--json", settings->json, &inputs, error));
    problem_free(&problem);
    return safe;
}

static bool read_start(Optimization *self, Error *error)
{
    size_t size = 0;
    self->start_source =
        file_read(self->arena, self->settings.start, MAX_SOURCE_BYTES, &size, error);
    return self->start_source &&
           (strlen(self->start_source) == size ||
            error_set(error, ERROR_INPUT, "%s is not text; if it is UTF-16, save it as UTF-8",
                      self->settings.start));
}

static bool choose_proposer(Optimization *self, Error *error)
{
    const ProposerOptions *options = &self->settings.proposer;
    if (options->agent) {
        self->proposer = agent_proposer(self->arena, options, &self->secrets);
    }
    return !options->model ||
           model_proposer(self->arena, options, &self->secrets, &self->proposer, error);
}

static bool open_verifier(Optimization *self, Watch watch, Error *error)
{
    const OptimizeSettings *settings = &self->settings;
    if (settings->seed) {
        self->seeds = random_stream(strtoull(settings->seed, NULL, 10), "optimize");
    }
    char *program = realpath("/proc/self/exe", NULL);
    self->verifier = (Verifier){.arena = self->arena,
                                .program = arena_format(self->arena, "%s", program ? program : ""),
                                .problem = settings->problem,
                                .start_file = settings->start,
                                .flags = settings->verify_flags,
                                .problem_flags = settings->problem_flags,
                                .start_flags = settings->start_flags,
                                .seeds = settings->seed ? &self->seeds : NULL,
                                .watch = watch};
    free(program);
    return verifier_open(&self->verifier, self->start_source, error);
}

static const char *quote_flags(Optimization *self)
{
    const char *text = words_for_shell(self->arena, self->settings.verify_flags);
    return secrets_hide(self->arena, &self->secrets, text);
}

/* The budgets are no part of it, so that an unfinished run can be given more. */
static const char *identify(Optimization *self, const RunRecord *run)
{
    const OptimizeSettings *settings = &self->settings;
    const char *asked = settings->proposer.agent ? settings->proposer.agent : run->proposer;
    const char *text = arena_format(self->arena, "%s\n%s\n%s\n%s\n%s\n%s\n%s", run->folder,
                                    settings->out, run->flags, self->verifier.fingerprint, asked,
                                    run->start_file, run->start_source);
    return arena_format(self->arena, "%s", hash_bytes(text, strlen(text)).text);
}

static RunRecord new_run(Optimization *self)
{
    RunRecord run = {.command = "optimize",
                     .folder = current_folder(self->arena),
                     .problem = self->settings.problem,
                     .flags = quote_flags(self),
                     .proposer = self->proposer.name ? self->proposer.name : "",
                     .start_file = self->settings.start,
                     .start_source = self->start_source,
                     .start_result = self->verifier.start_result};
    run.identity = identify(self, &run);
    return run;
}

/* Other sizes on another machine are fair, and the winner meets the problem as it is now. */
static void warn_of_another_problem(Optimization *self)
{
    const char *text = self->run.start_result;
    json_t *earlier = text ? json_loads(text, 0, NULL) : NULL;
    if (!text_equal(verifier_fingerprint(self->arena, earlier), self->verifier.fingerprint)) {
        optimize_clear_status(&self->display);
        fputs("warning: the problem or its reference has changed since this run's earlier "
              "attempts were judged\n",
              stderr);
    }
    json_decref(earlier);
}

/* What stands in the way, or NULL. */
static const char *claim_run(History *history, const RunRecord *run, const RunRecord *now)
{
    if (!text_equal(run->command, now->command)) {
        return "is a plain verification";
    }
    if (!text_equal(run->start_source, now->start_source)) {
        return "began from a start with another text";
    }
    return history_claim(history, run->id) ? NULL : "is still going on";
}

static bool resume_run(Optimization *self, int64_t id, const RunRecord *now, Error *error)
{
    RunRecord *run = &self->run;
    if (!history_load(&self->history, self->arena, id, run, error)) {
        return false;
    }
    const char *obstacle = claim_run(&self->history, run, now);
    if (obstacle) {
        return error_set(error, ERROR_INPUT, "run %" PRId64 " %s", id, obstacle);
    }
    warn_of_another_problem(self);
    run->folder = now->folder;
    run->problem = now->problem;
    run->start_file = now->start_file;
    run->flags = now->flags;
    run->proposer = *now->proposer ? now->proposer : run->proposer;
    run->start_result = now->start_result;
    run->final_result = NULL;
    run->best = 0;
    run->finished = false;
    return true;
}

/* In one transaction, so that no other process sees a new run before it is claimed. */
static bool begin_run(Optimization *self, const char *path, Error *error)
{
    History *history = &self->history;
    RunRecord now = self->run = new_run(self);
    int64_t id = self->settings.resume;
    if (!history_open(history, path, PATIENCE_SECONDS, error) || !history_begin(history, error)) {
        return false;
    }
    bool begun = (id || self->settings.fresh ||
                  history_claim_unfinished(history, now.identity, &id, error)) &&
                 (!id || resume_run(self, id, &now, error)) &&
                 history_save_run(history, self->arena, &self->run, error) &&
                 (history_claim(history, self->run.id) ||
                  error_set(error, ERROR_RESOURCES, "another process has the new run's number"));
    return history_end(history, begun, error);
}

/* Without a history the run lives in memory. */
static bool open_run(Optimization *self, Error *error)
{
    const char *path = history_path(self->arena, error);
    if (path && begin_run(self, path, error)) {
        return true;
    }
    if (self->settings.resume) {
        return false;
    }
    if (!history_is_off()) {
        optimize_clear_status(&self->display);
        fprintf(stderr, "warning: this run is not saved, and cannot be resumed: %s\n",
                error->message);
    }
    history_close(&self->history);
    return begin_run(self, NULL, error);
}

/* As the user is to see it: a run that is only in memory has no number. */
static RunRecord shown_run(const Optimization *self)
{
    RunRecord run = self->run;
    run.id = self->history.path ? run.id : 0;
    return run;
}

static void show_beginning(const Optimization *self)
{
    FILE *stream = self->display.terminal.stream;
    json_t *start = json_loads(self->run.start_result, 0, NULL);
    optimize_clear_status(&self->display);
    if (self->history.path) {
        fprintf(stream, "run %" PRId64 "%s: ", self->run.id,
                self->run.attempt_count ? ", resumed" : "");
    }
    print_harmless(stream, arena_format(self->arena, "%s against %s, on %s\n", self->settings.start,
                                        self->settings.problem, field_text(start, "device.name")));
    fputs(self->verifier.can_time
              ? "speeds below are against the best so far, and provisional\n"
              : "nothing is timed here, so rewrites are only verified and collected\n",
          stream);
    for (size_t i = 0; i < self->run.attempt_count; i++) {
        if (self->run.attempts[i].outcome != ATTEMPT_PENDING) {
            print_attempt_line(stream, &self->run, i + 1);
        }
    }
    fflush(stream);
    json_decref(start);
}

static void show_attempt(void *context, const RunRecord *run, size_t number)
{
    const OptimizeDisplay *display = context;
    optimize_clear_status(display);
    print_attempt_line(display->terminal.stream, run, number);
    fflush(display->terminal.stream);
}

static const char *describe_end(SearchEnd end)
{
    switch (end) {
    case SEARCH_OUT_OF_TIME: return "; stopped by --time";
    case SEARCH_OUT_OF_TOKENS: return "; stopped by --tokens";
    default: return "";
    }
}

static void show_ending(const Optimization *self, SearchEnd end)
{
    FILE *stream = self->display.terminal.stream;
    RunRecord run = shown_run(self);
    SearchCost cost = search_cost(&run);
    optimize_clear_status(&self->display);
    fprintf(stream, "\n%zu attempt%s, %s%" PRId64 " tokens, %.0f s%s\n", run.attempt_count,
            run.attempt_count == 1 ? "" : "s", cost.estimated ? "about " : "", cost.tokens,
            cost.seconds, describe_end(end));
    print_run_conclusion(stream, &run);
    fprintf(stream, "%s holds %s\n", self->settings.out, run.best ? "that attempt" : "the start");
    size_t favourite = run_favourite(&run, run.attempt_count);
    if (self->settings.unmeasured && favourite) {
        fprintf(stream, "%s holds attempt %zu, unmeasured\n", self->settings.unmeasured, favourite);
    } else if (self->settings.unmeasured) {
        fprintf(stream, "%s is not written: no untimed attempt has the best estimate\n",
                self->settings.unmeasured);
    } else if (favourite) {
        fprintf(stream, "--unmeasured FILE would write attempt %zu\n", favourite);
    }
    fflush(stream);
}

static bool write_run(const Optimization *self, Error *error)
{
    RunRecord run = shown_run(self);
    return !self->settings.json || write_output(self->settings.json, record_dump(&run), error);
}

/* The mark comes last, so that the lines keep their numbers. JSON has no comments. */
static bool write_favourite(const Optimization *self, Error *error)
{
    size_t favourite = run_favourite(&self->run, self->run.attempt_count);
    if (!self->settings.unmeasured || favourite == 0) {
        return true;
    }
    const char *text = record_source(&self->run, favourite);
    if (!text_ends_with(self->settings.start, ".json")) {
        text = arena_format(self->arena,
                            "%s\n%s kernvet: unmeasured. It was verified and has the best "
                            "estimate, but was never timed.\n",
                            text, text_ends_with(self->settings.start, ".py") ? "#" : "//");
    }
    return file_write(self->settings.unmeasured, text, strlen(text), error);
}

/* The run counts as finished only once its result is in the user's hands. */
static bool conclude(Optimization *self, Search *search, SearchEnd end, Error *error)
{
    RunRecord *run = &self->run;
    self->display.stage = "the winner";
    if (!search_confirm(search, error)) {
        return false;
    }
    const char *best = record_source(run, run->best);
    if (!file_write(self->settings.out, best, strlen(best), error) ||
        !write_favourite(self, error)) {
        return false;
    }
    show_ending(self, end);
    run->finished = end != SEARCH_PROPOSER_FAILED;
    return write_run(self, error) && history_save_run(&self->history, self->arena, run, error);
}

static bool run_search(Optimization *self, Watch watch, Error *error)
{
    Search search = {.arena = self->arena,
                     .history = &self->history,
                     .run = &self->run,
                     .verifier = &self->verifier,
                     .proposer = self->proposer.ask ? &self->proposer : NULL,
                     .secrets = &self->secrets,
                     .budget = self->settings.budget,
                     .advice = self->settings.advice,
                     .watch = watch,
                     .judged = show_attempt};
    show_beginning(self);
    self->display.stage = "searching";
    SearchEnd end = search_rounds(&search, error);
    Error later;
    if (end == SEARCH_BROKEN || optimize_interruption()) {
        write_run(self, &later);
        return false;
    }
    if (!conclude(self, &search, end, &later)) {
        *error = later;
        return false;
    }
    return end != SEARCH_PROPOSER_FAILED;
}

static int report_failure(Optimization *self, bool began, Error *error)
{
    optimize_clear_status(&self->display);
    int code = EXIT_BY_SIGNAL + optimize_interruption();
    if (optimize_interruption()) {
        fputs("kernvet: interrupted\n", stderr);
    } else {
        error_sanitize(error);
        code = cli_fail(error);
    }
    if (began && self->history.path) {
        fprintf(stderr, "the run is saved; --resume %" PRId64 " goes on with it\n", self->run.id);
    }
    return code;
}

int command_optimize(Arena *arena, char **arguments)
{
    Optimization self = {.arena = arena};
    int code = EXIT_SUCCESS;
    if (!optimize_read_flags(arena, arguments, &self.settings, &code)) {
        return code;
    }
    self.secrets = secrets_take(arena, self.settings.proposer.key_variable);
    self.display.terminal = terminal_open(is_standard_output(self.settings.json) ? stderr : stdout);
    self.display.stage = "the start";
    Watch watch = optimize_watch(&self.display);
    Error error;
    bool began = read_start(&self, &error) && check_destinations(arena, &self.settings, &error) &&
                 choose_proposer(&self, &error) && open_verifier(&self, watch, &error) &&
                 open_run(&self, &error);
    if (!began || !run_search(&self, watch, &error)) {
        code = report_failure(&self, began, &error);
    }
    verifier_close(&self.verifier);
    history_close(&self.history);
    return code;
}
