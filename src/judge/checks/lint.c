/*
 * Impostors are made from the inputs and the expected values, and judged as a candidate's outputs
 * are. Families of values are tried in turn until each has failed, which the first nearly always
 * settles.
 */
#include "judge/checks/checks.h"

#include "base/text.h"
#include "judge/sweep/terms.h"
#include "oracle/conditioning.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMED_DRAWS = 3 };

/* How one impostor has fared on some trials. */
typedef struct {
    unsigned passes;
    bool failed;
    bool inexact; /* it passed though it was not the reference's output */
} Record;

typedef struct {
    LintId kind;
    size_t input; /* that LINT_COPY copies */
    Record anywhere;
    Record timed;
} Impostor;

typedef struct {
    Judge *judge;
    Trial trial;
    Trial other; /* of the same shape, and typical values */
    Arena arena;
    Impostor *impostors;
    size_t impostor_count;
    const double *planted; /* in the inputs of `trial`, or NULL */
    bool *ignored;         /* no change to this input has moved the reference so far */
} Linter;

static void set_finding(Linter *linter, LintId lint, CheckStatus status, const char *format, ...)
    PRINTF_LIKE(4);

static void set_finding(Linter *linter, LintId lint, CheckStatus status, const char *format, ...)
{
    LintFinding *finding = &linter->judge->result->lints[lint];
    va_list arguments;
    va_start(arguments, format);
    if (status > finding->status || !*finding->message) {
        finding->status = status;
        vsnprintf(finding->message, sizeof finding->message, format, arguments);
    }
    va_end(arguments);
}

static bool has_output_like(const Problem *problem, size_t input)
{
    Shape timed = shape_timed(problem);
    size_t count = argument_layout(&problem->arguments[input], &timed).count;
    bool found = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        found |= argument_is_output(&problem->arguments[i]) &&
                 argument_layout(&problem->arguments[i], &timed).count == count;
    }
    return found;
}

static bool promises_f32(const Problem *problem)
{
    double single = type_info(TYPE_F32)->roundoff;
    bool wide_output = false;
    bool narrow = MAX(problem->product_roundoff, problem->sum_roundoff) > single;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        wide_output |= argument_is_compared(argument) && argument->type <= TYPE_F32;
        narrow |= argument_is_input(argument) && type_info(argument->type)->roundoff > single;
    }
    return wide_output && !narrow;
}

/* What could only warn is not worth dozens of runs of a dear reference. */
static bool is_brief(const Linter *linter)
{
    return problem_spares_cases(linter->judge->problem) && !linter->judge->options->whole_lint;
}

static void choose_impostors(Linter *linter)
{
    const Problem *problem = linter->judge->problem;
    bool has_inputs = problem->varying_count > 0;
    linter->impostors = ARENA_NEW(&linter->arena, Impostor, problem->argument_count + LINT_COUNT);
    linter->ignored = ARENA_NEW(&linter->arena, bool, problem->argument_count);
    for (size_t i = 0; i < problem->argument_count; i++) {
        linter->ignored[i] = argument_varies(&problem->arguments[i]) &&
                             (!is_brief(linter) || !problem->arguments[i].is_weight) &&
                             judge_tries_input(linter->judge);
        if (linter->ignored[i] && argument_is_input(&problem->arguments[i]) &&
            has_output_like(problem, i)) {
            linter->impostors[linter->impostor_count++] = (Impostor){.kind = LINT_COPY, .input = i};
        }
    }
    for (LintId kind = LINT_ZEROS; kind < LINT_COUNT; kind++) {
        if (kind == LINT_F16 ? promises_f32(problem) && !is_brief(linter)
                             : kind != LINT_COPY && has_inputs) {
            linter->impostors[linter->impostor_count++] = (Impostor){.kind = kind};
        }
    }
}

static Number mean_of(const Tensor *tensor)
{
    Number sum = 0;
    for (size_t i = 0; i < tensor->count; i++) {
        sum += tensor_get(tensor, i);
    }
    return sum / tensor->count;
}

static Number rounded_to_f16(Number value)
{
    uint16_t half = 0;
    type_store(TYPE_F16, &half, value);
    return type_load(TYPE_F16, &half);
}

