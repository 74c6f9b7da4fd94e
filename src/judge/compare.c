/* Comparing a call's outputs with the reference's, and saying what is wrong. */
#include "judge/bound.h"
#include "judge/judge.h"

#include "base/text.h"

#include <math.h>

enum { NEAR_MISS = 16 }; /* times the bound */

static void format_value(const Tensor *tensor, size_t index, char *text, size_t size)
{
    int digits = tensor->type == TYPE_F32                                ? 9
                 : tensor->type == TYPE_F16 || tensor->type == TYPE_BF16 ? 5
                                                                         : 17;
    Number value = tensor_get(tensor, index);
    text_format(text, size, "%.*Lg", type_is_float(tensor->type) ? digits : 20,
                isnan(value) ? fabsl(value) : value);
}

static void point_at_last_store(const Judge *judge, const Outcome *outcome, size_t argument,
                                Error *finding)
{
    const Error *last_store = &outcome->device.buffers[argument].last_store;
    error_locate(finding, last_store->file, last_store->line, 0);
    text_format(finding->label, sizeof finding->label, "last store to %s",
                judge->problem->arguments[argument].name);
}

static bool is_unwritten(const Judge *judge, const Outcome *outcome, const Suspect *suspect)
{
    return judge->problem->arguments[suspect->argument].role == ROLE_OUT &&
           tensor_element_is_filled(&outcome->outputs.of[suspect->argument], suspect->index,
                                    outcome->poison);
}

static void describe_value(const Judge *judge, const Trial *trial, const Outcome *outcome,
                           const Suspect *suspect, Error *finding)
{
    const Argument *argument = &judge->problem->arguments[suspect->argument];
    const Tensor *actual = &outcome->outputs.of[suspect->argument];
    char element[256];
    char got[64];
    char wanted[64];
    tensor_name_element(actual, argument->name, suspect->index, element, sizeof element);
    format_value(actual, suspect->index, got, sizeof got);
    format_value(&trial->expected.of[suspect->argument], suspect->index, wanted, sizeof wanted);
    if (is_unwritten(judge, outcome, suspect)) {
        error_format(finding, ERROR_CANDIDATE, "%s was never written", element);
    } else {
        error_format(finding, ERROR_CANDIDATE, "%s is %s, but should be %s", element, got, wanted);
        if (isfinite(suspect->error)) {
            text_append(finding->message, sizeof finding->message, " ± %.2g", suspect->bound);
        }
    }
    point_at_last_store(judge, outcome, suspect->argument, finding);
}

static void describe_wrong(const Judge *judge, const Trial *trial, const Outcome *outcome,
                           const Suspects *suspects, Error *finding)
{
    size_t total = 0;
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        total += outcome->outputs.of[i].count;
    }
    const Suspect *worst = suspects_worst(suspects);
    describe_value(judge, trial, outcome, worst, finding);
    if (worst->error < NEAR_MISS * worst->bound && !judge->problem->tolerance.given) {
        text_append(finding->message, sizeof finding->message,
                    "\na near miss: if the reference derives constants or angles in double, see "
                    "docs/error-bound.md");
    }
    if (suspects->count > 1) {
        text_append(finding->message, sizeof finding->message, "\n%zu of %zu elements are wrong",
                    suspects->count, total);
    }
}

static bool has_nonfinite(const Values *values)
{
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        const Tensor *tensor = &values->of[i];
        if (tensor->data && tensor->rank > 0 && tensor_summarize(tensor).nonfinite > 0) {
            return true;
        }
    }
    return false;
}

/* Where the reference overflows, or leaves its domain, honest code may differ in any element. */
static bool reference_overflowed(const Judge *judge, const Trial *trial)
{
    return judge->oracle.typically_finite && trial->family != FAMILY_TYPICAL &&
           has_nonfinite(&trial->expected) && !has_nonfinite(&trial->inputs);
}

/* Whatever the reference did, an `out` element had to be written. */
static void keep_unwritten(const Judge *judge, const Outcome *outcome, Suspects *suspects)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        if (is_unwritten(judge, outcome, suspect)) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

static Comparison weigh(Judge *judge, Trial *trial, const Outcome *outcome, Suspects *suspects,
                        Error *finding)
{
    const Problem *problem = judge->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i]) &&
            !suspects_gather(suspects, problem, i, &outcome->outputs.of[i], &trial->expected.of[i],
                             1, finding)) {
            judge_stop(judge, finding);
            return COMPARED_NOTHING;
        }
    }
    if (suspects->count > 0 && reference_overflowed(judge, trial)) {
        keep_unwritten(judge, outcome, suspects);
        if (suspects->count == 0) {
            return COMPARED_VOID;
        }
    }
    if (!suspects_clear(suspects, &judge->oracle, trial)) {
        judge_stop(judge, &judge->oracle.error);
        return COMPARED_NOTHING;
    }
    if (suspects->count > 0) {
        describe_wrong(judge, trial, outcome, suspects, finding);
        if (!has_nonfinite(&trial->inputs)) {
            flow_explain(judge, trial, suspects_worst(suspects)->argument, finding);
        }
        return COMPARED_WRONG;
    }
    if (suspects->first_cancelled.error > 0) {
        describe_value(judge, trial, outcome, &suspects->first_cancelled, finding);
        error_prefix(finding,
                     "results far below the typical size lose their digits to cancellation\n");
        judge_warn(judge, judge->check, &trial->shape, finding);
    }
    return suspects->unjudged > 0 ? COMPARED_VOID : COMPARED_RIGHT;
}

Comparison judge_examine(Judge *judge, Trial *trial, const Outcome *outcome, Error *finding)
{
    Suspects suspects = {0};
    Comparison comparison = weigh(judge, trial, outcome, &suspects, finding);
    suspects_free(&suspects);
    judge_current(judge)->void_cases += comparison == COMPARED_VOID;
    return comparison;
}

bool judge_compare(Judge *judge, Trial *trial, const Outcome *outcome)
{
    Error finding;
    Comparison comparison = judge_examine(judge, trial, outcome, &finding);
    return comparison == COMPARED_WRONG ? judge_fail(judge, judge->check, &trial->shape, &finding)
                                        : comparison != COMPARED_NOTHING;
}

bool judge_same_bits(Judge *judge, const Trial *trial, const Outcome *first, const Outcome *second,
                     const char *when)
{
    for (size_t i = 0; i < judge->problem->argument_count; i++) {
        const Tensor *left = &first->outputs.of[i];
        const Tensor *right = &second->outputs.of[i];
        size_t index = left->data ? tensor_next_difference(left, right, 0) : 0;
        if (index < left->count) {
            char element[256];
            char values[2][64];
            tensor_name_element(left, judge->problem->arguments[i].name, index, element,
                                sizeof element);
            format_value(left, index, values[0], sizeof values[0]);
            format_value(right, index, values[1], sizeof values[1]);
            Error finding;
            error_format(&finding, ERROR_CANDIDATE, "%s is %s, then %s %s", element, values[0],
                         values[1], when);
            point_at_last_store(judge, second, i, &finding);
            return judge_fail(judge, judge->check, &trial->shape, &finding);
        }
    }
    return true;
}
