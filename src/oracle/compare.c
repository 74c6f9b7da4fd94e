#include "oracle/compare.h"

#include "base/text.h"
#include "oracle/bound.h"
#include "oracle/rule.h"
#include "oracle/ties.h"

#include <stdlib.h>

/* On hostile values the bound is an estimate, and honest kernels have been seen at 1.6 times it. */
#define MARGINAL_EXCESS 4.0

/* A narrow type's bound is a worst case of several percent already. */
#define NARROW_MARGINAL_EXCESS 1.25

/* An error up to this share of the values, or this many roundoffs, is a matter of precision. */
#define IMPRECISE_SHARE 0.01
#define IMPRECISE_ROUNDINGS 8.0

void format_value(const Tensor *tensor, size_t index, char *text, size_t size)
{
    static const int digits[] = {[1] = 9, [2] = 5, [4] = 9, [8] = 17}; /* by a float's size */
    Number value = tensor_get(tensor, index);
    text_format(text, size, "%.*Lg",
                type_is_float(tensor->type) ? digits[type_info(tensor->type)->size] : 20,
                isnan(value) ? fabsl(value) : value);
}

void point_at_last_store(const Problem *problem, const Outcome *outcome, size_t argument,
                         Error *finding)
{
    const Error *last_store = &outcome->buffers[argument].report.last_store;
    error_locate(finding, last_store->file, last_store->line, 0);
    text_format(finding->label, sizeof finding->label, "last store to %s",
                problem->arguments[argument].name);
}

/*
 * Poison is one of a quantised type's few values. There it means something only if no wrong element
 * has another.
 */
static void mark_unwritten(const Problem *problem, const Outcome *outcome, Suspects *suspects)
{
    bool *has_other = allocate_zeroed(problem->argument_count * sizeof *has_other);
    for (size_t i = 0; i < suspects->count; i++) {
        Suspect *suspect = &suspects->items[i];
        suspect->unwritten = problem->arguments[suspect->argument].role == ROLE_OUT &&
                             tensor_element_is_filled(&outcome->outputs.of[suspect->argument],
                                                      suspect->index, outcome->options.poison);
        has_other[suspect->argument] |= !suspect->unwritten;
    }
    for (size_t i = 0; i < suspects->count; i++) {
        size_t output = suspects->items[i].argument;
        suspects->items[i].unwritten &=
            !(type_is_quantised(problem->arguments[output].type) && has_other[output]);
    }
    free(has_other);
}

static void describe_value(const Problem *problem, const Trial *trial, const Outcome *outcome,
                           const Suspect *suspect, Error *finding)
{
    const Argument *argument = &problem->arguments[suspect->argument];
    const Tensor *actual = &outcome->outputs.of[suspect->argument];
    char element[256];
    char got[64];
    char wanted[64];
    tensor_name_element(actual, argument->name, suspect->index, element, sizeof element);
    format_value(actual, suspect->index, got, sizeof got);
    format_value(&trial->expected.of[suspect->argument], suspect->index, wanted, sizeof wanted);
    if (suspect->unwritten) {
        error_format(finding, ERROR_CANDIDATE, "%s was never written", element);
    } else {
        error_format(finding, ERROR_CANDIDATE, "%s is %s, but should be %s", element, got, wanted);
        if (isfinite(suspect->error) && !type_is_quantised(actual->type)) {
            text_append(finding->message, sizeof finding->message, " ± %.2g", suspect->bound);
        }
    }
    point_at_last_store(problem, outcome, suspect->argument, finding);
}

static bool only_updates_differ(const Problem *problem, const Suspects *suspects)
{
    bool only = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        only |= problem->arguments[i].role == ROLE_OUT && !problem->arguments[i].checked;
    }
    for (size_t i = 0; only && i < suspects->count; i++) {
        only = problem->arguments[suspects->items[i].argument].role == ROLE_INOUT;
    }
    return only;
}

static void describe_wrong(const Problem *problem, const Trial *trial, const Outcome *outcome,
                           const Suspects *suspects, Error *finding)
{
    size_t total = values_count_elements(&outcome->outputs);
    const Suspect *worst = suspects_worst(suspects);
    describe_value(problem, trial, outcome, worst, finding);
    if (suspects->count > 1) {
        text_append(finding->message, sizeof finding->message, "\n%zu of %zu elements are wrong",
                    suspects->count, total);
    }
    if (only_updates_differ(problem, suspects)) {
        text_append(finding->message, sizeof finding->message,
                    "\nevery 'out' buffer is right; only what is updated in place differs");
    }
}

