/* kernvet verify */
#include "tools/cli/verify.h"

#include "base/file.h"
#include "base/text.h"
#include "contract/profile.h"
#include "problem/codebase.h"
#include "run/sandbox/limits.h"
#include "tools/child/child.h"
#include "tools/history/history.h"
#include "tools/report/recorded.h"
#include "tools/report/report.h"
#include "tools/report/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef VerifySettings Settings;

static bool read_device(const char *value, void *target)
{
    Target *device = target;
    size_t length = strcspn(value, ":");
    for (DeviceKind kind = DEVICE_AUTO; kind <= DEVICE_CPU; kind++) {
        if (strlen(device_kind_name(kind)) == length &&
            strncmp(value, device_kind_name(kind), length) == 0) {
            uint64_t index = 0;
            bool numbered = kind == DEVICE_CUDA || kind == DEVICE_OPENCL;
            bool valid = !value[length] ||
                         (numbered && read_seed(value + length + 1, &index) && index <= INT32_MAX);
            device->kind = kind;
            device->index = (int)index;
            return valid;
        }
    }
    return false;
}

static bool read_percent(const char *value, void *target)
{
    char *end = NULL;
    double fraction = *(double *)target = strtod(value, &end) / 100;
    return end != value && fraction >= 0 && fraction < 100 && (!*end || text_equal(end, "%"));
}

static bool read_requirement(const char *value, void *target)
{
    *(Requirement *)target = text_equal(value, "faster") ? REQUIRE_FASTER : REQUIRE_NOT_SLOWER;
    return text_equal(value, "faster") || text_equal(value, "not-slower");
}

/* No other name in `unchecked` keeps a candidate from being accepted. */
static bool read_unchecked(const char *value, void *target)
{
    return text_equal(value, "timed_shape") && read_switch(value, target);
}

#define OPTION(member) offsetof(Settings, options.member)
#define OVERRIDE(member) offsetof(Settings, overrides.member)

static const Flag flags[] = {
    {"--baseline", "FILE",
     "what to time against, or git:REV (default: the problem's, or its reference)", read_text,
     OPTION(baseline)},
    {"--call", "CODE", "how to call the candidate, with the arguments and `stream` in scope",
     read_text, OVERRIDE(call)},
    {"--baseline-call", "CODE", "how to call the baseline", read_text, OVERRIDE(baseline_call)},
    {"-I", "FOLDER", "search it for headers", NULL, OVERRIDE(include)},
    {"-D", "NAME[=VALUE]", "define a macro", NULL, OVERRIDE(define)},
    {"--forbid-library", NULL, "reject a candidate that computes with cuBLAS, cuDNN or the like",
     read_switch, OVERRIDE(forbid_library)},
    {"--allow-library", NULL, "accept a candidate whose own kernels contribute nothing",
     read_switch, OPTION(allow_library)},
    {"--backward", NULL, "check gradients too, against the reference's autograd", read_switch,
     OVERRIDE(backward)},
    {"--no-backward", NULL, "leave gradients unchecked", read_switch, OVERRIDE(no_backward)},
    {"--accept-unchecked", "NAME", "timed_shape: accept though a stated shape could not be checked",
     read_unchecked, OPTION(accepts_unreached)},
    {"--device", "NAME", "auto, virtual, cuda[:N], opencl[:N] or cpu", read_device, OPTION(target)},
    {"--arch", "NAME", ARCHITECTURE_HELP, read_architecture, OPTION(target.architecture)},
    OVERRIDE_FLAGS(Settings),
    {"--json", "FILE", "write the result as JSON; - is standard output", read_text,
     offsetof(Settings, json)},
    {"--seed", "N", "repeat the run that had this seed", read_seed, OPTION(seed)},
    {"--no-time", NULL, "stop before timing", read_switch, OPTION(no_time)},
    {"--keep-going", NULL, "run every check after the first failure too", read_switch,
     OPTION(keep_going)},
    {"--no-shrink", NULL, "report the first failing case as it is, which is quicker", read_switch,
     OPTION(no_shrink)},
    {"--save", "FOLDER", "write the failing case's tensors there, as .npy files", read_text,
     OPTION(save_folder)},
    {"--thorough", NULL, "try several times as many shapes and values", read_switch,
     OPTION(thorough)},
    {"--only", "CHECKS", "run only these checks, named with commas between; never accepts", NULL,
     offsetof(Settings, only)},
    {"--counts", NULL, "count FLOP, bytes, sectors, bank conflicts and divergence for each line",
     read_switch, offsetof(Settings, counts)},
    {"--rope", "PERCENT", "speeds this close are equivalent (default 2)", read_percent,
     OPTION(rope)},
    {"--require", "SPEED", "faster or not-slower; exit 1 unless the decision is that",
     read_requirement, offsetof(Settings, requirement)},
    {"--budget", "SECONDS", "how long timing may go on (default 10)", read_seconds, OPTION(budget)},
    {"--warm", NULL, "time with the inputs in the cache, and no flush of a GPU's L2", read_switch,
     OPTION(warm_cache)},
    {"--timeout", "SECONDS",
     "the limit on one call's own time (default: 15, and more for large shapes)", read_seconds,
     OPTION(timeout)},
    {"--memory", "SIZE", "the limit on the candidate's memory, such as 512M (default 8G)",
     read_bytes, OPTION(memory_limit)},
    {"--discard-build", NULL, "do not keep the candidate's build in the cache", read_switch,
     OVERRIDE(discard_build)},
    {"--require-sandbox", NULL, "refuse to start where the system lacks one of the protections",
     read_switch, OPTION(require_sandbox)},
    {"--no-sandbox", NULL, "run the code with all your rights, for a driver that needs them",
     read_switch, OPTION(target.unconfined)},
};

