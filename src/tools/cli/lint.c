/* kernvet lint */
#include "tools/cli/cli.h"

#include "base/text.h"
#include "problem/shape.h"
#include "tools/report/report.h"
#include "tools/report/terminal.h"

typedef struct {
    VerifyOptions options;
    Overrides overrides;
    const char *json;
    bool quick;
} Settings;

static const Flag flags[] = {
    OVERRIDE_FLAGS(Settings),
    {"--json", "FILE", "write the findings as JSON; - is standard output", read_text,
     offsetof(Settings, json)},
    {"--quick", NULL, "do not verify the reference as a candidate", read_switch,
     offsetof(Settings, quick)},
    {"--seed", "N", "repeat the run that had this seed", read_seed,
     offsetof(Settings, options.seed)},
};

static const Syntax syntax = {"usage: kernvet lint PROBLEM [flags]\n\n"
                              "Checks that a problem can tell right from wrong.\n"
                              "Exits 0 if it can, 2 if it is faulty, 3 if that is undecided.",
                              flags, COUNT_OF(flags)};

/* The reference has been verified as a candidate against itself. */
static void conclude_reference(const Problem *problem, Result *result)
{
    LintFinding *finding = &result->lints[LINT_REFERENCE];
    const CheckResult *failed = &result->checks[result->failed];
    if (result->verdict == VERDICT_ACCEPTED) {
        *finding = (LintFinding){CHECK_PASSED, "the reference passes as a candidate"};
    } else if (result->verdict == VERDICT_REJECTED) {
        char sizes[200];
        shape_describe(problem, &failed->shape, sizes, sizeof sizes);
        finding->status = CHECK_FAILED;
        text_format(finding->message, sizeof finding->message,
                    "as a candidate, the reference fails %s%s%s: %s", check_name(result->failed),
                    failed->has_shape ? " at " : "", failed->has_shape ? sizes : "",
                    failed->finding.message);
    }
}

static int lint(Arena *arena, Settings *settings, Problem *problem)
{
    Result *result = ARENA_NEW(arena, Result, 1);
    Error error;
    problem->recipe = problem->reference_recipe;
    settings->options.candidate = problem->reference;
    if (path_is_python(problem->reference)) {
        settings->options.target.kind = DEVICE_CPU;
    }
    settings->options.whole_lint = settings->options.no_time = true;
    /* The reference is never asked about a shape that is too large, so it need not take one. */
    settings->options.only = settings->quick ? 1U << CHECK_BUILD : ~(1U << CHECK_SCALE);
    settings->options.accepts_unreached = true;
    if (!check_output_path(arena, settings->json, problem, &settings->options, &error) ||
        (!verify(problem, &settings->options, result, &error) &&
         !result_has_lint(result, CHECK_FAILED))) {
        return cli_fail(&error);
    }
    conclude_reference(problem, result);
    if (settings->quick && result->checks[CHECK_BUILD].status == CHECK_PASSED) {
        result->lints[LINT_REFERENCE] =
            (LintFinding){CHECK_SKIPPED, "with --quick, it was only run twice on one input"};
        result->verdict = VERDICT_ACCEPTED;
    }
    Terminal terminal = terminal_open(is_standard_output(settings->json) ? stderr : stdout);
    terminal.problem = problem;
    terminal_lint_verdict(&terminal, result);
    if (settings->json &&
        !write_output(settings->json, report_lint_json(problem, result), &error)) {
        return cli_fail(&error);
    }
    if (result_has_lint(result, CHECK_FAILED)) {
        return EXIT_WRONG_CALL;
    }
    return result->verdict == VERDICT_ACCEPTED ? EXIT_ACCEPTED : EXIT_UNDECIDED;
}

int command_lint(Arena *arena, char **arguments)
{
    Settings settings = {.options = verify_defaults(), .overrides.translate = translate_problem};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count != 1) {
        return cli_wrong_call("expected one problem: kernvet lint PROBLEM");
    }
    Nursery nursery = {0};
    settings.options.nursery = &nursery;
    Problem problem;
    Error error;
    int code = problem_load_with(&problem, parsed.words[0], &settings.overrides, &error)
                   ? lint(arena, &settings, &problem)
                   : cli_fail(&error);
    nursery_close(&nursery);
    problem_free(&problem);
    return code;
}
