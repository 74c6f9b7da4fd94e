#include "judge/bound.h"

#include "judge/rule.h"

#include <math.h>

enum {
    CANCELLATION_ROUNDINGS = 16, /* of a typical output's size */
    ELEMENTWISE_FAN_IN = 2,
    FEWEST_RUNS = 6,
    MOST_RUNS = 64,
    FINE_RUNS = 16,
    RUNS_AT_EACH_SCALE = 24,
    FINE_RATIO = 64,
    UNSTABLE_REACH = 16,
    GROSS_RATIO = 1000, /* with this many suspects this far out, more runs cannot help */
    GROSS_COUNT = 100,
    HASTY_RUNS = 2,
    HASTY_RATIO = 64,
};

#define FP8_SMALLEST_NORMAL 0x1p-6
#define LARGEST_JITTER 0.25
#define VANISHED 1e-3    /* of an output's typical size */
#define LOST_DIGITS 1e-2 /* a relative error that is worth a warning */

/* The clearing of one trial's suspects. */
typedef struct {
    Suspects *suspects;
    Oracle *oracle;
    const Problem *problem;
    Trial *trial;
    const Values *actual;
    Trial jittered;
    double fan_in[MAX_ARGUMENTS];
    double roundings[MAX_ARGUMENTS];
    Rule rules[MAX_ARGUMENTS];
    double largest_output[MAX_ARGUMENTS];
    double jitter; /* the usual size, which every type involved can resolve */
    double least_jitter;
    double least_value; /* below which a type that may be used has a fixed spacing */
} Inquiry;

/* Keeps the suspects for which `is_cleared` is false, and returns how many went. */
static size_t remove_cleared(Inquiry *inquiry,
                             bool (*is_cleared)(const Inquiry *, Suspect *, double),
                             double parameter)
{
    Suspects *suspects = inquiry->suspects;
    size_t before = suspects->count;
    suspects->count = 0;
    for (size_t i = 0; i < before; i++) {
        if (!is_cleared(inquiry, &suspects->items[i], parameter)) {
            suspects->items[suspects->count++] = suspects->items[i];
        }
    }
    return before - suspects->count;
}

/*
 * How much of a change under a large jitter counts. A signed output can swing across its whole
 * range. A one-signed one, such as a tiny probability, must not be excused by growing a
 * millionfold.
 */
static double largest_change(const Inquiry *inquiry, const Suspect *suspect)
{
    bool is_signed = is_signed_output(inquiry->oracle, suspect->argument);
    return 4 * (is_signed ? inquiry->largest_output[suspect->argument] : fabs(suspect->expected));
}

static bool run_jittered(Inquiry *inquiry, double size, int runs)
{
    Trial *jittered = &inquiry->jittered;
    for (int run = 0; run < runs; run++) {
        trial_jitter(jittered, inquiry->trial, inquiry->problem, size, inquiry->least_value);
        oracle_reference(inquiry->oracle)->jitter = size;
        bool probed = oracle_probe(inquiry->oracle, jittered);
        oracle_reference(inquiry->oracle)->jitter = 0;
        if (!probed) {
            return false;
        }
        for (size_t i = 0; i < inquiry->suspects->count; i++) {
            Suspect *suspect = &inquiry->suspects->items[i];
            double change =
                fabs((double)tensor_get(&jittered->expected.of[suspect->argument], suspect->index) -
                     suspect->expected);
            change = !isfinite(change)        ? fabs(suspect->expected)
                     : size > inquiry->jitter ? fmin(change, largest_change(inquiry, suspect))
                                              : change;
            suspect->squares += change / size * (change / size);
        }
    }
    return true;
}

static bool is_within_bound(const Inquiry *inquiry, Suspect *suspect, double runs)
{
    suspect->response = sqrt(suspect->squares / runs);
    double bound =
        rule_apply(&inquiry->rules[suspect->argument], suspect->expected, suspect->response);
    if (!inquiry->problem->tolerance.given && isfinite(bound)) {
        suspect->bound = fmax(suspect->bound, bound);
    }
    return suspect->error <= bound && isfinite(suspect->error);
}

