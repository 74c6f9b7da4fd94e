/*
 * Whether a buffer is [n, k] or [k, n]. An axis is doubled, and each buffer gets its old values and
 * then zeros along where that axis is supposed to be. If the suppositions are right, the old
 * results come again, both along an axis of independent rows and along one that is summed over.
 */
#include "tools/init/learn.h"

enum { MOST_TRIES = 16, NO_DIMENSION = -1 };

typedef struct {
    Prober *prober;
    Run small;
    Run large;
    const char *axis;
    int *places; /* where the axis is supposed to be in each argument, or NO_DIMENSION */
} Orderer;

static Sizes with_axis_at(Sizes sizes, int from, int to)
{
    const char *moved = sizes.items[from];
    for (int step = to > from ? 1 : -1; from != to; from += step) {
        sizes.items[from] = sizes.items[from + step];
    }
    sizes.items[to] = moved;
    return sizes;
}

/* The elements of the small run that lie side by side in the large one too. */
static size_t stretch_of(const Orderer *orderer, size_t argument, int place)
{
    const Tensor *tensor = &orderer->small.inputs.of[argument];
    int own = sizes_find(&orderer->prober->draft->arguments[argument].sizes, orderer->axis);
    size_t stretch = tensor->count;
    for (int i = 0; own != NO_DIMENSION && place > 0; i++) {
        stretch /= i == own ? 1 : tensor->extent[i];
        place -= i != own;
    }
    return stretch;
}

static void pad(Orderer *orderer, size_t argument)
{
    const Tensor *small = &orderer->small.inputs.of[argument];
    Tensor *large = &orderer->large.inputs.of[argument];
    size_t stretch = stretch_of(orderer, argument, orderer->places[argument]);
    memset(large->data, 0, tensor_bytes(large));
    for (size_t start = 0; start < small->count; start += stretch) {
        memcpy(tensor_element(large, 2 * start), tensor_element(small, start),
               stretch * type_info(small->type)->size);
    }
}

static bool comes_again(const Orderer *orderer, size_t argument)
{
    const Tensor *small = &orderer->small.outcome.outputs.of[argument];
    const Tensor *large = &orderer->large.outcome.outputs.of[argument];
    size_t stretch = stretch_of(orderer, argument, orderer->places[argument]);
    bool agrees = true;
    for (size_t start = 0; agrees && start < small->count; start += stretch) {
        agrees = run_values_agree(small, start, large, 2 * start, stretch);
    }
    return agrees;
}

/* A number among the sizes stays innermost. */
static int count_places(const Orderer *orderer, size_t argument)
{
    bool has_axis = orderer->places[argument] != NO_DIMENSION;
    return has_axis ? sizes_varying(&orderer->prober->draft->arguments[argument].sizes) : 1;
}

/* False after the last combination, which starts from the drafted order. */
static bool suppose(Orderer *orderer, int number)
{
    for (size_t i = 0; i < orderer->prober->count; i++) {
        int places = count_places(orderer, i);
        int own = sizes_find(&orderer->prober->draft->arguments[i].sizes, orderer->axis);
        orderer->places[i] = places > 1 ? (own + number % places) % places : own;
        number /= places;
    }
    return number == 0;
}

static bool supposition_holds(Orderer *orderer)
{
    Prober *prober = orderer->prober;
    for (size_t i = 0; i < prober->count; i++) {
        if (orderer->small.inputs.of[i].rank > 0 && orderer->small.inputs.of[i].data) {
            pad(orderer, i);
        }
    }
    bool holds = run_call(prober, &orderer->large, false);
    for (size_t i = 0; holds && i < prober->count; i++) {
        Role role = prober->draft->arguments[i].role;
        holds = role < ROLE_OUT || role > ROLE_INOUT || comes_again(orderer, i);
    }
    return holds;
}

/* Padding needs each buffer to have the axis once, as a size of its own, or not at all. */
static bool doubles_plainly(Orderer *orderer)
{
    bool is_plain = true;
    for (size_t i = 0; i < orderer->prober->count; i++) {
        orderer->places[i] = sizes_find(&orderer->prober->draft->arguments[i].sizes, orderer->axis);
        size_t growth = orderer->places[i] == NO_DIMENSION ? 1 : 2;
        is_plain &= orderer->large.inputs.of[i].count == growth * orderer->small.inputs.of[i].count;
    }
    return is_plain;
}

static bool place_axis(Orderer *orderer, size_t axis)
{
    Prober *prober = orderer->prober;
    Shape small = limits_small_shape(prober->draft);
    Shape large = small;
    large.size[axis] *= 2;
    orderer->axis = prober->draft->axes.names[axis];
    bool can_try = large.size[axis] <= prober->draft->largest.size[axis] &&
                   run_draw(prober, &orderer->small, &small, 0) &&
                   run_draw(prober, &orderer->large, &large, 0) && doubles_plainly(orderer) &&
                   run_call(prober, &orderer->small, false);
    for (int number = 0; can_try && number < MOST_TRIES && suppose(orderer, number); number++) {
        if (supposition_holds(orderer)) {
            return true;
        }
    }
    return false;
}

static bool has_guessed_order(const Prober *prober)
{
    bool found = false;
    for (size_t i = 0; i < prober->count; i++) {
        found |= (prober->draft->arguments[i].guessed & GUESSED_ORDER) != 0;
    }
    return found;
}

void learn_order(Prober *prober)
{
    Draft *draft = prober->draft;
    Orderer orderer = {.prober = prober, .places = ARENA_NEW(prober->arena, int, prober->count)};
    int *placed = ARENA_NEW(prober->arena, int, prober->count);
    for (size_t axis = 0; !prober->has_indices && axis < draft->axes.count; axis++) {
        bool is_placed = has_guessed_order(prober) && place_axis(&orderer, axis);
        for (size_t i = 0; is_placed && i < prober->count; i++) {
            DraftArgument *argument = &draft->arguments[i];
            int own = sizes_find(&argument->sizes, orderer.axis);
            if (own == NO_DIMENSION) {
                continue;
            }
            argument->sizes = with_axis_at(argument->sizes, own, orderer.places[i]);
            bool is_known = ++placed[i] + 1 >= sizes_varying(&argument->sizes);
            argument->guessed &= is_known ? ~GUESSED_ORDER : ~0U;
        }
    }
    run_free(&orderer.small);
    run_free(&orderer.large);
}
