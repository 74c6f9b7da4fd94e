/* Putting what became of the first failing case into the result. */
#include "judge/counterexample/counterexample.h"

#include "base/file.h"
#include "base/text.h"
#include "tensor/stored.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In elements. Each is about a second. */
#define SHRINKING_EFFORT 3e7
#define DIAGNOSING_EFFORT 2e7

/* Shrinking would end at the very edge of the bound, so a smaller case must keep this part of the
 * first one's error, or of one that is plain to see. */
#define KEPT_PART 4
#define PLAIN_SEVERITY 0.04

enum { MOST_SHOWN = 8 };

static size_t count_unlike(const Tensor *tensor, Number usual, size_t *last)
{
    size_t count = 0;
    for (size_t i = 0; i < tensor->count; i++) {
        *last = tensor_get(tensor, i) != usual ? i : *last;
        count += tensor_get(tensor, i) != usual;
    }
    return count;
}

/* Adds nothing for values that take more than a few words. */
static void describe_input(const Tensor *tensor, const char *name, char *text, size_t size)
{
    const char *gap = *text ? "; " : "";
    size_t odd = 0;
    if (count_unlike(tensor, tensor_get(tensor, 0), &odd) == 0) {
        text_append(text, size, "%s%s = %.7Lg%s", gap, name, tensor_get(tensor, 0),
                    tensor->count > 1 ? " throughout" : "");
    } else if (tensor->count <= MOST_SHOWN) {
        text_append(text, size, "%s%s = ", gap, name);
        for (size_t i = 0; i < tensor->count; i++) {
            text_append(text, size, "%s%.7Lg%s", i ? ", " : "[", tensor_get(tensor, i),
                        i + 1 == tensor->count ? "]" : "");
        }
    } else if (count_unlike(tensor, 0, &odd) == 1) {
        char element[128];
        tensor_name_element(tensor, name, odd, element, sizeof element);
        text_append(text, size, "%s%s = %.7Lg among zeros", gap, element, tensor_get(tensor, odd));
    }
}

static void add_line(Error *finding, const char *line)
{
    if (*line) {
        text_append(finding->message, sizeof finding->message, "\n%s", line);
    }
}

/* What the check said of the first case, such as its family of values, stays true of that one. */
static void describe_origin(const Lab *lab, const Error *original, Error *finding)
{
    const Problem *problem = lab->judge->problem;
    char line[512] = "";
    for (size_t i = 0; lab->first->fault == FINDING_NONE && i < problem->argument_count; i++) {
        if (argument_varies(&problem->arguments[i])) {
            describe_input(&lab->best.inputs.of[i], problem->arguments[i].name, line,
                           sizeof line / 2);
        }
    }
    add_line(finding, line);
    char sizes[200];
    shape_describe(problem, &lab->first->trial.shape, sizes, sizeof sizes);
    Counterexample *counterexample = &lab->judge->result->counterexample;
    char *context = counterexample->first_context;
    text_copy(context, sizeof counterexample->first_context,
              original->message + MIN(lab->first->finding_length, strlen(original->message)));
    for (char *end = strchr(context, '\n'); end; end = strchr(end, '\n')) {
        *end = ' ';
    }
    text_format(line, sizeof line, "first seen%s%s%s", *sizes ? " at " : "", sizes, context);
    size_t before = strlen(finding->message);
    add_line(finding, line);
    const char *added = finding->message + before; /* as much of it as there was room for */
    text_copy(counterexample->first_seen, sizeof counterexample->first_seen, added + (*added != 0));
}

/* By the whole bound, and in a new process, so that it owes nothing to the tries before it. */
static bool fails_alone(Lab *lab)
{
    runner_stop(&lab->runner);
    lab->effort = INFINITY;
    lab->judge->oracle.hasty = false;
    bool fails = lab_try(lab, &lab->best) == TRIED_FAILS;
    lab->judge->oracle.hasty = true;
    return fails;
}

static void present_smallest(Lab *lab, Values *outputs)
{
    Judge *judge = lab->judge;
    CheckResult *check = &judge->result->checks[judge->result->failed];
    Error finding = lab->difference.finding;
    if (lab->first->fault == FINDING_NONE) {
        lab->through = flow_explain(judge, &lab->best, lab->difference.output, &finding);
    }
    describe_origin(lab, &check->finding, &finding);
    FindingKind kind = lab->difference.kind;
    judge_restate(judge, &lab->best.shape, kind == FINDING_IMPRECISE ? check->kind : kind,
                  &finding);
    values_move(outputs, &lab->outcome.outputs);
}

static void note_worse(Lab *lab, const Trial *model, Inaccuracy *worst, CheckResult *check)
{
    Trial large = {0};
    if (lab_resize(lab, &large, model, &lab->judge->repeated, RESIZE_DRAW_ANEW) &&
        lab_try(lab, &large) == TRIED_FAILS && large.inaccuracy.error > worst->error) {
        double tolerance = fmax(worst->tolerance, large.inaccuracy.tolerance);
        *worst = large.inaccuracy;
        worst->tolerance = tolerance;
        check->kind = lab->difference.kind;
    }
    trial_free(&large);
}

/* The first failing case is often small and its values mild, so larger ones are measured too. */
static void survey_error(Lab *lab, Counterexample *counterexample)
{
    const Trial both_signs = {.family = FAMILY_SIGNED, .argument = ALL_INPUTS};
    const Trial *models[] = {&lab->best, &both_signs};
    CheckResult *check = &lab->judge->result->checks[lab->judge->result->failed];
    for (size_t i = 0; i < COUNT_OF(models) && check->kind == FINDING_IMPRECISE; i++) {
        note_worse(lab, models[i], &counterexample->worst, check);
    }
    runner_stop(&lab->runner);
}

