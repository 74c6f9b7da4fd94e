/*
 * Judging a large call's values. Every computed element belongs to one element of the tile. The one
 * that is furthest from the expected value takes that place, and the oracle then judges the tile.
 */
#include "judge/scale/scale.h"

#include "base/text.h"
#include "tensor/strides.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One output, being folded into its tile. */
typedef struct {
    const Tensor *layout; /* at the large shape */
    const Tensor *expected;
    Tensor *folded;
    Periods periods;
    double factor;
    const Gain *gains; /* NULL unless the tile accumulates */
    uint8_t poison;
    size_t *origins;  /* for each element of the tile, the large index that it came from */
    double *excesses; /* over what it should be, as the tile's element would have them */
    size_t count;     /* of the elements seen */
} Fold;

static bool is_poison(const Fold *fold, const char *element)
{
    uint64_t filled = fold->poison * 0x0101010101010101U;
    return memcmp(element, &filled, type_info(fold->layout->type)->size) == 0;
}

static bool is_copied(const Fold *fold)
{
    return fold->factor == 1 && !fold->gains;
}

/* What a large element should be, and how many times the tile's own error it may have. */
typedef struct {
    Number value;
    double weight;
} Wanted;

static inline Wanted wanted_at(const Fold *fold, const Place *place)
{
    Number own = tensor_get(fold->expected, place->index);
    if (!fold->gains) {
        return (Wanted){own * fold->factor, fold->factor};
    }
    const Gain *gain = &fold->gains[place->index];
    double periods = (gain->before != 0 ? place->periods_before : 0) +
                     (gain->after != 0 ? place->periods_after : 0);
    return (Wanted){own + gain_at(gain, place), 1 + periods / FEWEST_STEPS};
}

static void fold_element(Fold *fold, size_t index, const Place *place, const char *element)
{
    size_t size = type_info(fold->layout->type)->size;
    size_t at = place->index;
    bool is_copy = is_copied(fold);
    fold->count++;
    if (is_copy && memcmp(element, tensor_element(fold->expected, at), size) == 0) {
        return;
    }
    Wanted wanted = wanted_at(fold, place);
    Number excess = (type_load(fold->layout->type, element) - wanted.value) / wanted.weight;
    double kept = isnan(excess) ? INFINITY : (double)excess;
    if (fabs(kept) <= fabs(fold->excesses[at])) {
        return;
    }
    fold->excesses[at] = kept;
    fold->origins[at] = index;
    if (is_copy || is_poison(fold, element)) {
        memcpy(tensor_element(fold->folded, at), element, size);
        return;
    }
    /* A count that is off by less than the weight must not round to the right one. */
    if (!type_is_float(fold->layout->type)) {
        excess = excess > 0 ? ceill(excess) : floorl(excess);
    }
    Number own = tensor_get(fold->expected, at);
    Number value = own + excess;
    const TypeInfo *range = type_info(fold->layout->type);
    bool overflows =
        !type_is_float(fold->layout->type) && (value > range->highest || value < range->lowest);
    tensor_set(fold->folded, at, overflows ? own - excess : value);
}

/* `count` elements in their dense order. */
static void fold_run(Fold *fold, size_t first, size_t count, const char *elements)
{
    size_t size = type_info(fold->layout->type)->size;
    for (size_t done = 0; done < count;) {
        Place place = repetition_place(fold->layout, fold->expected, &fold->periods, first + done);
        for (size_t end = MIN(done + place.run, count); done < end; done++, place.index++) {
            fold_element(fold, first + done, &place, elements + done * size);
        }
    }
}

static void fold_piece(Fold *fold, AddressRange range, const char *bytes)
{
    size_t size = type_info(fold->layout->type)->size;
    size_t first = howmany(range.address, size);
    size_t end = MAX(first, (range.address + range.size) / size);
    bytes += first * size - range.address;
    if (!tensor_has_strides(fold->layout)) {
        fold_run(fold, first, end - first, bytes);
        return;
    }
    for (size_t place = first; place < end; place++) {
        size_t index = strides_element_at(fold->layout, place);
        if (index != NO_ELEMENT) {
            fold_run(fold, index, 1, bytes + (place - first) * size);
        }
    }
}

static void fold_packed_piece(Fold *fold, AddressRange range, const char *bytes)
{
    char elements[TENSOR_CHUNK];
    for (size_t done = 0; done < range.size; done += sizeof elements / 2) {
        size_t count = MIN(sizeof elements / 2, range.size - done);
        type_unpack(elements, bytes + done, count);
        fold_piece(fold, (AddressRange){2 * (range.address + done), 2 * count}, elements);
    }
}

static void fold_output(Fold *fold, const Outcome *outcome, size_t output)
{
    const Tensor *whole = &outcome->outputs.of[output];
    const Pieces *pieces = &outcome->buffers[output].pieces;
    if (whole->data) {
        fold_run(fold, 0, whole->count, whole->data);
    }
    const char *bytes = pieces->bytes;
    for (size_t i = 0; i < pieces->count; i++) {
        (type_is_packed(fold->layout->type) ? fold_packed_piece
                                            : fold_piece)(fold, pieces->ranges[i], bytes);
        bytes += pieces->ranges[i].size;
    }
}