/* `output` arrives as the reference's. */
static void forge(const Linter *linter, const Impostor *impostor, size_t argument, Tensor *output)
{
    const Tensor *other = &linter->other.expected.of[argument];
    const Tensor *input = &linter->trial.inputs.of[impostor->input];
    const TypeInfo *type = type_info(output->type);
    Number constant = impostor->kind == LINT_CONSTANT ? mean_of(other) : 0;
    for (size_t i = 0; i < output->count; i++) {
        Number value = constant;
        if (impostor->kind == LINT_COPY && input->count == output->count) {
            value = tensor_get(input, i);
        } else if (impostor->kind == LINT_OTHER_SEED) {
            value = tensor_get(other, i);
        } else if (impostor->kind == LINT_F16) {
            value = type_is_float(output->type) ? rounded_to_f16(tensor_get(output, i))
                                                : tensor_get(output, i);
        }
        tensor_set(output, i,
                   type_is_float(output->type)
                       ? value
                       : fminl(fmaxl(rintl(value), type->lowest), type->highest));
    }
}

static bool same_values(const Values *left, const Values *right)
{
    for (size_t i = 0; i < left->count; i++) {
        const Tensor *tensor = &left->of[i];
        for (size_t at = 0; tensor->data && (at = tensor_next_difference(tensor, &right->of[i],
                                                                         at)) < tensor->count;
             at++) {
            if (tensor_get(tensor, at) != tensor_get(&right->of[i], at)) {
                return false;
            }
        }
    }
    return true;
}

static bool try_impostor(Linter *linter, const Impostor *impostor, Record *record)
{
    Oracle *oracle = &linter->judge->oracle;
    Outcome outcome = {0};
    outcome_reset(&outcome, oracle->problem->argument_count);
    outcome.options.poison = 0xff;
    Comparison comparison = COMPARED_NOTHING;
    if (values_copy(&outcome.outputs, &linter->trial.expected, &oracle->error)) {
        for (size_t i = 0; i < oracle->problem->argument_count; i++) {
            if (outcome.outputs.of[i].data) {
                forge(linter, impostor, i, &outcome.outputs.of[i]);
            }
        }
        comparison = compare_outputs(oracle, &linter->trial, &outcome, &(Difference){0});
    }
    record->failed |= comparison == COMPARED_WRONG;
    record->passes += comparison == COMPARED_RIGHT;
    record->inexact |=
        comparison == COMPARED_RIGHT && !same_values(&outcome.outputs, &linter->trial.expected);
    outcome_free(&outcome);
    return comparison != COMPARED_NOTHING;
}

/* An input that `prepare` derives cannot be changed by itself, and is not counted as ignored. */
static bool try_input(Linter *linter, size_t input)
{
    Oracle *oracle = &linter->judge->oracle;
    const Trial *trial = &linter->trial;
    Trial changed = {0};
    bool tried = trial_copy(&changed, &linter->trial, &oracle->error);
    if (tried) {
        trial_change(&changed, input, 0, changed.inputs.of[input].count);
        tried = oracle_expect(oracle, &changed);
    }
    bool derived =
        tried && oracle->problem->prepare &&
        tensor_count_differences(&changed.inputs.of[input], &trial->inputs.of[input]) == 0;
    linter->ignored[input] = tried && !derived && same_values(&changed.expected, &trial->expected);
    trial_free(&changed);
    return tried;
}

static bool draw_pair(Linter *linter, const Shape *shape, Family family)
{
    Oracle *oracle = &linter->judge->oracle;
    Random *random = &linter->judge->random;
    bool drawn = oracle_draw(oracle, &linter->trial, shape, family, ALL_INPUTS, random);
    if (drawn && linter->planted) {
        trial_plant(&linter->trial, oracle->problem, *linter->planted);
    }
    return drawn && oracle_expect(oracle, &linter->trial) &&
           oracle_draw(oracle, &linter->other, shape, FAMILY_TYPICAL, ALL_INPUTS, random) &&
           oracle_expect(oracle, &linter->other);
}

static bool is_settled(const Linter *linter)
{
    bool settled = memchr(linter->ignored, true, linter->judge->problem->argument_count) == NULL;
    for (size_t i = 0; i < linter->impostor_count; i++) {
        settled &= linter->impostors[i].anywhere.failed;
    }
    return settled;
}

static bool try_family(Linter *linter, const Shape *shape, Family family)
{
    bool tried = draw_pair(linter, shape, family);
    for (size_t i = 0; tried && i < linter->impostor_count; i++) {
        Impostor *impostor = &linter->impostors[i];
        tried = impostor->anywhere.failed || try_impostor(linter, impostor, &impostor->anywhere);
    }
    for (size_t i = 0; tried && i < linter->judge->problem->argument_count; i++) {
        tried = !linter->ignored[i] || try_input(linter, i);
    }
    return tried;
}

