/* The last allowance of the error bound: the error that the reference's own formula has in f32. */
#include "judge/bound.h"

#include <math.h>

/* Another formula for the same constant, or another order, is a few roundings further off. */
#define MARGIN 8.0

/* Of the largest output. A formula that errs more is unstable in f32, and excuses nothing. */
#define MOST_OWN_ERROR 0.02

/* On plain values no twin can excuse an error this large, so none is built. */
static bool is_hopeless(const Suspects *suspects, const Trial *trial)
{
    const Suspect *worst = suspects_worst(suspects);
    TensorSummary output = tensor_summarize(&trial->expected.of[worst->argument]);
    double largest = fmax(-output.least, output.greatest);
    return !isfinite(worst->error) ||
           (trial->family <= FAMILY_SIGNED && worst->error > MARGIN * MOST_OWN_ERROR * largest);
}

static void clear_by_twin(Suspects *suspects, const Oracle *oracle, TwinKind kind,
                          const Values *twin, const Values *expected, const Values *actual)
{
    double distances[MAX_ARGUMENTS] = {0};
    double largest[MAX_ARGUMENTS] = {0};
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        distances[i] =
            expected->of[i].data ? twin_distance(&twin->of[i], &expected->of[i], &largest[i]) : 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        size_t output = suspect->argument;
        double scale = is_signed_output(oracle, output)
                           ? largest[output]
                           : fmin(largest[output], fabs(suspect->expected) + suspect->response);
        /* A narrow output's last place is no error of the formula's, and is in the bound already.
         */
        double own = distances[output] - 2 * type_info(expected->of[output].type)->roundoff;
        bool excused = own <= MOST_OWN_ERROR && suspect->error <= MARGIN * own * scale;
        Number from_twin = fabsl(tensor_get(&actual->of[output], suspect->index) -
                                 tensor_get(&twin->of[output], suspect->index));
        bool more_accurate = kind == TWIN_WIDER && from_twin <= suspect->bound;
        if (!type_is_float(expected->of[output].type) || !(excused || more_accurate)) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

void suspects_clear_own_error(Suspects *suspects, Oracle *oracle, const Trial *trial,
                              const Values *actual)
{
    Values outputs = {0};
    for (TwinKind kind = 0; kind < TWIN_COUNT && suspects->count > 0; kind++) {
        Twin *twin = &oracle->twins[kind];
        bool worth_trying =
            !is_hopeless(suspects, trial) && (!oracle->hasty || twin->state == TWIN_READY);
        if (worth_trying &&
            twin_open(twin, kind, oracle_reference(oracle), &oracle->sample.inputs,
                      &oracle->sample.expected) &&
            twin_evaluate(twin, &trial->inputs, &outputs)) {
            clear_by_twin(suspects, oracle, kind, &outputs, &trial->expected, actual);
        }
    }
    values_free(&outputs);
}