/* Instability explains an error only as large as the jumps that the reference itself makes. */
static bool is_unstable(const Inquiry *inquiry, const Suspect *suspect, double jitter)
{
    /* One whole number or half meets a threshold exactly, for the reference and honest code. */
    bool exact = inquiry->trial->family == FAMILY_TIES &&
                 inquiry->fan_in[suspect->argument] <= ELEMENTWISE_FAN_IN;
    double response = sqrt(suspect->squares / FINE_RUNS);
    double reach =
        fmax(UNSTABLE_REACH * response * jitter,
             rule_apply(&inquiry->rules[suspect->argument], suspect->expected, response));
    return !exact && response > 2 * suspect->response + 2 * fabs(suspect->expected) &&
           (suspect->error <= reach || isinf(suspect->error));
}

/* The size of the terms whose difference an output may be, or 0 if it must keep its digits. */
static double cancelling_terms(const Inquiry *inquiry, const Suspect *suspect, double largest_input)
{
    const TensorSummary *typical = &inquiry->oracle->typical[suspect->argument];
    double fan_in = inquiry->fan_in[suspect->argument];
    if (!is_signed_output(inquiry->oracle, suspect->argument)) {
        /* Beyond 1 it is no probability, and may be a loss or a logarithm. */
        if (fmax(-typical->least, typical->greatest) > 1) {
            return largest_input;
        }
        /* Nor is it one if it has the other sign here, as an ELU of typically positive values. */
        if (suspect->expected * (typical->least + typical->greatest) >= 0) {
            return 0;
        }
    }
    if (fan_in > BASE_ROUNDINGS && inquiry->trial->family > FAMILY_SIGNED) {
        return 0;
    }
    /* In the tail of x * (1 + tanh(u)), a tanh that is one place short of -1 leaves a share of x.
     */
    if (fan_in <= ELEMENTWISE_FAN_IN && fabs(suspect->expected) < VANISHED * typical->rms) {
        return fmax(largest_input, typical->rms / 4);
    }
    /* exp(x) - 1 cancels against 1 however small x is. */
    return fmax(fmin(typical->rms, largest_input),
                fan_in <= ELEMENTWISE_FAN_IN ? typical->rms / 4 : 0);
}

static bool is_cancellation(const Inquiry *inquiry, Suspect *suspect, double largest_input)
{
    double roundoff =
        fmin(type_info(TYPE_F32)->roundoff,
             type_info(inquiry->problem->arguments[suspect->argument].type)->roundoff);
    bool cleared = suspect->error <= CANCELLATION_ROUNDINGS * roundoff *
                                         cancelling_terms(inquiry, suspect, largest_input);
    bool loses_digits = suspect->error > LOST_DIGITS * fabs(suspect->expected);
    if (cleared && loses_digits && inquiry->suspects->first_cancelled.error == 0) {
        inquiry->suspects->first_cancelled = *suspect;
    }
    return cleared;
}

/* Where f16 is allowed, a term or a partial sum may overflow though the whole sum does not. */
static bool may_overflow_f16(const Inquiry *inquiry, Suspect *suspect, double unused)
{
    (void)unused;
    double terms =
        fabs(suspect->expected) + suspect->response * sqrt(inquiry->fan_in[suspect->argument]);
    return isinf(suspect->error) && terms > (double)type_info(TYPE_F16)->highest / 2;
}

static void forget_squares(Suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        suspects->items[i].squares = 0;
    }
}

static bool has_gross_errors(const Suspects *suspects)
{
    size_t count = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        count += suspects->items[i].error > GROSS_RATIO * suspects->items[i].bound;
    }
    return count >= GROSS_COUNT || count == suspects->count;
}