static bool try_planted(Linter *linter, double value)
{
    Shape shape = plan_random(linter->judge, 3, 40, COST_SMALL);
    linter->planted = &value;
    bool tried = is_settled(linter) || try_family(linter, &shape, FAMILY_SIGNED);
    linter->planted = NULL;
    return tried;
}

/* Those that the gate plants too, whatever the candidate is. */
static bool try_special_values(Linter *linter)
{
    enum { MOST_VALUES = 64 };
    Judge *judge = linter->judge;
    Terms terms = {0};
    terms_from_problem(&terms, &oracle_reference(&judge->oracle)->build, judge->problem);
    bool tried = !judge->problem->propagates_nonfinite || try_planted(linter, NAN);
    for (size_t i = 0; tried && i < MIN(terms.count, MOST_VALUES); i++) {
        tried = try_planted(linter, (double)terms.items[i].value);
    }
    arena_free(&terms.arena);
    return tried;
}

/* Some operators do nothing at small sizes, so what is left gets the timed shape too. */
static bool try_families(Linter *linter)
{
    Judge *judge = linter->judge;
    bool tried = true;
    for (Family family = 0; tried && family < FAMILY_COUNT && !is_settled(linter); family++) {
        Shape shape = plan_random(judge, 3, 40, COST_SMALL);
        tried = try_family(linter, &shape, family);
    }
    tried = tried && (is_settled(linter) || try_special_values(linter));
    return tried && (is_settled(linter) || (try_family(linter, &judge->repeated, FAMILY_TYPICAL) &&
                                            try_family(linter, &judge->repeated, FAMILY_WIDE)));
}

/* What passes on the values that are timed could win without doing the work. */
static bool try_timed_values(Linter *linter)
{
    bool tried = true;
    bool any_passes = true;
    for (int draw = 0; tried && any_passes && draw < TIMED_DRAWS; draw++) {
        tried = draw_pair(linter, &linter->judge->timed, FAMILY_TYPICAL);
        any_passes = false;
        for (size_t i = 0; tried && i < linter->impostor_count; i++) {
            Impostor *impostor = &linter->impostors[i];
            if (impostor->kind != LINT_F16 && !impostor->timed.failed) {
                tried = try_impostor(linter, impostor, &impostor->timed);
                any_passes |= !impostor->timed.failed;
            }
        }
    }
    return tried;
}

static const char *reason_for_leniency(const Problem *problem)
{
    if (problem->tolerance.given) {
        return "the tolerance is too wide";
    }
    return problem->check ? "the property check lets it through"
                          : "the outputs are too small for their type, or too unstable";
}

/* A failure that leaves verdicts meaningful is only a warning outside `kernvet lint`. */
static void conclude_impostor(Linter *linter, const Impostor *impostor)
{
#define AS_TEXT(name, spelling, impostor) impostor,
    static const char *const texts[LINT_COUNT] = {LINTS(AS_TEXT)};
#undef AS_TEXT
    const Problem *problem = linter->judge->problem;
    LintId kind = impostor->kind;
    CheckStatus lesser = linter->judge->options->whole_lint ? CHECK_FAILED : CHECK_WARNED;
    const char *blame = reason_for_leniency(problem);
    char what[200];
    text_format(what, sizeof what, "%s%s", texts[kind],
                kind == LINT_COPY ? problem->arguments[impostor->input].name : "");
    const Record *anywhere = &impostor->anywhere;
    bool always_passes = !anywhere->failed && anywhere->passes > 0;
    if (always_passes && anywhere->inexact) {
        set_finding(linter, kind, kind == LINT_F16 ? lesser : CHECK_FAILED,
                    "%s would be accepted: %s", what, blame);
    } else if (always_passes && kind != LINT_F16) {
        set_finding(linter, kind, kind == LINT_COPY ? lesser : CHECK_FAILED,
                    "%s would be accepted: the reference gives it on every input that was tried; "
                    "if only rare inputs matter, a 'generator' can make them",
                    what);
    } else if (!impostor->timed.failed && impostor->timed.passes == TIMED_DRAWS) {
        set_finding(linter, kind, impostor->timed.inexact ? CHECK_FAILED : CHECK_WARNED,
                    "%s would pass at the timed shape on typical values: %s", what,
                    impostor->timed.inexact
                        ? blame
                        : "choose a distribution on which the reference has work to do");
    } else if (anywhere->failed) {
        set_finding(linter, kind, CHECK_PASSED, "%s would be rejected", what);
    }
}