static bool reject(Scale *scale, const Tile *tile, const LargeCall *call, const Fold *fold,
                   const Difference *difference)
{
    const Problem *problem = scale->problem;
    size_t place = difference->index;
    char element[256];
    tensor_name_element(fold->layout, problem->arguments[difference->output].name,
                        fold->origins[place], element, sizeof element);
    Place origin =
        repetition_place(fold->layout, fold->expected, &fold->periods, fold->origins[place]);
    Wanted wanted = wanted_at(fold, &origin);
    Number value = tensor_get(fold->folded, place);
    if (!is_copied(fold) && isfinite(value)) {
        value = wanted.value + fold->excesses[place] * wanted.weight;
    }
    Error finding;
    if (difference->kind == FINDING_UNWRITTEN) {
        error_format(&finding, ERROR_CANDIDATE, "%s was never written", element);
    } else {
        error_format(&finding, ERROR_CANDIDATE, "%s is %.9Lg, but should be %.9Lg", element, value,
                     wanted.value);
    }
    if (tile->small.trial.inaccuracy.allowed > 0) {
        text_append(finding.message, sizeof finding.message, " ± %.2g",
                    tile->small.trial.inaccuracy.allowed * wanted.weight);
    }
    point_at_last_store(problem, &call->outcome, difference->output, &finding);
    judge_fail(scale->judge, CHECK_SCALE, &tile->large, difference->kind, &finding);
    char sizes[200];
    shape_describe(problem, &tile->small.trial.shape, sizes, sizeof sizes);
    return judge_add_context(scale->judge, "with %s that repeat those of %s",
                             family_description(tile->small.trial.family), sizes);
}

static ValuesCompared fold_outputs(Scale *scale, const Tile *tile, const LargeCall *call,
                                   Arena *arena, Outcome *folded, Fold *folds)
{
    ValuesCompared compared = VALUES_ALL;
    for (size_t i = 0; i < scale->problem->argument_count; i++) {
        if (!argument_is_output(&scale->problem->arguments[i])) {
            continue;
        }
        const Tensor *expected = &tile->small.trial.expected.of[i];
        folds[i] = (Fold){.layout = &call->inputs.of[i],
                          .expected = expected,
                          .folded = &folded->outputs.of[i],
                          .periods = repetition_periods(scale->problem, &tile->small, i),
                          .factor = tile->factors[i],
                          .gains = tile->small.gains ? tile->small.gains[i] : NULL,
                          .poison = call->outcome.options.poison,
                          .origins = ARENA_NEW(arena, size_t, expected->count),
                          .excesses = ARENA_NEW(arena, double, expected->count)};
        fold_output(&folds[i], &call->outcome, i);
        judge_current(scale->judge)->elements += folds[i].count;
        if (folds[i].count < folds[i].layout->count) {
            compared = MIN(compared, folds[i].count > 0 ? VALUES_SOME : VALUES_NONE);
        }
    }
    return compared;
}

/* Whether values that differ from the tile's are certainly wrong. */
static bool holds_against(Scale *scale, Tile *tile, const LargeCall *call, ValuesCompared *compared)
{
    Confirmation confirmation = tile_confirm(scale, tile);
    const SampleReport *sample = &call->outcome.device.sample;
    tile->is_refuted = confirmation == DOES_NOT_REPEAT;
    if (confirmation == MAY_REPEAT || (confirmation == REPEATS && sample->has_exposed)) {
        *compared = VALUES_UNCONFIRMED;
    } else if (confirmation == REPEATS && sample->has_cut) {
        *compared = VALUES_UNFINISHED;
    }
    return confirmation == REPEATS && *compared == VALUES_NONE;
}

bool values_judge(Scale *scale, Tile *tile, const LargeCall *call, ValuesCompared *compared)
{
    if (call->outcome.device.sample.host_guessed) {
        return true; /* a later launch may have been given a wrong number, such as a norm */
    }
    Judge *judge = scale->judge;
    Arena arena = {0};
    Fold *folds = ARENA_NEW(&arena, Fold, scale->problem->argument_count);
    Outcome folded = {0};
    Difference difference;
    Comparison comparison = COMPARED_NOTHING;
    outcome_reset(&folded, scale->problem->argument_count);
    folded.options = call->outcome.options;
    if (values_copy(&folded.outputs, &tile->small.trial.expected, &judge->oracle.error)) {
        *compared = fold_outputs(scale, tile, call, &arena, &folded, folds);
        comparison = compare_outputs(&judge->oracle, &tile->small.trial, &folded, &difference);
    }
    bool passed = true;
    tile->is_void = comparison == COMPARED_VOID;
    if (comparison != COMPARED_RIGHT) {
        *compared = VALUES_NONE;
    }
    if (comparison == COMPARED_WRONG && holds_against(scale, tile, call, compared)) {
        passed = reject(scale, tile, call, &folds[difference.output], &difference);
    }
    outcome_free(&folded);
    arena_free(&arena);
    return passed;
}
