/* kernvet profile */
#include "tools/report/profile.h"
#include "base/text.h"
#include "judge/profile/counting.h"
#include "problem/shape.h"
#include "tools/cli/verify.h"
#include "tools/report/report.h"

typedef struct {
    VerifySettings verify; /* first, so that verify's flags find their fields */
    uint64_t shape;
} Settings;

static const Flag own_flags[] = {
    {"--baseline", "FILE", "profile that too, or git:REV, and say which is likelier to be faster",
     read_text, offsetof(Settings, verify.options.baseline)},
    {"--shape", "N", "which of the problem's stated shapes, from 1 (default: the first)", read_seed,
     offsetof(Settings, shape)},
    {"--json", "FILE", "write the profile as JSON; - is standard output", read_text,
     offsetof(Settings, verify.json)},
    {"--seed", "N", "draw the same inputs and blocks as the run that had this seed", read_seed,
     offsetof(Settings, verify.options.seed)},
};

static const char usage[] =
    "usage: kernvet profile PROBLEM CANDIDATE [flags]\n\n"
    "Counts what a call does at the stated shape, on the virtual GPU, and estimates its time on a\n"
    "real one. It checks no value and times nothing. It also takes the flags of verify, such as\n"
    "--arch, --call, --declare and -I.\n"
    "Exits 0 with a profile, 1 if the candidate faults, 2 for a wrong call, 3 if it cannot be run.";

/* As flags_parse. Ours come first, and so hide verify's of the same name. */
static bool read_settings(Arena *arena, char **arguments, Settings *settings, Parsed *parsed)
{
    const Syntax *theirs = verify_syntax();
    Flag *flags = ARENA_NEW(arena, Flag, COUNT_OF(own_flags) + theirs->flag_count);
    memcpy(flags, own_flags, sizeof own_flags);
    memcpy(flags + COUNT_OF(own_flags), theirs->flags, theirs->flag_count * sizeof *flags);
    Syntax syntax = {usage, flags, COUNT_OF(own_flags) + theirs->flag_count};
    for (char **at = arguments; *at && !text_equal(*at, "--"); at++) {
        if (text_equal(*at, "--help") || text_equal(*at, "-h")) {
            syntax.flag_count = COUNT_OF(own_flags);
            return flags_parse(arena, &syntax, at, settings, parsed);
        }
    }
    return flags_parse(arena, &syntax, arguments, settings, parsed);
}

static const char *find_mistake(const VerifySettings *settings, const Parsed *parsed)
{
    const VerifyOptions *options = &settings->options;
    if (parsed->word_count != 2) {
        return "expected a problem and a candidate: kernvet profile PROBLEM CANDIDATE";
    }
    if (settings->requirement != REQUIRE_NOTHING) {
        return "--require is for measured times, and a profile is only an estimate";
    }
    if (settings->only.count > 0 || options->save_folder) {
        return "--only and --save are about checks, and a profile runs none";
    }
    return options->require_sandbox && options->target.unconfined
               ? "--no-sandbox cannot be combined with --require-sandbox"
               : NULL;
}

static bool profile_side(Arena *arena, const Problem *problem, const VerifyOptions *options,
                         const Shape *shape, bool of_baseline, ProfiledSide *side, Error *error)
{
    CallCounts counts;
    side->label = side->file = of_baseline ? options->baseline : options->candidate;
    if (of_baseline && problem->baseline_recipe.label) {
        side->label = problem->baseline_recipe.label;
    }
    if (!counting_run(arena, problem, options, shape, of_baseline, &counts, error)) {
        error_prefix(error, "%s", of_baseline ? "the baseline: " : "");
        return false;
    }
    side->forecast = forecast_call(arena, &counts);
    return true;
}

/* Each side finds its own GPU, as in a verification. Both must be counted for the later one. */
static bool profile_pair(Arena *arena, const Problem *problem, const VerifyOptions *options,
                         const Shape *shape, ProfiledSide *candidate, ProfiledSide *baseline,
                         Error *error)
{
    if (!profile_side(arena, problem, options, shape, false, candidate, error) ||
        !profile_side(arena, problem, options, shape, true, baseline, error)) {
        return false;
    }
    int ours = candidate->forecast.counts.card->architecture;
    int theirs = baseline->forecast.counts.card->architecture;
    VerifyOptions later = *options;
    later.target.architecture = MAX(ours, theirs);
    return ours == theirs || profile_side(arena, problem, &later, shape, theirs < ours,
                                          theirs < ours ? baseline : candidate, error);
}

static bool profile_and_report(Arena *arena, Settings *settings, const Problem *problem,
                               Error *error)
{
    VerifyOptions *options = &settings->verify.options;
    const char *path = settings->verify.json;
    if (settings->shape < 1 || settings->shape > problem->timed_shapes) {
        return error_set(error, ERROR_INPUT, "--shape must be from 1 to %zu for this problem",
                         problem->timed_shapes);
    }
    Shape shape = shape_timed_at(problem, settings->shape - 1);
    ProfiledSide candidate;
    ProfiledSide baseline;
    if (!check_output_path(arena, path, problem, options, error) ||
        !(options->baseline
              ? profile_pair(arena, problem, options, &shape, &candidate, &baseline, error)
              : profile_side(arena, problem, options, &shape, false, &candidate, error))) {
        return false;
    }
    json_t *profile = profile_json(problem, &shape, options->seed, &candidate,
                                   options->baseline ? &baseline : NULL);
    FILE *stream = is_standard_output(path) ? stderr : stdout;
    fputs(describe_profile(arena, profile), stream);
    fflush(stream);
    if (!path) {
        json_decref(profile);
    }
    return !path || write_output(path, report_dump(profile), error);
}

int command_profile(Arena *arena, char **arguments)
{
    Settings settings = {
        .verify = {.options = verify_defaults(), .overrides.translate = translate_problem},
        .shape = 1};
    Parsed parsed;
    if (!read_settings(arena, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    for (char **word = parsed.rest; word && *word; word++) {
        *ARENA_PUSH(arena, parsed.words, parsed.word_count) = *word;
    }
    const char *mistake = find_mistake(&settings.verify, &parsed);
    if (mistake) {
        return cli_wrong_call("%s", mistake);
    }
    settings.verify.options.candidate = parsed.words[1];
    Nursery nursery = nursery_inherit();
    settings.verify.options.nursery = &nursery;
    Problem problem = {0};
    Revision revision = {0};
    Error error;
    bool done = verify_load(&settings.verify, parsed.words[0], &problem, &revision, &error) &&
                profile_and_report(arena, &settings, &problem, &error);
    nursery_close(&nursery);
    revision_close(&revision);
    problem_free(&problem);
    return done ? 0 : cli_fail(&error);
}
