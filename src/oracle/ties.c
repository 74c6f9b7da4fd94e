#include "oracle/ties.h"

#include <math.h>
#include <stdlib.h>

/* As a call's variant. Each also follows the choices that the outputs show. */
enum { TIES_AS_THEY_FALL = 1, TIES_TO_FIRST, TIES_TO_LAST, TIES_AT_RANDOM, RANDOM_ORDERS = 8 };

/* The candidate's answer reaches the reference in its `out` buffers. */
static bool evaluate(Oracle *oracle, const Trial *trial, const Values *actual, uint32_t order,
                     Outcome *outcome)
{
    Values arguments = values_borrow(&trial->inputs, trial->inputs.count);
    for (size_t i = 0; i < oracle->problem->argument_count; i++) {
        if (oracle->problem->arguments[i].role == ROLE_OUT) {
            arguments.of[i].data = actual->of[i].data;
            arguments.of[i].count = actual->of[i].count;
        }
    }
    Routine *reference = oracle_reference(oracle);
    reference->variant = order;
    bool ran = routine_call(reference, &trial->shape, &arguments, 0xff, outcome, &(Error){0});
    reference->variant = 0;
    free(arguments.of);
    return ran;
}

bool ties_may_arise(Oracle *oracle)
{
    if (oracle->choices == CHOICES_UNKNOWN) {
        const Trial *sample = &oracle->sample;
        Outcome outcome = {0};
        bool some = routine_is_python(oracle_reference(oracle)) &&
                    evaluate(oracle, sample, &sample->expected, TIES_AS_THEY_FALL, &outcome) &&
                    outcome.variants.offered > 0;
        oracle->choices = some ? CHOICES_SOME : CHOICES_NONE;
        outcome_free(&outcome);
    }
    return oracle->choices == CHOICES_SOME;
}

static bool differs(const Values *left, const Values *right)
{
    bool different = false;
    for (size_t i = 0; i < left->count; i++) {
        different |= left->of[i].data &&
                     tensor_next_difference(&left->of[i], &right->of[i], 0) < left->of[i].count;
    }
    return different;
}

bool ties_follow(Oracle *oracle, Trial *trial, const Values *actual)
{
    Outcome outcome = {0};
    bool changed = ties_may_arise(oracle) &&
                   evaluate(oracle, trial, actual, TIES_AS_THEY_FALL, &outcome) &&
                   differs(&trial->expected, &outcome.outputs);
    if (changed) {
        values_move(&trial->expected, &outcome.outputs);
    }
    outcome_free(&outcome);
    return changed;
}

static void mark_moved(Suspects *suspects, const Values *expected, const Values *other)
{
    for (size_t i = 0; i < suspects->count; i++) {
        Suspect *suspect = &suspects->items[i];
        const Tensor *tensor = &expected->of[suspect->argument];
        double moved = (double)fabsl(tensor_get(&other->of[suspect->argument], suspect->index) -
                                     tensor_get(tensor, suspect->index));
        suspect->unstable = moved > suspect->bound;
    }
}

/* Hostile values may tie everywhere, with more right answers than could be tried. */
static bool moves_beyond_bound(const Problem *problem, const Values *expected, const Values *other)
{
    Suspects moved = {0};
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_compared(&problem->arguments[i])) {
            suspects_gather(&moved, problem, i, &other->of[i], &expected->of[i], 1, &(Error){0});
        }
    }
    bool moves = moved.count > 0;
    suspects_free(&moved);
    return moves;
}

void ties_void(Oracle *oracle, const Trial *trial, const Values *actual, Suspects *suspects)
{
    Outcome outcome = {0};
    uint32_t last = ties_may_arise(oracle) ? TIES_AT_RANDOM + RANDOM_ORDERS : 0;
    for (uint32_t order = TIES_TO_FIRST; order < last && suspects->count > 0; order++) {
        if (!evaluate(oracle, trial, actual, order, &outcome)) {
            break;
        }
        if (!trial_is_plain(trial) &&
            moves_beyond_bound(oracle->problem, &trial->expected, &outcome.outputs)) {
            suspects->unjudged += suspects->count;
            suspects->count = 0;
        }
        mark_moved(suspects, &trial->expected, &outcome.outputs);
        suspects_drop_unstable(suspects);
    }
    outcome_free(&outcome);
}