static bool is_plainly_wrong(const Inquiry *inquiry)
{
    const Suspects *suspects = inquiry->suspects;
    const Suspect *worst =
        suspects->count > 0 && inquiry->oracle->hasty && !problem_computes_in_f16(inquiry->problem)
            ? suspects_worst(suspects)
            : NULL;
    return worst && worst->error > HASTY_RATIO * worst->bound;
}

static double largest_magnitude(const Tensor *tensor)
{
    TensorSummary summary = tensor_summarize(tensor);
    return fmax(-summary.least, summary.greatest);
}

static void clear_cancellation(Inquiry *inquiry)
{
    double largest_input = 0;
    for (size_t i = 0; i < inquiry->problem->argument_count; i++) {
        /* Integers wider than a byte are taken for indices, which are no terms. */
        const Argument *argument = &inquiry->problem->arguments[i];
        if (argument_is_input(argument) &&
            (type_is_float(argument->type) || type_info(argument->type)->size == 1)) {
            largest_input = fmax(largest_input, largest_magnitude(&inquiry->trial->inputs.of[i]));
        }
    }
    remove_cleared(inquiry, is_cancellation, largest_input);
}

/* The sum over the first few runs is part of the sum over six, so it can only understate s. */
static bool clear_by_response(Inquiry *inquiry)
{
    Suspects *suspects = inquiry->suspects;
    for (int runs = 1; runs <= MOST_RUNS && suspects->count > 0; runs++) {
        if (!run_jittered(inquiry, inquiry->jitter, 1)) {
            return false;
        }
        remove_cleared(inquiry, is_within_bound, MAX(runs, FEWEST_RUNS));
        if (runs == 2 * FEWEST_RUNS && !inquiry->problem->tolerance.given) {
            clear_cancellation(inquiry);
        }
        if ((runs == MOST_RUNS / 2 && has_gross_errors(suspects)) ||
            (runs == HASTY_RUNS && is_plainly_wrong(inquiry))) {
            break;
        }
    }
    if (problem_computes_in_f16(inquiry->problem)) {
        suspects->unjudged += remove_cleared(inquiry, may_overflow_f16, 0);
    }
    return true;
}

/* Where a much finer jitter gives a much larger response, the reference itself is unstable. */
static bool clear_unstable(Inquiry *inquiry)
{
    double fine = inquiry->jitter / FINE_RATIO;
    if (inquiry->suspects->count == 0 || fine < inquiry->least_jitter) {
        return true;
    }
    forget_squares(inquiry->suspects);
    if (!run_jittered(inquiry, fine, FINE_RUNS)) {
        return false;
    }
    for (size_t i = 0; i < inquiry->suspects->count; i++) {
        inquiry->suspects->items[i].unstable =
            is_unstable(inquiry, &inquiry->suspects->items[i], fine);
    }
    /* On plain values that would leave too much unjudged, so a twin is asked first. */
    if (inquiry->trial->family > FAMILY_SIGNED || !inquiry->actual) {
        suspects_drop_unstable(inquiry->suspects);
    }
    return true;
}

static bool could_all_be_cleared(const Inquiry *inquiry, double size)
{
    for (size_t i = 0; i < inquiry->suspects->count; i++) {
        const Suspect *suspect = &inquiry->suspects->items[i];
        if (!suspect->unstable &&
            !(suspect->error <= rule_apply(&inquiry->rules[suspect->argument], suspect->expected,
                                           largest_change(inquiry, suspect) / size))) {
            return false;
        }
    }
    return inquiry->suspects->count > 0;
}

static bool clear_at_scale(Inquiry *inquiry, double size)
{
    forget_squares(inquiry->suspects);
    for (int run = 0; run < RUNS_AT_EACH_SCALE && inquiry->suspects->count > 0; run++) {
        if (!run_jittered(inquiry, size, 1)) {
            return false;
        }
        remove_cleared(inquiry, is_within_bound, RUNS_AT_EACH_SCALE);
    }
    return true;
}

