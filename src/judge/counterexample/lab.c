/* Trying one case, to see whether it fails as the first did. */
#include "judge/counterexample/counterexample.h"

#include <math.h>

/* What any try costs, in elements; a fault also costs a new process. */
#define PRICE_OF_A_TRY 2e4

/* A problem need not say how its work grows. It seldom exceeds the product of the axes. */
static double price_of(const Problem *problem, const Shape *shape)
{
    enum { STEPS_PER_ELEMENT = 16 };
    double steps = 1;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        steps *= (double)shape->size[i];
    }
    double cost = shape_cost(problem, shape);
    return PRICE_OF_A_TRY +
           (problem->min_flops ? cost : fmax(cost, fmin(steps / STEPS_PER_ELEMENT, 64 * cost)));
}

static Tried weigh_fault(Lab *lab)
{
    const Finding *fault = &lab->outcome.fault;
    lab->difference =
        (Difference){.finding = fault->error, .kind = fault->kind, .output = SIZE_MAX};
    lab->effort = fault->kind == FINDING_HANG ? 0 : lab->effort - 4 * PRICE_OF_A_TRY;
    return fault->kind == lab->first->fault ? TRIED_FAILS : TRIED_UNCLEAR;
}

Tried lab_try(Lab *lab, Trial *trial)
{
    Oracle *oracle = &lab->judge->oracle;
    double price = price_of(oracle->problem, &trial->shape);
    if (price > lab->effort || !oracle_expect(oracle, trial)) {
        return TRIED_UNCLEAR;
    }
    lab->effort -= price;
    lab->runner.problem = oracle->problem;
    if (!runner_call(&lab->runner, &trial->inputs, &lab->first->options, &lab->outcome)) {
        return weigh_fault(lab);
    }
    Comparison comparison = compare_outputs(oracle, trial, &lab->outcome, &lab->difference);
    lab->effort -= comparison == COMPARED_WRONG ? 2 * price : 0;
    if (comparison != COMPARED_WRONG) {
        return comparison == COMPARED_RIGHT ? TRIED_PASSES : TRIED_UNCLEAR;
    }
    const Inaccuracy *inaccuracy = &trial->inaccuracy;
    lab->tolerance = lab->difference.kind == FINDING_IMPRECISE ? inaccuracy->tolerance : 0;
    bool is_clear = inaccuracy->error == 0 || inaccuracy->severity >= lab->least_severity;
    return lab->first->fault == FINDING_NONE && is_clear ? TRIED_FAILS : TRIED_UNCLEAR;
}

static void carry_values(Trial *resized, const Trial *model, size_t input, Resize how)
{
    Tensor *tensor = trial_edit(resized, input);
    const Tensor *source = &model->inputs.of[input];
    size_t origin[TENSOR_MAX_RANK] = {0};
    for (int i = 0; how == RESIZE_KEEP_END && i < tensor->rank; i++) {
        origin[i] = source->extent[i] - MIN(source->extent[i], tensor->extent[i]);
    }
    tensor_copy_window(tensor, source, origin);
    promise_range(tensor, &resized->domains[input]);
}

bool lab_resize(Lab *lab, Trial *resized, const Trial *model, const Shape *shape, Resize how)
{
    const Problem *problem = lab->judge->oracle.problem;
    if (!shape_is_valid(problem, shape, NULL) || price_of(problem, shape) > lab->effort ||
        !trial_draw(resized, problem, shape, model->family, model->argument, &lab->random,
                    &(Error){0})) {
        return false;
    }
    if (how == RESIZE_DRAW_ANEW) {
        return true;
    }
    resized->coherent |= model->coherent;
    resized->generator_seed = model->generator_seed;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_varies(&problem->arguments[i])) {
            carry_values(resized, model, i, how);
        }
    }
    return true;
}

Tried lab_try_resized(Lab *lab, const Trial *model, const Shape *shape, Resize how)
{
    Trial trial = {0};
    Tried tried = lab_resize(lab, &trial, model, shape, how) ? lab_try(lab, &trial) : TRIED_UNCLEAR;
    trial_free(&trial);
    return tried;
}