static void conclude(Linter *linter)
{
    const Problem *problem = linter->judge->problem;
    char names[200] = "";
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (linter->ignored[i]) {
            text_append(names, sizeof names, "%s%s", *names ? ", " : "",
                        problem->arguments[i].name);
        }
    }
    if (*names) {
        set_finding(linter, LINT_INPUTS,
                    linter->judge->options->whole_lint ? CHECK_FAILED : CHECK_WARNED,
                    "the reference does not depend on %s", names);
    } else if (problem->varying_count > 0) {
        set_finding(linter, LINT_INPUTS, CHECK_PASSED, "the reference depends on every input%s",
                    problem_share_of_inputs(problem) < 1 || is_brief(linter) ? " of a sample" : "");
    }
    for (size_t i = 0; i < linter->impostor_count; i++) {
        conclude_impostor(linter, &linter->impostors[i]);
    }
    for (LintId lint = LINT_INPUTS; lint < LINT_COUNT; lint++) {
        set_finding(linter, lint, CHECK_SKIPPED, "does not apply to this problem");
    }
}

/* A reference that is random cannot be matched; only a property of its results can. */
static bool check_repeatable(Linter *linter, bool *repeatable)
{
    Oracle *oracle = &linter->judge->oracle;
    Trial *trial = &linter->trial;
    Shape shape = plan_random(linter->judge, 33, 300, COST_OBSERVED);
    Outcome again = {0};
    outcome_reset(&again, oracle->problem->argument_count);
    char complaint[COMPLAINT_BYTES] = "";
    bool ran = draw_pair(linter, &shape, FAMILY_TYPICAL) &&
               oracle_evaluate(oracle, &shape, &trial->inputs, &again.outputs) &&
               (!oracle->problem->check ||
                oracle_check_property(oracle, trial, &trial->expected, complaint));
    Comparison comparison =
        ran ? compare_outputs(oracle, trial, &again, &(Difference){0}) : COMPARED_NOTHING;
    *repeatable = comparison == COMPARED_RIGHT ||
                  (comparison == COMPARED_VOID && same_values(&again.outputs, &trial->expected));
    outcome_free(&again);
    if (*complaint) {
        set_finding(linter, LINT_REFERENCE, CHECK_FAILED,
                    "the reference fails the property check: %s", complaint);
    }
    return comparison != COMPARED_NOTHING;
}

static bool stop_if_faulty(Judge *judge)
{
    for (LintId lint = 0; lint < LINT_COUNT; lint++) {
        const LintFinding *finding = &judge->result->lints[lint];
        if (finding->status == CHECK_FAILED) {
            Error error;
            error_format(&error, ERROR_INPUT, "the problem cannot tell right from wrong: %s",
                         finding->message);
            error_locate(&error, judge->problem->path, 0, 0);
            return judge_stop(judge, &error);
        }
    }
    return true;
}

static bool run_lints(Linter *linter)
{
    Judge *judge = linter->judge;
    bool whole = judge->options->whole_lint;
    bool repeatable = false;
    if (!check_repeatable(linter, &repeatable) ||
        (repeatable && !conditioning_check(&judge->oracle, &judge->timed, &judge->random))) {
        return judge_stop(judge, &judge->oracle.error);
    }
    if (!repeatable && judge->result->lints[LINT_REFERENCE].status != CHECK_FAILED) {
        Error error;
        error_format(&error, ERROR_UNSUPPORTED,
                     "the reference gives different results on the same inputs; if it is meant to "
                     "be random, give the problem a 'check' of their properties");
        set_finding(linter, LINT_REFERENCE, whole ? CHECK_FAILED : CHECK_WARNED, "%s",
                    error.message);
        return whole ? stop_if_faulty(judge) : judge_stop(judge, &error);
    }
    judge->oracle.hasty = true;
    /* The derived bound shrinks with the outputs, so only a fixed one needs the dear part each
     * time. */
    bool tried = try_families(linter) &&
                 (!(whole || judge->problem->tolerance.given) || try_timed_values(linter));
    judge->oracle.hasty = false;
    if (!tried) {
        return judge_stop(judge, &judge->oracle.error);
    }
    conclude(linter);
    return stop_if_faulty(judge);
}

bool lint_problem(Judge *judge)
{
    Linter *linter = allocate_zeroed(sizeof *linter);
    linter->judge = judge;
    choose_impostors(linter);
    bool sound = run_lints(linter);
    trial_free(&linter->trial);
    trial_free(&linter->other);
    arena_free(&linter->arena);
    free(linter);
    return sound;
}
