/*
 * What the reference ignores, such as the unused slots of a page, may hold anything. A kernel that
 * reads it and gives it the weight 0 is right until that is a NaN. The reference is a black box, so
 * such elements are found by trial, among those that the candidate is seen to read.
 */
#include "judge/contracts/contracts.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Lengths and indices leave other elements unused in each case. Without them, few cases tell all.
 */
enum { STEERED_CASES = 6, PLAIN_CASES = 2, SAMPLES = 4, MOST_INPUTS = 4, SEARCH_STEPS = 64 };

/* Of all the reference's runs together, in elements, where the problem has no small shape. */
#define SEARCH_COST 2e7

/* Within every float type that has a NaN, and enough to win a maximum or pass a threshold. */
#define FINITE_GARBAGE 400.0

typedef struct {
    Judge *judge;
    double cost_left;
    Trial clean;
    Outcome watched; /* the candidate's call on that */
    Trial dirty;     /* with the garbage so far */
    Tensor kept;     /* one of its inputs, before the latest addition */
    Runner runner;   /* of its own, since a NaN may linger in the candidate's scratch */
    size_t planted;
    bool has_warned;
} Search;

/* A range that is promised holds for unused elements too. */
static bool may_hold_garbage(const Argument *argument)
{
    return argument_is_input(argument) && type_is_float(argument->type) && !argument->within[0] &&
           isnan(type_round(argument->type, NAN, ROUND_NEAREST));
}

static bool steers(const Argument *argument)
{
    return argument_varies(argument) && !type_is_float(argument->type);
}

/* What an `inout` buffer holds where it is ignored comes out as it went in. */
static bool output_moves(const Search *search, size_t output, const Tensor *now)
{
    const Tensor *before = &search->clean.expected.of[output];
    bool is_inout = search->judge->problem->arguments[output].role == ROLE_INOUT;
    size_t size = type_info(now->type)->size;
    for (size_t i = 0; i < now->count && (i = tensor_next_difference(before, now, i)) < now->count;
         i++) {
        if (!is_inout || memcmp(tensor_element(now, i),
                                tensor_element(&search->dirty.inputs.of[output], i), size) != 0) {
            return true;
        }
    }
    return false;
}

static bool reference_ignores(Search *search)
{
    Judge *judge = search->judge;
    Trial *dirty = &search->dirty;
    search->cost_left -= shape_cost(judge->problem, &dirty->shape);
    bool ignores = oracle_evaluate(&judge->oracle, &dirty->shape, &dirty->inputs, &dirty->expected);
    /* One that refuses NaN would have to be started again for each try. */
    search->cost_left = ignores ? search->cost_left : 0;
    for (size_t i = 0; ignores && i < dirty->expected.count; i++) {
        ignores = !output_moves(search, i, &dirty->expected.of[i]);
    }
    return ignores;
}

/* Leaves NaN in those elements if the reference ignores them. */
static bool plant(Search *search, size_t input, size_t first, size_t count)
{
    Tensor *tensor = &search->dirty.inputs.of[input];
    if (search->cost_left <= 0 || !tensor_copy(&search->kept, tensor, &(Error){0})) {
        return false;
    }
    for (size_t i = first; i < first + count; i++) {
        tensor_set(tensor, i, NAN);
    }
    bool is_ignored = reference_ignores(search);
    if (!is_ignored) {
        memcpy(tensor->data, search->kept.data, tensor_bytes(tensor));
    }
    return is_ignored;
}

/* The element, then its row, then its matrix, for as long as they are ignored. */
static void plant_around(Search *search, size_t input, size_t index)
{
    const Tensor *tensor = &search->dirty.inputs.of[input];
    size_t count = 1;
    bool is_ignored = !isnan(tensor_get(tensor, index)) && plant(search, input, index, 1);
    for (int i = tensor->rank - 1; is_ignored && i > 0; i--) {
        count *= tensor->extent[i];
        is_ignored = tensor->extent[i] == 1 || plant(search, input, index / count * count, count);
    }
}

/* With no record of its reads, it may have read any. */
static bool was_read(const Search *search, size_t input, size_t index)
{
    const uint8_t *marks = search->watched.touches.of[input].data;
    return !marks || marks[index * type_info(search->clean.inputs.of[input].type)->size] &
                         (TOUCH_DEVICE_READ | TOUCH_HOST_READ);
}

/* The first sample is the last element that it reads, since tails are what is mostly unused. */
static size_t sample_read_element(Search *search, size_t input, int sample)
{
    size_t count = search->clean.inputs.of[input].count;
    size_t index = count - 1;
    for (int step = 0; sample > 0 && step < SEARCH_STEPS; step++) {
        index = random_below(&search->judge->random, count);
        if (was_read(search, input, index)) {
            break;
        }
    }
    while (index > 0 && !was_read(search, input, index)) {
        index--;
    }
    return index;
}

static void replace_garbage(Search *search, size_t input, double value)
{
    for (size_t i = 0; i < search->kept.count; i++) {
        if (isnan(tensor_get(&search->kept, i))) {
            tensor_set(&search->dirty.inputs.of[input], i, value);
        }
    }
}