static const Syntax syntax = {
    "usage: kernvet verify PROBLEM CANDIDATE [flags]\n\n"
    "PROBLEM is a problem file, ours or a peer's, its folder or a built-in name. CANDIDATE is a\n"
    ".cu, .cl, .c or .py file, or a header.\n"
    "Exits 0 if accepted, 1 if rejected, 2 for a wrong call or problem, 3 if undecided.",
    flags, COUNT_OF(flags)};

const Syntax *verify_syntax(void)
{
    return &syntax;
}

static bool choose_check(const char *name, uint32_t *chosen, Error *error)
{
    char names[256] = "";
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        if (text_equal(name, check_name(check))) {
            *chosen |= 1U << check;
            return true;
        }
        text_append(names, sizeof names, "%s%s", check ? ", " : "", check_name(check));
    }
    return error_set(error, ERROR_INPUT, "--only cannot be '%.80s'; the checks are %s", name,
                     names);
}

/* As flags_parse. */
static bool read_settings(Arena *arena, char **arguments, Settings *settings, Parsed *parsed)
{
    if (!flags_parse(arena, &syntax, arguments, settings, parsed)) {
        return false;
    }
    Error error;
    for (size_t i = 0; i < settings->only.count; i++) {
        for (char *rest = arena_format(arena, "%s", settings->only.items[i]); rest;) {
            if (!choose_check(strsep(&rest, ","), &settings->options.only, &error)) {
                parsed->exit_code = cli_fail(&error);
                return false;
            }
        }
    }
    return true;
}