static void map_wrong(const Problem *problem, const Outcome *outcome, const Suspects *suspects,
                      size_t output, WrongMap *map)
{
    Survey survey;
    survey_begin(&survey, map, problem->arguments[output].name, &outcome->outputs.of[output]);
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        if (suspect->argument == output) {
            survey_add(&survey, suspect->index, suspect->unwritten);
        }
    }
    survey_finish(&survey);
}

/* Where the reference overflows, or leaves its domain, honest code may differ in any element. */
static bool reference_overflowed(const Oracle *oracle, const Trial *trial)
{
    return oracle->typically_finite && trial->family != FAMILY_TYPICAL &&
           values_have_nonfinite(&trial->expected) && !values_have_nonfinite(&trial->inputs);
}

/* Among results that are nearly as large as the poison, a few have its bits by chance. */
static bool rivals_poison(const Tensor *output, uint8_t poison)
{
    enum { NEARLY = 16 };
    Number largest = 0;
    Number value = NAN;
    for (size_t i = 0; i < output->count; i++) {
        Number size = fabsl(tensor_get(output, i));
        if (tensor_element_is_filled(output, i, poison)) {
            value = size;
        } else if (isfinite(size)) {
            largest = fmaxl(largest, size);
        }
    }
    return largest * NEARLY > value;
}

/* Whatever the reference did, an `out` element had to be written. But poison may be a result. */
static void keep_unwritten(const Problem *problem, const Outcome *outcome, Suspects *suspects)
{
    const uint8_t poison = outcome->options.poison;
    bool *may_be_result = allocate_zeroed(problem->argument_count * sizeof *may_be_result);
    for (size_t i = 0; i < problem->argument_count; i++) {
        Type type = problem->arguments[i].type;
        /* On a processor, PyTorch casts a NaN to the bf16 that has all its bits set. */
        may_be_result[i] =
            type_is_quantised(type) || (type == TYPE_BF16 && poison == UINT8_MAX) ||
            (problem->arguments[i].role == ROLE_OUT && (type == TYPE_F16 || type == TYPE_BF16) &&
             rivals_poison(&outcome->outputs.of[i], poison));
    }
    mark_unwritten(problem, outcome, suspects);
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        if (suspect->unwritten && !may_be_result[suspect->argument]) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
    free(may_be_result);
}

FindingKind kind_of_error(const Problem *problem, size_t output, double share)
{
    double most =
        fmax(IMPRECISE_SHARE, IMPRECISE_ROUNDINGS * rule_buffer_roundoff(problem, output));
    return share <= most ? FINDING_IMPRECISE : FINDING_WRONG_VALUE;
}

/* Up to 1, 2 or 5 times a power of ten. */
static double round_up(double value)
{
    static const double steps[] = {1, 2, 5, 10};
    double power = pow(10, floor(log10(value)));
    size_t step = 0;
    while (step + 1 < COUNT_OF(steps) && steps[step] * power <= value) {
        step++;
    }
    return steps[step] * power;
}

double tolerance_needed(const Problem *problem, const Trial *trial, const Values *actual)
{
    double most = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *expected = &trial->expected.of[i];
        bool counts = argument_is_compared(&problem->arguments[i]) && type_is_float(expected->type);
        for (size_t index = 0; counts && index < expected->count; index++) {
            double exact = (double)tensor_get(expected, index);
            double error = fabs((double)tensor_get(&actual->of[i], index) - exact);
            most = fmax(most, error / (1 + fabs(exact)));
        }
    }
    return most > 0 && isfinite(most) ? round_up(most) : 0;
}

/* Fills in the trial's inaccuracy, and says what kind of fault that makes it. */
static FindingKind grade(const Problem *problem, Trial *trial, const Outcome *outcome,
                         const Suspects *suspects)
{
    const Suspect *worst = suspects_worst(suspects);
    if (worst->unwritten) {
        return FINDING_UNWRITTEN;
    }
    if (isinf(worst->error)) {
        return FINDING_WRONG_VALUE;
    }
    double *rms = allocate_zeroed(problem->argument_count * sizeof *rms);
    for (size_t i = 0; i < problem->argument_count; i++) {
        rms[i] = tensor_summarize(&trial->expected.of[i]).rms;
    }
    double severity = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        severity =
            fmax(severity, suspect->error / (fabs(suspect->expected) + rms[suspect->argument]));
    }
    free(rms);
    trial->inaccuracy = (Inaccuracy){worst->error, worst->bound, severity,
                                     tolerance_needed(problem, trial, &outcome->outputs)};
    return kind_of_error(problem, worst->argument, severity);
}