/* Leaves the smallest case in `failing`, if it is not the first. */
static void investigate(Lab *lab, FailingCase *failing, Counterexample *counterexample)
{
    Result *result = lab->judge->result;
    Error *finding = &result->checks[result->failed].finding;
    survey_error(lab, counterexample);
    if (lab->judge->options->no_shrink) {
        return;
    }
    if (lab_try(lab, &lab->best) != TRIED_FAILS) {
        add_line(finding,
                 lab->outcome.fault.kind == FINDING_NONE &&
                         lab->difference.finding.kind == ERROR_NONE
                     ? "this case passes in a new process, so it depends on the calls before it, "
                       "or on chance"
                     : "");
        return;
    }
    lab->least_severity = fmin(failing->trial.inaccuracy.severity, PLAIN_SEVERITY) / KEPT_PART;
    lab->effort = SHRINKING_EFFORT;
    shrink_shape(lab);
    lab->effort = fmax(lab->effort, SHRINKING_EFFORT / 8);
    shrink_values(lab);
    counterexample->shrunk = fails_alone(lab);
    lab->least_severity = 0;
    if (!counterexample->shrunk) {
        return;
    }
    present_smallest(lab, &failing->outputs);
    if (failing->fault == FINDING_NONE) {
        counterexample->first_map = counterexample->map;
        counterexample->map = lab->best.wrong;
    }
    failing->variants = lab->outcome.variants;
    lab->effort = DIAGNOSING_EFFORT;
    diagnose(lab, counterexample);
    Trial first = failing->trial;
    failing->trial = lab->best;
    lab->best = first;
}

static void shrink(Judge *judge)
{
    FailingCase *failing = &judge->failing;
    Lab lab = {.judge = judge,
               .first = failing,
               .runner = failing->runner,
               .effort = INFINITY,
               .random = random_stream(judge->options->seed, "counterexample")};
    /* Trouble with the reference at some shape that is tried here leaves the rejection as it is. */
    Error error = *judge->error;
    bool stopped = judge->stopped;
    judge->oracle.hasty = true;
    judge->variant = failing->options.variant;
    if (trial_copy(&lab.best, &failing->trial, &(Error){0})) {
        investigate(&lab, failing, &judge->result->counterexample);
    }
    judge->oracle.hasty = false;
    judge->variant = 0;
    judge->stopped = stopped;
    *judge->error = error;
    runner_stop(&lab.runner);
    outcome_free(&lab.outcome);
    trial_free(&lab.best);
}

static bool save_values(const Judge *judge, const char *kind, const Values *values, Error *error)
{
    Arena arena = {0};
    bool saved = true;
    for (size_t i = 0; saved && i < values->count; i++) {
        const char *name =
            arena_format(&arena, "%s.%s.npy", judge->problem->arguments[i].name, kind);
        saved = !values->of[i].data ||
                tensor_save_npy(&values->of[i],
                                path_join(&arena, judge->options->save_folder, name), error);
    }
    arena_free(&arena);
    return saved;
}

static Hash hash_values(const Values *values)
{
    Hash *hashes = allocate_zeroed(values->count * sizeof *hashes);
    for (size_t i = 0; i < values->count; i++) {
        if (values->of[i].data) {
            hashes[i] = hash_bytes(values->of[i].data, tensor_bytes(&values->of[i]));
        }
    }
    Hash hash = hash_bytes(hashes, values->count * sizeof *hashes);
    free(hashes);
    return hash;
}

static void describe_worst(FindingKind kind, const Inaccuracy *worst, const Inaccuracy *shown,
                           Error *finding)
{
    char line[160] = "";
    if (kind == FINDING_IMPRECISE || (shown->error > 0 && worst->error > 2 * shown->error)) {
        text_format(line, sizeof line, "the worst error seen is %.2g", worst->error);
    }
    if (*line && worst->allowed > 0) {
        text_append(line, sizeof line, ", where %.2g is allowed", worst->allowed);
    }
    if (kind == FINDING_IMPRECISE) {
        text_append(line, sizeof line, "; these cases are within atol = rtol = %g",
                    worst->tolerance);
    }
    add_line(finding, line);
}

void counterexample_conclude(Judge *judge)
{
    FailingCase *failing = &judge->failing;
    Counterexample *counterexample = &judge->result->counterexample;
    if (!failing->kept) {
        return;
    }
    counterexample->known = true;
    counterexample->first_shape = failing->trial.shape;
    counterexample->map = failing->trial.wrong;
    counterexample->worst = failing->trial.inaccuracy;
    /* Every try of a kernel that hangs would cost the whole time limit. */
    if (failing->runner.library && failing->fault != FINDING_HANG) {
        shrink(judge);
    }
    CheckResult *check = &judge->result->checks[judge->result->failed];
    Error *finding = &check->finding;
    describe_worst(check->kind, &counterexample->worst, &failing->trial.inaccuracy, finding);
    add_line(finding, counterexample->shared);
    add_line(finding, counterexample->hint);
    if (failing->variants.chosen[0]) {
        text_append(finding->message, sizeof finding->message, "\nautotune configuration: %s",
                    failing->variants.chosen);
    }
    counterexample->inputs = hash_values(&failing->trial.inputs);
    Error *error = &counterexample->not_saved;
    counterexample->saved = judge->options->save_folder &&
                            save_values(judge, "input", &failing->trial.inputs, error) &&
                            save_values(judge, "expected", &failing->trial.expected, error) &&
                            save_values(judge, "actual", &failing->outputs, error);
    counterexample_free(failing);
}