/* A maximum or a comparison drops a NaN too, but does not ignore its element. */
static void confirm(Search *search, size_t input)
{
    Tensor *tensor = &search->dirty.inputs.of[input];
    size_t planted = tensor_summarize(tensor).nonfinite;
    if (planted == 0) {
        return;
    }
    bool is_ignored = tensor_copy(&search->kept, tensor, &(Error){0});
    for (int sign = -1; is_ignored && sign <= 1; sign += 2) {
        replace_garbage(search, input, sign * FINITE_GARBAGE);
        is_ignored = reference_ignores(search);
    }
    const Tensor *values = is_ignored ? &search->kept : &search->clean.inputs.of[input];
    memcpy(tensor->data, values->data, tensor_bytes(tensor));
    search->planted += is_ignored ? planted : 0;
}

static void plant_in_inputs(Search *search)
{
    const Problem *problem = search->judge->problem;
    for (size_t i = 0, tried = 0; i < problem->argument_count && tried < MOST_INPUTS; i++) {
        const Tensor *tensor = &search->clean.inputs.of[i];
        if (!may_hold_garbage(&problem->arguments[i]) || tensor->is_expanded ||
            tensor_summarize(tensor).nonfinite > 0) {
            continue;
        }
        tried++;
        for (int sample = 0; sample < SAMPLES; sample++) {
            plant_around(search, i, sample_read_element(search, i, sample));
        }
        confirm(search, i);
    }
}

static void name_garbage(const Search *search, Error *finding)
{
    const Problem *problem = search->judge->problem;
    char places[200] = "";
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *tensor = &search->dirty.inputs.of[i];
        size_t first = may_hold_garbage(&problem->arguments[i])
                           ? tensor_next_difference(tensor, &search->clean.inputs.of[i], 0)
                           : tensor->count;
        if (first < tensor->count) {
            char element[100];
            tensor_name_element(tensor, problem->arguments[i].name, first, element, sizeof element);
            text_append(places, sizeof places, "%s%s", *places ? " and " : "", element);
        }
    }
    text_append(finding->message, sizeof finding->message,
                "\nwith NaN in elements that the reference ignores, such as %s", places);
}

static bool judge_dirty(Search *search)
{
    Judge *judge = search->judge;
    Trial *dirty = &search->dirty;
    if (!reference_ignores(search)) {
        return true;
    }
    Attempt attempt = {.runner = &search->runner,
                       .options = judge_call_options(judge, &dirty->shape)};
    Comparison comparison = attempt_run(judge, &attempt, dirty);
    bool passed = comparison != COMPARED_NOTHING;
    if (comparison == COMPARED_WRONG) {
        name_garbage(search, &attempt.difference.finding);
        passed = attempt_blame(judge, &attempt, dirty, FINDING_GARBAGE,
                               judge->problem->propagates_nonfinite);
        search->has_warned = true;
    }
    attempt_free(&attempt);
    return passed;
}

/* Low integers are short lengths, which leave most of a tile unused. */
static bool draw_clean(Search *search, int number)
{
    Judge *judge = search->judge;
    Trial *clean = &search->clean;
    Shape shape = plan_random(judge, 2, number < PLAIN_CASES ? 40 : 6, COST_OBSERVED);
    if (!judge_draw(judge, clean, &shape, FAMILY_TYPICAL, ALL_INPUTS)) {
        return false;
    }
    for (size_t i = 0; number % 2 && i < judge->problem->argument_count; i++) {
        const Argument *argument = &judge->problem->arguments[i];
        if (steers(argument) && argument_is_buffer(argument)) {
            generate(trial_edit(clean, i), &clean->domains[i], FAMILY_NEGATIVE, &judge->random);
            clean->family = FAMILY_COLLIDING;
        }
    }
    return true;
}

static bool try_case(Search *search, int number)
{
    Judge *judge = search->judge;
    Trial *clean = &search->clean;
    if (!draw_clean(search, number)) {
        return false;
    }
    CallOptions options = judge_call_options(judge, &clean->shape);
    options.observed = judge->observer == &judge->candidate &&
                       shape_cost(judge->problem, &clean->shape) <= COST_REPEATED;
    if (!judge_call(judge, &judge->candidate, clean, &options, &search->watched) ||
        !judge_compare(judge, clean, &search->watched)) {
        return false;
    }
    Error error;
    if (!trial_copy(&search->dirty, clean, &error)) {
        return judge_stop(judge, &error);
    }
    /* An output that is NaN already would hide that it depends on one. */
    if (values_have_nonfinite(&clean->expected) && judge->oracle.typically_finite) {
        return true;
    }
    size_t before = search->planted;
    plant_in_inputs(search);
    return search->planted == before || judge_dirty(search);
}

bool contract_garbage(Judge *judge, Remark *remark)
{
    const Problem *problem = judge->problem;
    bool applies = false;
    int cases = PLAIN_CASES;
    for (size_t i = 0; i < problem->argument_count; i++) {
        applies |= may_hold_garbage(&problem->arguments[i]);
        cases = steers(&problem->arguments[i]) ? STEERED_CASES : cases;
    }
    Search search = {
        .judge = judge, .cost_left = SEARCH_COST, .runner = runner_like(&judge->candidate)};
    bool passed = true;
    for (int i = 0; applies && passed && !search.has_warned && search.cost_left > 0 && i < cases;
         i++) {
        passed = try_case(&search, i);
    }
    if (search.planted > 0) {
        text_format(remark->text, sizeof remark->text,
                    "; NaN in %zu elements that the reference ignores", search.planted);
    }
    runner_stop(&search.runner);
    tensor_free(&search.kept);
    trial_free(&search.dirty);
    trial_free(&search.clean);
    outcome_free(&search.watched);
    return passed;
}