/* What was let pass that the user should hear of. */
static void describe_leniency(const Problem *problem, const Trial *trial, const Outcome *outcome,
                              const Suspects *suspects, Error *finding)
{
    if (suspects->count > 0) {
        describe_value(problem, trial, outcome, suspects_worst(suspects), finding);
        error_prefix(finding,
                     "on hostile values it errs by %.2g times the bound, but never clearly more\n",
                     suspects_excess(suspects));
    } else if (suspects->tied.error > 0) {
        describe_value(problem, trial, outcome, &suspects->tied, finding);
        error_prefix(
            finding,
            "it rounds a tie the other way, which was allowed, since honest arithmetic may too\n");
    } else if (suspects->like_twin.error > 0) {
        describe_value(problem, trial, outcome, &suspects->like_twin, finding);
        error_prefix(finding, "this was allowed, since the reference's own formula errs as well in "
                              "the problem's types\n");
    } else if (suspects->cancelled.error > 0) {
        describe_value(problem, trial, outcome, &suspects->cancelled, finding);
        error_prefix(finding,
                     "results far below the typical size lose their digits to cancellation\n");
    }
}

/* Leaves the elements that are wrong. False if the reference fails. */
static bool find_wrong(Oracle *oracle, Trial *trial, const Outcome *outcome, Suspects *suspects)
{
    const Problem *problem = oracle->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_compared(&problem->arguments[i]) &&
            !suspects_gather(suspects, problem, i, &outcome->outputs.of[i], &trial->expected.of[i],
                             1, &oracle->error)) {
            return false;
        }
    }
    if (suspects->count > 0 && reference_overflowed(oracle, trial)) {
        size_t before = suspects->count;
        keep_unwritten(problem, outcome, suspects);
        suspects->unjudged = before - suspects->count;
    }
    bool cleared = suspects_clear(suspects, oracle, trial, &outcome->outputs);
    mark_unwritten(problem, outcome, suspects);
    return cleared;
}

static bool is_marginal(const Problem *problem, const Trial *trial, const Suspects *suspects)
{
    if (suspects->count == 0 || (trial_is_plain(trial) && !trial_is_planted(trial))) {
        return false;
    }
    double coarsest = fmax(rule_buffer_roundoff(problem, suspects_worst(suspects)->argument),
                           fmax(problem->product_roundoff, problem->sum_roundoff));
    return suspects_excess(suspects) <=
           (is_narrow_roundoff(coarsest) ? NARROW_MARGINAL_EXCESS : MARGINAL_EXCESS);
}

static bool has_unwritten(const Suspects *suspects)
{
    bool found = false;
    for (size_t i = 0; i < suspects->count && !found; i++) {
        found = suspects->items[i].unwritten;
    }
    return found;
}

/* Of all the right answers, by the one nearest the candidate's. */
static bool find_wrong_despite_ties(Oracle *oracle, Trial *trial, const Outcome *outcome,
                                    Suspects *suspects)
{
    bool found = find_wrong(oracle, trial, outcome, suspects);
    if (found && suspects->count + suspects->unjudged > 0 &&
        ties_follow(oracle, trial, &outcome->outputs)) {
        suspects_free(suspects);
        found = find_wrong(oracle, trial, outcome, suspects);
    }
    if (found && suspects->count > 0 && !has_unwritten(suspects)) {
        ties_void(oracle, trial, &outcome->outputs, suspects);
    }
    return found;
}

