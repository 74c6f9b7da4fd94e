/*
 * The first stage of the error bound: how large are the terms that each suspect was summed from?
 * A relative jitter on the inputs moves an element in proportion to them.
 */
#include "oracle/inquiry.h"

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

#define COARSEST_INSTRUCTION 0x1p-16 /* the error of tanh.approx, which narrow types may use */
#define LARGEST_JITTER 0.25
#define VANISHED 1e-3    /* of an output's typical size */
#define LOST_DIGITS 1e-2 /* a relative error that is worth a warning */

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
        if (!jitter_probe(inquiry->oracle, jittered, inquiry->trial, size)) {
            return false;
        }
        for (size_t i = 0; i < inquiry->suspects->count; i++) {
            Suspect *suspect = &inquiry->suspects->items[i];
            double change =
                fabs((double)tensor_get(&jittered->expected.of[suspect->argument], suspect->index) -
                     suspect->expected);
            if (!isfinite(change)) {
                change = fabs(suspect->expected);
            } else if (size > inquiry->jitter.usual) {
                change = fmin(change, largest_change(inquiry, suspect));
            }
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
    if (isfinite(bound)) {
        suspect->derived = fmax(suspect->derived, bound);
    }
    if (!inquiry->problem->tolerance.given) {
        suspect->bound = suspect->derived;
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
    if (fan_in > BASE_ROUNDINGS && !trial_is_plain(inquiry->trial)) {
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
    double roundoff = type_info(inquiry->problem->arguments[suspect->argument].type)->roundoff;
    double share =
        is_narrow_roundoff(roundoff) ? COARSEST_INSTRUCTION : CANCELLATION_ROUNDINGS * roundoff;
    bool cleared = suspect->error <= share * cancelling_terms(inquiry, suspect, largest_input);
    bool loses_digits = suspect->error > LOST_DIGITS * fabs(suspect->expected);
    if (cleared && loses_digits && inquiry->suspects->cancelled.error == 0) {
        inquiry->suspects->cancelled = *suspect;
    }
    return cleared;
}

/* A term or a partial sum may overflow though the whole sum does not. */
static bool may_overflow(const Inquiry *inquiry, Suspect *suspect, double highest)
{
    double terms =
        fabs(suspect->expected) + suspect->response * sqrt(inquiry->fan_in[suspect->argument]);
    /* Close to the largest number, an infinity's error is finite. */
    const Tensor *actual = inquiry->actual ? &inquiry->actual->of[suspect->argument] : NULL;
    bool has_overflowed =
        isinf(suspect->error) || (actual && isinf(tensor_get(actual, suspect->index)));
    return has_overflowed && isfinite(terms) && terms > highest / 2 &&
           inquiry->problem->arguments[suspect->argument].type != TYPE_F64;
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
    return inquiry->oracle->hasty && !problem_computes_in_f16(inquiry->problem) &&
           suspects_excess(suspects) > HASTY_RATIO;
}

static void clear_cancellation(Inquiry *inquiry)
{
    double largest_input = 0;
    for (size_t i = 0; i < inquiry->problem->argument_count; i++) {
        /* Integers wider than a byte are taken for indices, which are no terms. */
        const Argument *argument = &inquiry->problem->arguments[i];
        if (argument_is_input(argument) &&
            (type_is_float(argument->type) || type_info(argument->type)->size == 1)) {
            largest_input = fmax(largest_input, tensor_largest(&inquiry->trial->inputs.of[i]));
        }
    }
    remove_cleared(inquiry, is_cancellation, largest_input);
}

/* The sum over the first few runs is part of the sum over six, so it can only understate s. */
static bool clear_by_response(Inquiry *inquiry)
{
    Suspects *suspects = inquiry->suspects;
    for (int runs = 1; runs <= MOST_RUNS && suspects->count > 0; runs++) {
        if (!run_jittered(inquiry, inquiry->jitter.usual, 1)) {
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
    Type range = problem_computes_in_f16(inquiry->problem) ? TYPE_F16 : TYPE_F32;
    suspects->unjudged += remove_cleared(inquiry, may_overflow, (double)type_info(range)->highest);
    return true;
}

/* Where a much finer jitter gives a much larger response, the reference itself is unstable. */
static bool clear_unstable(Inquiry *inquiry)
{
    double fine = inquiry->jitter.usual / FINE_RATIO;
    if (inquiry->suspects->count == 0 || fine < inquiry->jitter.least) {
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
    if (!trial_is_plain(inquiry->trial) || !inquiry->actual) {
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
    double size = fmax(inquiry->jitter.usual / FINE_RATIO, inquiry->jitter.least);
    while (size <= LARGEST_JITTER && could_all_be_cleared(inquiry, size)) {
        if (!clear_at_scale(inquiry, size)) {
            return false;
        }
        size *= 4;
    }
    return true;
}

bool clear_by_terms(Inquiry *inquiry)
{
    remove_cleared(inquiry, is_within_bound, 1);
    return inquiry->suspects->count == 0 ||
           (clear_by_response(inquiry) &&
            (is_plainly_wrong(inquiry) ||
             (clear_unstable(inquiry) && clear_at_other_scales(inquiry))));
}
