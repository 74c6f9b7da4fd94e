/* The order of the bound's stages. */
#include "oracle/inquiry.h"

#define USUAL_JITTER 0x1p-14
#define FP8_SMALLEST_NORMAL 0x1p-6

Jitter jitter_for(const Problem *problem)
{
    /* A quantised input is moved just enough that about half of its elements change. */
    Jitter jitter = {.least = problem->quantised_roundoff / 2};
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if ((argument_is_input(argument) || argument_is_compared(argument)) &&
            !type_is_quantised(argument->type)) {
            jitter.least = fmax(jitter.least, 4 * type_info(argument->type)->roundoff);
        }
    }
    jitter.usual = fmax(USUAL_JITTER, 2 * jitter.least);
    if (problem->product_roundoff == FP8_ROUNDOFF) {
        jitter.least_value = FP8_SMALLEST_NORMAL;
    } else if (problem_computes_in_f16(problem)) {
        jitter.least_value = type_info(TYPE_F16)->smallest_normal;
    }
    return jitter;
}

bool jitter_run(Oracle *oracle, Trial *moved, double size)
{
    oracle_reference(oracle)->jitter = size;
    bool probed = oracle_probe(oracle, moved);
    oracle_reference(oracle)->jitter = 0;
    return probed;
}

bool jitter_probe(Oracle *oracle, Trial *copy, const Trial *trial, double size)
{
    trial_jitter(copy, trial, oracle->problem, size, jitter_for(oracle->problem).least_value);
    return jitter_run(oracle, copy, size);
}

static bool make_rules(Inquiry *inquiry)
{
    const Problem *problem = inquiry->problem;
    Trial *trial = inquiry->trial;
    inquiry->fan_in = ARENA_NEW(&inquiry->arena, double, problem->argument_count);
    inquiry->rules = ARENA_NEW(&inquiry->arena, Rule, problem->argument_count);
    inquiry->largest_output = ARENA_NEW(&inquiry->arena, double, problem->argument_count);
    if (!measure_fan_in(inquiry->oracle, trial, inquiry->fan_in)) {
        return false;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i])) {
            /* Repeated terms round alike, so their errors add up instead of cancelling. */
            inquiry->fan_in[i] *= pow(fmax(trial->repeats, 1), trial->coherent ? 1 : 2);
            inquiry->rules[i] = rule_make(problem, i, inquiry->fan_in[i], trial->coherent);
            inquiry->largest_output[i] = tensor_largest(&trial->expected.of[i]);
        }
    }
    return true;
}

static bool clear_floats(Inquiry *inquiry)
{
    const Twin *twins = inquiry->oracle->twins;
    bool asks_twins = inquiry->actual && !inquiry->problem->tolerance.given;
    if (!trial_copy(&inquiry->jittered, inquiry->trial, &inquiry->oracle->error)) {
        return false;
    }
    /* A twin that is known to be needed is much cheaper than the jitter that would fail first. */
    if (asks_twins && (twins[TWIN_WIDER].beyond_bound || twins[TWIN_NARROWER].beyond_bound)) {
        clear_by_twins(inquiry, TWINS_EXCUSE);
    }
    if (!clear_quantised(inquiry) || !clear_by_terms(inquiry)) {
        return false;
    }
    if (asks_twins) {
        clear_by_twins(inquiry, TWINS_EXCUSE_OR_VOID);
    }
    suspects_drop_unstable(inquiry->suspects);
    return true;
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
    if (before == 0 || (declared && trial_is_plain(trial)) ||
        (has_integers && !(actual && problem->rounds_integers))) {
        return true;
    }
    Inquiry inquiry = {.suspects = suspects,
                       .oracle = oracle,
                       .problem = problem,
                       .trial = trial,
                       .actual = actual,
                       .jitter = jitter_for(problem)};
    bool finished = make_rules(&inquiry) && (!has_integers || clear_rounded_integers(&inquiry)) &&
                    (suspects_count_integers(suspects, problem) > 0 || clear_floats(&inquiry));
    trial_free(&inquiry.jittered);
    arena_free(&inquiry.arena);
    suspects->unjudged = declared ? before - suspects->count : suspects->unjudged;
    return finished;
}