static Comparison compare_with_reference(Oracle *oracle, Trial *trial, const Outcome *outcome,
                                         Suspects *suspects, Difference *difference)
{
    const Problem *problem = oracle->problem;
    if (!find_wrong_despite_ties(oracle, trial, outcome, suspects)) {
        return COMPARED_NOTHING;
    }
    difference->marginal = is_marginal(problem, trial, suspects);
    if (suspects->count > 0 && !difference->marginal) {
        describe_wrong(problem, trial, outcome, suspects, &difference->finding);
        difference->kind = grade(problem, trial, outcome, suspects);
        difference->output = suspects_worst(suspects)->argument;
        difference->index = suspects_worst(suspects)->index;
        map_wrong(oracle->problem, outcome, suspects, difference->output, &trial->wrong);
        return COMPARED_WRONG;
    }
    describe_leniency(problem, trial, outcome, suspects, &difference->finding);
    difference->unjudged = suspects->unjudged;
    return suspects->unjudged > 0 ? COMPARED_VOID : COMPARED_RIGHT;
}

/* A check written as `error > tolerance` lets NaN through. */
static bool find_stray_nonfinite(const Problem *problem, const Trial *trial, const Outcome *outcome,
                                 Difference *difference)
{
    for (uint32_t i = 0; i < problem->argument_count; i++) {
        const Tensor *actual = &outcome->outputs.of[i];
        bool must_be_finite = problem->arguments[i].checked && type_is_float(actual->type) &&
                              tensor_summarize(&trial->expected.of[i]).nonfinite == 0;
        for (size_t index = 0; must_be_finite && index < actual->count; index++) {
            if (!isfinite(tensor_get(actual, index))) {
                Suspect stray = {.index = index, .error = INFINITY, .argument = i};
                mark_unwritten(problem, outcome, &(Suspects){.items = &stray, .count = 1});
                describe_value(problem, trial, outcome, &stray, &difference->finding);
                difference->kind = FINDING_WRONG_VALUE;
                difference->output = i;
                return true;
            }
        }
    }
    return false;
}

/* A complaint, or a crash, counts only if the reference's own outputs cause neither. */
static Comparison check_property(Oracle *oracle, const Trial *trial, const Outcome *outcome,
                                 Difference *difference)
{
    if (find_stray_nonfinite(oracle->problem, trial, outcome, difference)) {
        return COMPARED_WRONG;
    }
    char complaint[COMPLAINT_BYTES];
    char of_reference[COMPLAINT_BYTES];
    bool ran = oracle_check_property(oracle, trial, &outcome->outputs, complaint);
    if (ran && !*complaint) {
        return COMPARED_RIGHT;
    }
    if ((!ran && oracle->error.kind != ERROR_INPUT) ||
        !oracle_check_property(oracle, trial, &trial->expected, of_reference)) {
        return COMPARED_NOTHING;
    }
    if (*of_reference) {
        return COMPARED_VOID;
    }
    error_format(&difference->finding, ERROR_CANDIDATE, "the property check %s%s",
                 ran ? "fails: " : "crashes on these outputs, but not on the reference's",
                 complaint);
    difference->kind = FINDING_WRONG_VALUE;
    difference->output = SIZE_MAX;
    return COMPARED_WRONG;
}

Comparison compare_outputs(Oracle *oracle, Trial *trial, const Outcome *outcome,
                           Difference *difference)
{
    *difference = (Difference){.kind = FINDING_IMPRECISE};
    trial->wrong.wrong = 0;
    trial->inaccuracy = (Inaccuracy){0};
    Suspects suspects = {0};
    Comparison comparison = compare_with_reference(oracle, trial, outcome, &suspects, difference);
    suspects_free(&suspects);
    if (!oracle->problem->check || comparison == COMPARED_WRONG || comparison == COMPARED_NOTHING) {
        return comparison;
    }
    Comparison property = check_property(oracle, trial, outcome, difference);
    return property == COMPARED_RIGHT ? comparison : property;
}

bool compare_bits(const Problem *problem, const Outcome *first, const Outcome *second,
                  Error *finding)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *left = &first->outputs.of[i];
        const Tensor *right = &second->outputs.of[i];
        size_t index = left->data ? tensor_next_difference(left, right, 0) : 0;
        if (index < left->count) {
            char element[256];
            char values[2][64];
            tensor_name_element(left, problem->arguments[i].name, index, element, sizeof element);
            format_value(left, index, values[0], sizeof values[0]);
            format_value(right, index, values[1], sizeof values[1]);
            error_format(finding, ERROR_CANDIDATE, "%s is %s, then %s", element, values[0],
                         values[1]);
            point_at_last_store(problem, second, i, finding);
            return false;
        }
    }
    return true;
}