/* A normalisation of two close values is flat around them and steep a little further out. */
static bool clear_at_other_scales(Inquiry *inquiry)
{
    for (size_t i = 0; inquiry->suspects->count > 0 && i < inquiry->problem->argument_count; i++) {
        inquiry->largest_output[i] = largest_magnitude(&inquiry->trial->expected.of[i]);
    }
    double size = fmax(inquiry->jitter / FINE_RATIO, inquiry->least_jitter);
    while (size <= LARGEST_JITTER && could_all_be_cleared(inquiry, size)) {
        if (!clear_at_scale(inquiry, size)) {
            return false;
        }
        size *= 4;
    }
    return true;
}

static void prepare_rules(Inquiry *inquiry)
{
    const Problem *problem = inquiry->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        inquiry->roundings[i] = rule_roundings(inquiry->fan_in[i], inquiry->trial->coherent);
        inquiry->rules[i] = rule_make(problem, i, inquiry->fan_in[i], inquiry->trial->coherent);
        if (argument_is_input(&problem->arguments[i]) ||
            argument_is_compared(&problem->arguments[i])) {
            inquiry->least_jitter =
                fmax(inquiry->least_jitter, 4 * type_info(problem->arguments[i].type)->roundoff);
        }
    }
    inquiry->least_value = problem->product_roundoff == FP8_ROUNDOFF ? FP8_SMALLEST_NORMAL
                           : problem_computes_in_f16(problem) ? type_info(TYPE_F16)->smallest_normal
                                                              : 0;
    inquiry->jitter = fmax(USUAL_JITTER, 2 * inquiry->least_jitter);
}

static bool clear_floats(Inquiry *inquiry)
{
    Suspects *suspects = inquiry->suspects;
    Oracle *oracle = inquiry->oracle;
    Trial *trial = inquiry->trial;
    const Values *actual = inquiry->actual;
    remove_cleared(inquiry, is_within_bound, 1);
    /* A twin that is known to be needed is much cheaper than the jitter that would fail first. */
    if (actual &&
        (oracle->twins[TWIN_WIDER].beyond_bound || oracle->twins[TWIN_NARROWER].beyond_bound)) {
        suspects_clear_own_error(suspects, oracle, trial, actual);
    }
    bool finished =
        suspects->count == 0 ||
        (trial_copy(&inquiry->jittered, trial, &oracle->error) && clear_by_response(inquiry) &&
         (is_plainly_wrong(inquiry) ||
          (clear_unstable(inquiry) && clear_at_other_scales(inquiry))));
    if (finished && actual && !inquiry->problem->tolerance.given) {
        suspects_clear_own_error(suspects, oracle, trial, actual);
        suspects_clear_peer_error(suspects, oracle, trial, inquiry->roundings);
    }
    suspects_drop_unstable(suspects);
    trial_free(&inquiry->jittered);
    return finished;
}

/*
 * A declared tolerance is final on plain values. It was not chosen with the other families in
 * mind, so there an element that honest arithmetic could not keep within it is left unjudged.
 */
bool suspects_clear(Suspects *suspects, Oracle *oracle, Trial *trial, const Values *actual)
{
    const Problem *problem = oracle->problem;
    bool declared = problem->tolerance.given;
    size_t before = suspects->count;
    bool has_integers = suspects_count_integers(suspects, problem) > 0;
    if (before == 0 || (declared && trial->family <= FAMILY_SIGNED) ||
        (has_integers && !(actual && problem->rounds_integers))) {
        return true;
    }
    Inquiry inquiry = {.suspects = suspects,
                       .oracle = oracle,
                       .problem = problem,
                       .trial = trial,
                       .actual = actual};
    if (!measure_fan_in(oracle, trial, inquiry.fan_in)) {
        return false;
    }
    prepare_rules(&inquiry);
    if (has_integers &&
        !suspects_clear_integers(suspects, oracle, trial, actual, inquiry.roundings)) {
        return false;
    }
    bool finished = suspects_count_integers(suspects, problem) > 0 || clear_floats(&inquiry);
    suspects->unjudged = declared ? before - suspects->count : suspects->unjudged;
    return finished;
}
