/* The inputs of a call at a large shape, which are never made whole, and the call itself. */
#include "judge/scale/scale.h"

#include "tensor/strides.h"

#include <stdlib.h>
#include <string.h>

/* Offsets must be sorted, so they cannot be drawn a page at a time. */
enum { MOST_OFFSETS = 1 << 24 };

/* A sample's work is bounded by its effort, so these are only for host code and slow machines. */
#define SAMPLE_SECONDS 60.0

static bool make_scalar(const Argument *argument, const Shape *shape, const Tensor *in_tile,
                        Random *random, Tensor *scalar, Error *error)
{
    if (!tensor_allocate(scalar, error)) {
        return false;
    }
    Domain domain = argument_domain(argument, shape);
    if (argument->fixed) {
        tensor_set(scalar, 0, expression_value(argument->fixed, shape));
    } else if (in_tile) {
        tensor_set(scalar, 0, tensor_get(in_tile, 0));
    } else {
        generate(scalar, &domain, FAMILY_TYPICAL, random);
    }
    return true;
}

static void store_tile(Contents *contents, const Tensor *tile)
{
    contents->kind = CONTENTS_STORED;
    memcpy(contents->tile_extent, tile->extent, sizeof tile->extent);
}

/* Indices come from the whole of their range, whose far end is where 32 bits run out. */
static bool draw_input(Scale *scale, LargeCall *call, size_t index, Error *error)
{
    const Argument *argument = &scale->problem->arguments[index];
    Random *random = &scale->judge->random;
    Contents *contents = &call->contents[index];
    Domain domain = argument_domain(argument, &call->inputs.shape);
    bool are_offsets = argument->distribution == DISTRIBUTION_OFFSETS;
    if ((are_offsets || argument->held) && contents->layout.count <= MOST_OFFSETS) {
        Tensor *tile = &call->tiles.of[index];
        *tile = contents->layout;
        if (!tensor_allocate(tile, error)) {
            return false;
        }
        generate(tile, &domain, FAMILY_SIGNED, random);
        promise_structure(tile, &domain);
        argument_hold(argument, &call->inputs.shape, tile);
        store_tile(contents, tile);
        return true;
    }
    bool is_index = !type_is_float(argument->type) && argument->within[0];
    contents->kind = CONTENTS_DRAWN;
    contents->draw = draw_choose(&domain, is_index ? FAMILY_SIGNED : FAMILY_TYPICAL, random);
    call->is_guess |= are_offsets;
    return true;
}

static bool prepare_argument(Scale *scale, LargeCall *call, size_t index, const Tile *tile,
                             Error *error)
{
    const Argument *argument = &scale->problem->arguments[index];
    const Tensor *in_tile = tile ? &tile->small.trial.inputs.of[index] : NULL;
    Tensor *layout = &call->inputs.of[index];
    Contents *contents = &call->contents[index];
    contents->layout = *layout = argument_layout(argument, &call->inputs.shape);
    if (argument->role == ROLE_SCALAR) {
        return make_scalar(argument, &call->inputs.shape, in_tile, &scale->judge->random, layout,
                           error);
    }
    if (!argument_is_input(argument)) {
        return true;
    }
    if (!in_tile) {
        return draw_input(scale, call, index, error);
    }
    bool made = repetition_unit(scale->problem, &tile->small, index, &tile->large,
                                &call->tiles.of[index], error);
    store_tile(contents, &call->tiles.of[index]);
    return made;
}

bool large_prepare(Scale *scale, LargeCall *call, const Shape *shape, const Tile *tile)
{
    const Problem *problem = scale->problem;
    large_free(call);
    values_reset(&call->inputs, problem->argument_count);
    values_reset(&call->tiles, problem->argument_count);
    call->inputs.shape = *shape;
    call->contents = allocate_zeroed(problem->argument_count * sizeof *call->contents);
    call->is_guess = !tile && (problem->generator || problem->prepare);
    Error error;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (!prepare_argument(scale, call, i, tile, &error)) {
            return judge_stop(scale->judge, &error);
        }
    }
    return true;
}

void large_free(LargeCall *call)
{
    values_free(&call->inputs);
    values_free(&call->tiles);
    free(call->contents);
    outcome_free(&call->outcome);
    *call = (LargeCall){0};
}

static CallOptions options_for(Scale *scale, LargeCall *call)
{
    CallOptions options = judge_call_options(scale->judge, &call->inputs.shape);
    options.observed = false;
    options.lines = call->lines;
    for (size_t i = 0; i < scale->problem->argument_count; i++) {
        call->contents[i].fill =
            scale->problem->arguments[i].role == ROLE_ZEROED ? 0 : options.poison;
    }
    judge_count_case(scale->judge);
    return options;
}

/* A large call that runs out of time is never held against the candidate. */
static void note_slowness(Scale *scale, const LargeCall *call)
{
    if (call->outcome.fault.kind == FINDING_HANG) {
        unchecked_add(&scale->judge->result->unchecked, UNCHECKED_SLOW_CASES);
    }
}

bool large_run(Scale *scale, LargeCall *call, uint64_t effort, bool checks_races)
{
    CallOptions options = options_for(scale, call);
    options.sampling = &(Sampling){call->contents, &call->tiles, effort, checks_races};
    if (!options.timeout_is_limit) {
        options.timeout = SAMPLE_SECONDS * MAX(1, (double)effort / EFFORT_FOR_ALL);
    }
    options.fill = call->is_poisoned ? options.fill : 0;
    bool returned = runner_call(&scale->runner, &call->inputs, &options, &call->outcome);
    call->outcome.options.sampling = NULL;
    note_slowness(scale, call);
    return returned;
}

static bool make_whole(const LargeCall *call, size_t index, Tensor *whole, Error *error)
{
    Contents dense = call->contents[index];
    strides_set(&dense.layout, NULL);
    if (!tensor_allocate(whole, error)) {
        return false;
    }
    contents_make_unpacked(&dense, call->tiles.of[index].data, 0, tensor_bytes(whole), whole->data);
    return true;
}

/* In a process of its own, which gives the memory back. */
bool large_run_whole(Scale *scale, LargeCall *call)
{
    CallOptions options = options_for(scale, call);
    Values whole = {0};
    Error error;
    bool made = values_copy(&whole, &call->inputs, &error);
    for (size_t i = 0; made && i < whole.count; i++) {
        const Argument *argument = &scale->problem->arguments[i];
        if (argument_is_input(argument) || argument->role == ROLE_ZEROED) {
            made = make_whole(call, i, &whole.of[i], &error);
        }
    }
    Runner runner = runner_like(&scale->judge->candidate);
    bool returned = made && runner_call(&runner, &whole, &options, &call->outcome);
    if (!made) {
        call->outcome.fault = (Finding){FINDING_UNDECIDED, error};
    }
    note_slowness(scale, call);
    runner_stop(&runner);
    values_free(&whole);
    return returned;
}