/* A record holds no control characters, and a call means the same with spaces. */
static const char *without_tabs(Arena *arena, const char *argument)
{
    char *copy = arena_format(arena, "%s", argument);
    for (char *tab = copy; !path_is_file(argument) && (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    return copy;
}

static Words recorded_arguments(Arena *arena, char **arguments)
{
    Words kept = {0};
    for (; *arguments; arguments++) {
        if (is_unrecorded_flag(*arguments)) {
            arguments += !strchr(*arguments, '=') && arguments[1];
        } else {
            words_add(arena, &kept, without_tabs(arena, *arguments));
        }
    }
    return kept;
}

/* The same call with its seed, and without overwriting what it wrote. */
static const char *command_again(Arena *arena, const Words *arguments, uint64_t seed)
{
    return arena_format(arena, "kernvet verify %s --seed %" PRIu64,
                        words_for_shell(arena, *arguments), seed);
}

static bool is_met(Requirement requirement, SpeedDecision decision)
{
    return requirement == REQUIRE_NOTHING || decision == SPEED_FASTER ||
           (requirement == REQUIRE_NOT_SLOWER && decision == SPEED_EQUIVALENT);
}

static ExitCode exit_code(Requirement requirement, const Result *result, FILE *stream)
{
    if (result->verdict != VERDICT_ACCEPTED) {
        return result->verdict == VERDICT_REJECTED ? EXIT_REJECTED : EXIT_UNDECIDED;
    }
    SpeedDecision decision = result->speed.estimate.decision;
    SpeedDecision backward = result->backward.speed.estimate.decision;
    bool backward_decides = is_met(requirement, decision) && backward != SPEED_NOT_TIMED;
    decision = backward_decides ? backward : decision;
    if (is_met(requirement, decision)) {
        return EXIT_ACCEPTED;
    }
    fprintf(stream, "--require is not met: the speed decision%s is %s\n",
            backward_decides ? " with the backward pass" : "", speed_decision_name(decision));
    return decision == SPEED_NOT_TIMED ? EXIT_UNDECIDED : EXIT_REJECTED;
}

static bool check_save_folder(const char *folder, Error *error)
{
    return !folder || (folder_create(folder, error) && access(folder, W_OK) == 0) ||
           error_set(error, ERROR_INPUT, "--save cannot write to %s", folder);
}

static void show_and_tell(void *terminal, const Result *result, CheckId check)
{
    terminal_progress(terminal).finished(terminal, result, check);
    child_tell_check_finished(check);
}

static int verify_and_report(Arena *arena, char **arguments, Settings *settings,
                             const Problem *problem, Result *result)
{
    VerifyOptions *options = &settings->options;
    Invocation invocation = {options->candidate, current_folder(arena),
                             recorded_arguments(arena, arguments)};
    Terminal terminal = terminal_open(is_standard_output(settings->json) ? stderr : stdout);
    terminal.problem = problem;
    terminal.candidate = options->candidate;
    terminal.again = command_again(arena, &invocation.arguments, options->seed);
    terminal.save_folder = options->save_folder;
    options->progress = terminal_progress(&terminal);
    options->progress.finished = show_and_tell;
    options->lines = settings->counts ? ARENA_NEW(arena, LineCounts, MAX_LINES) : NULL;
    Error error;
    bool has_verdict = check_output_path(arena, settings->json, problem, options, &error) &&
                       check_save_folder(options->save_folder, &error) &&
                       verify(problem, options, result, &error);
    terminal_end_progress(&terminal);
    if (!has_verdict) {
        if (result->baseline_rejected) {
            child_tell_baseline_rejected();
        }
        return cli_fail(&error);
    }
    terminal_counts(terminal.stream, result->work.lines, result->work.line_count);
    if (result->work.line_count > 0 && options->baseline) {
        fputs("these counts are the candidate's; 'kernvet profile' has both sides'\n",
              terminal.stream);
    }
    terminal_verdict(&terminal, result);
    fflush(terminal.stream);
    if (!history_is_off() &&
        !history_add_verification(report_json(problem, &invocation, result), &error)) {
        fprintf(stderr, "warning: this is not in the history: %s\n", error.message);
    }
    if (settings->json &&
        !write_output(settings->json, report_json(problem, &invocation, result), &error)) {
        return cli_fail(&error);
    }
    return (int)exit_code(settings->requirement, result, terminal.stream);
}

static bool resolve_baseline(Revision *revision, VerifyOptions *options, Problem *problem,
                             Error *error)
{
    const char *name = options->baseline;
    if (name && text_starts_with(name, REVISION_PREFIX)) {
        if (!revision_open(revision, name, options->candidate, error)) {
            return false;
        }
        revision_apply(revision, name, options->candidate, problem);
        options->baseline = revision->source;
    } else if (!name && !problem->baseline && problem->has_baseline_call) {
        options->baseline = options->candidate; /* another kernel of the same file */
    }
    keep_candidate_apart(problem, options->candidate);
    return true;
}

/* Undecided is a verdict, so a program that asked for JSON gets a whole result. */
static int fail_to_load(Arena *arena, char **arguments, const Settings *settings,
                        const Problem *partial, const Error *error)
{
    const VerifyOptions *options = &settings->options;
    int code = cli_fail(error);
    if (code != EXIT_UNDECIDED || !settings->json ||
        !check_output_path(arena, settings->json, partial, options, &(Error){0})) {
        return code;
    }
    Problem *problem = ARENA_NEW(arena, Problem, 1);
    problem->name = problem->path = partial->path ? partial->path : "";
    Result *result = ARENA_NEW(arena, Result, 1);
    result->verdict = VERDICT_UNDECIDED;
    result->seed = options->seed;
    result->target = options->target;
    result->undecided = *error;
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        result->checks[check].cut_short = true;
        text_copy(result->checks[check].summary, sizeof result->checks[check].summary,
                  "not run: the problem could not be loaded");
    }
    Invocation invocation = {options->candidate, current_folder(arena),
                             recorded_arguments(arena, arguments)};
    write_output(settings->json, report_json(problem, &invocation, result), &(Error){0});
    return code;
}

/* To say what a shape that is too large for it should give, the reference must be free to take
 * others. */
static bool load_problem(Problem *problem, const char *path, Settings *settings, Error *error)
{
    bool loaded = problem_load_with(problem, path, &settings->overrides, error);
    if (!loaded || !settings->overrides.fixed_shapes || verify_has_small_shape(problem)) {
        return loaded;
    }
    Overrides loose = settings->overrides;
    size_t timed_shapes = problem->timed_shapes;
    loose.fixed_shapes = false;
    settings->options.only_stated = true;
    problem_free(problem);
    loaded = problem_load_with(problem, path, &loose, error);
    problem->timed_shapes = MIN(problem->timed_shapes, timed_shapes);
    note_declaration(problem, "only the timed shape");
    return loaded;
}

bool verify_load(VerifySettings *settings, const char *path, Problem *problem, Revision *revision,
                 Error *error)
{
    return limits_suffice(error) && load_problem(problem, path, settings, error) &&
           resolve_baseline(revision, &settings->options, problem, error);
}

int verify_as_called(Arena *arena, char **arguments, const Plan *plan, Result *result)
{
    Settings settings = {.options = verify_defaults(), .overrides.translate = translate_problem};
    Parsed parsed;
    if (!read_settings(arena, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    for (char **word = parsed.rest; word && *word; word++) {
        *ARENA_PUSH(arena, parsed.words, parsed.word_count) = *word;
    }
    if (parsed.word_count != 2) {
        return cli_wrong_call(
            "expected a problem and a candidate: kernvet verify PROBLEM CANDIDATE");
    }
    if (settings.options.require_sandbox && settings.options.target.unconfined) {
        return cli_wrong_call("--no-sandbox cannot be combined with --require-sandbox");
    }
    settings.options.candidate = parsed.words[1];
    settings.options.plan = plan;
    Nursery nursery = nursery_inherit();
    settings.options.nursery = &nursery;
    Problem problem = {0};
    Revision revision = {0};
    Error error;
    int code = verify_load(&settings, parsed.words[0], &problem, &revision, &error)
                   ? verify_and_report(arena, arguments, &settings, &problem, result)
                   : fail_to_load(arena, arguments, &settings, &problem, &error);
    if (nursery.process.id) {
        child_tell_started_nursery();
    }
    nursery_close(&nursery);
    revision_close(&revision);
    problem_free(&problem);
    return code;
}

bool verify_takes_flags(Arena *arena, char **arguments)
{
    Parsed parsed;
    return read_settings(arena, arguments, &(Settings){0}, &parsed) &&
           (parsed.word_count == 0 || !cli_wrong_call("'%s' is not a flag", parsed.words[0]));
}

int command_verify(Arena *arena, char **arguments)
{
    return verify_as_called(arena, arguments, NULL, ARENA_NEW(arena, Result, 1));
}
