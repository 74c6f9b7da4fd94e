#include "oracle/whole.h"

#include "oracle/bound.h"
#include "oracle/rule.h"

#include <stdlib.h>

/* Truncating where the reference rounds costs up to one place, which is two roundoffs. */
enum { LAST_PLACE = 2, TWIN_MARGIN = 2, CHANCE_DEVIATIONS = 4, ONE_SIGNED_TERMS = 6 };

/* The mean of |x| for a normal x is this share of its deviation. */
#define MEAN_MAGNITUDE 0.7978845608

typedef struct {
    Deviation deviation;
    double magnitudes; /* the sum of |d y| */
    double values;
} Sums;

/* Subnormal values have lost digits, and may be flushed. */
static Sums compare(const Tensor *tensor, const Tensor *expected)
{
    Sums sums = {0};
    double least = type_info(expected->type)->smallest_normal;
    double values[TENSOR_CHUNK];
    double exact[TENSOR_CHUNK];
    for (size_t start = 0; start < expected->count; start += TENSOR_CHUNK) {
        size_t count = tensor_read_chunk(tensor, start, values);
        tensor_read_chunk(expected, start, exact);
        for (size_t i = 0; i < count; i++) {
            double difference = values[i] - exact[i];
            if (!isfinite(difference)) {
                continue;
            }
            sums.deviation.largest = MAX(sums.deviation.largest, fabs(difference));
            if (fabs(exact[i]) >= least) {
                sums.deviation.along += difference * exact[i];
                sums.deviation.squares += difference * difference;
                sums.deviation.along_squares += difference * exact[i] * difference * exact[i];
                sums.magnitudes += fabs(difference * exact[i]);
                sums.values += exact[i] * exact[i];
            }
        }
    }
    return sums;
}

static void deviation_add(Deviation *total, Deviation part)
{
    total->along += part.along;
    total->along_squares += part.along_squares;
    total->squares += part.squares;
    total->largest = fmax(total->largest, part.largest);
}

static double quantised_place(const Problem *problem, size_t output)
{
    Type type = problem->arguments[output].type;
    return type_is_quantised(type) ? LAST_PLACE * type_info(type)->roundoff : 0;
}

/*
 * Where values are quantised, the arithmetic between them may be as far off as f16's. From one such
 * type to another, many values are exact ties that may all fall one way, so as far as bf16's.
 */
static double narrow_unit(const Problem *problem, size_t output)
{
    double unit = rule_buffer_roundoff(problem, output);
    bool to_quantised = quantised_place(problem, output) > 0;
    if (to_quantised || problem->has_fp8_operand) {
        Type working = to_quantised && problem->quantised_roundoff > 0 ? TYPE_BF16 : TYPE_F16;
        unit = fmax(unit, type_info(working)->roundoff);
    }
    return is_narrow_roundoff(unit) ? unit : 0;
}

/* In fp8 sums, errors that add up would hide any scale. On plain values only their drift does. */
static void note_rule(WholeSums *sums, const Problem *problem, size_t output, double fan_in,
                      bool coherent)
{
    Rule rule = rule_make(problem, output, fan_in, coherent && !problem->has_fp8_operand);
    sums->unit = narrow_unit(problem, output);
    sums->place = quantised_place(problem, output);
    sums->other_slope = rule.slope - rule.buffer_slope;
    sums->drift = rule.drift;
    sums->fan_in = fan_in;
}

bool whole_applies(const Problem *problem, const Trial *trial, size_t output)
{
    const Argument *argument = &problem->arguments[output];
    return argument_is_compared(argument) && type_is_float(argument->type) &&
           trial_is_plain(trial) && !trial_is_planted(trial) && !problem->tolerance.given &&
           (narrow_unit(problem, output) > 0 || is_narrow_roundoff(problem->product_roundoff));
}

bool whole_is_plainly_right(const Problem *problem, const Trial *trial, const Values *actual,
                            size_t output)
{
    Sums seen = compare(&actual->of[output], &trial->expected.of[output]);
    WholeSums sums = {.values = seen.values, .error = seen.deviation};
    note_rule(&sums, problem, output, 1, false);
    WholeError error = whole_error(&sums);
    return whole_is_within(&error);
}

static bool add_terms(WholeSums *sums, Oracle *oracle, Trial *trial, size_t output)
{
    double size = jitter_for(oracle->problem).usual;
    Trial jittered = {0};
    bool ran = trial_copy(&jittered, trial, &oracle->error) &&
               jitter_probe(oracle, &jittered, trial, size);
    if (ran) {
        Sums response = compare(&jittered.expected.of[output], &trial->expected.of[output]);
        sums->terms += response.deviation.squares / (size * size);
        sums->terms_along += response.magnitudes / (size * MEAN_MAGNITUDE);
    }
    trial_free(&jittered);
    return ran;
}

static void add_twin(WholeSums *sums, Oracle *oracle, const Trial *trial, size_t output)
{
    Twin *twin = &oracle->twins[TWIN_NARROWER];
    Values outputs = {0};
    if (sums->unit > 0 && routine_is_python(oracle_reference(oracle)) &&
        oracle_open_twin(oracle, TWIN_NARROWER) && twin_evaluate(twin, &trial->inputs, &outputs)) {
        deviation_add(&sums->twin,
                      compare(&outputs.of[output], &trial->expected.of[output]).deviation);
    }
    values_free(&outputs);
}

bool whole_add(WholeSums *sums, Oracle *oracle, Trial *trial, const Values *actual, size_t output)
{
    double *fan_ins = allocate_zeroed(oracle->problem->argument_count * sizeof *fan_ins);
    bool measured = measure_fan_in(oracle, trial, fan_ins);
    double fan_in = fan_ins[output];
    free(fan_ins);
    if (!measured || !add_terms(sums, oracle, trial, output)) {
        return false;
    }
    Sums seen = compare(&actual->of[output], &trial->expected.of[output]);
    sums->values += seen.values;
    deviation_add(&sums->error, seen.deviation);
    note_rule(sums, oracle->problem, output, fan_in, trial->coherent);
    add_twin(sums, oracle, trial, output);
    return true;
}

/*
 * Two things bias a whole tensor: truncation, and a constant that is rounded once for all its
 * elements, which moves them as any other term would.
 */
WholeError whole_error(const WholeSums *sums)
{
    if (sums->values == 0) {
        return (WholeError){.largest_error = sums->error.largest};
    }
    double terms = sqrt(sums->terms / sums->values);
    double by_scale = sums->unit * fmax(LAST_PLACE, sums->terms_along / sums->values);
    double by_rms = sums->unit * (LAST_PLACE + terms) + sums->other_slope * (1 + terms);
    /* Where all terms have one sign, s / |y| is a small multiple of 1 / sqrt(fan-in). */
    double drift = sums->drift * fmin(1, ONE_SIGNED_TERMS / (terms * sqrt(sums->fan_in)));
    by_scale += drift;
    by_rms += drift;
    /* In a quantised output, a small error shows as a whole place in a few elements. */
    double chance = sums->place > 0 ? sqrt(sums->error.along_squares) / sums->values : 0;
    by_rms += sums->place;
    return (WholeError){
        .scale = sums->error.along / sums->values,
        .allowed_scale = by_scale + sums->other_slope + fabs(sums->twin.along) / sums->values,
        .chance = CHANCE_DEVIATIONS * chance,
        .rms = sqrt(sums->error.squares / sums->values),
        .allowed_rms = fmax(by_rms, TWIN_MARGIN * sqrt(sums->twin.squares / sums->values)),
        .largest_error = sums->error.largest,
    };
}
