/*
 * The stage of the error bound for outputs in fp8, fp4 or e8m0. Their values are so far apart that
 * allowing a last place would pass a quantiser that truncates, or has the wrong scale. An honest
 * kernel differs from the reference only where the value before rounding lies beside a boundary.
 * That value is not seen, but the reference gives the candidate's answer there too once its inputs
 * are moved by an honest error. The same goes for a block whose scale fell the other way.
 */
#include "oracle/inquiry.h"

enum { RUNS = 64, HASTY_RUNS = 24, UNSTABLE_PLACES = 4, UNSTABLE_REACH = 4 };

/* Enough to cover tanh.approx, which a kernel with so coarse an output may use. */
#define LEAST_JITTER 0x1p-12

static bool is_quantised(const Inquiry *inquiry, const Suspect *suspect)
{
    return type_is_quantised(inquiry->problem->arguments[suspect->argument].type);
}

/* Where the rule gives a last place, there is nothing to learn from jitter. */
static bool is_strict(const Inquiry *inquiry, const Suspect *suspect)
{
    return is_quantised(inquiry, suspect) && inquiry->rules[suspect->argument].last_place == 0;
}

/* 0 once no suspect is left for this stage. The slope is a worst case, which few runs reach. */
static double jitter_size(const Inquiry *inquiry)
{
    double least = fmax(LEAST_JITTER, inquiry->problem->quantised_roundoff);
    double size = 0;
    for (size_t i = 0; i < inquiry->suspects->count; i++) {
        const Suspect *suspect = &inquiry->suspects->items[i];
        if (is_strict(inquiry, suspect)) {
            size = MAX(size, MAX(least, inquiry->rules[suspect->argument].slope / 2));
        }
    }
    return size;
}

/* Jitter averages out over a long sum of one sign, whose rounding does not. */
static void scale_inputs(const Problem *problem, Trial *trial, double size)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor *input = &trial->inputs.of[i];
        const Domain *domain = &trial->domains[i];
        bool moves = argument_is_input(&problem->arguments[i]) && type_is_float(input->type);
        double factor = 1 + size * (4 * random_unit(&trial->random) - 2);
        for (size_t index = 0; moves && index < input->count; index++) {
            Number value = tensor_get(input, index) * factor;
            if (value >= domain->low && value <= domain->high) {
                tensor_set(input, index, value);
            }
        }
    }
}

/* Whether the jittered reference went from its own value as far as the candidate's. */
static bool is_reached(const Inquiry *inquiry, Suspect *suspect)
{
    size_t output = suspect->argument;
    double given = (double)tensor_get(&inquiry->actual->of[output], suspect->index);
    double moved = (double)tensor_get(&inquiry->jittered.expected.of[output], suspect->index);
    suspect->largest_move = fmax(suspect->largest_move, fabs(moved - suspect->expected));
    if (given > suspect->expected) {
        return moved >= given;
    }
    return given < suspect->expected ? moved <= given : moved == given;
}

static void drop_reached(Inquiry *inquiry)
{
    Suspects *suspects = inquiry->suspects;
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        Suspect *suspect = &suspects->items[i];
        if (!is_strict(inquiry, suspect) || !is_reached(inquiry, suspect)) {
            suspects->items[kept++] = *suspect;
        } else if (inquiry->trial->family == FAMILY_TIES) {
            suspects->tied = *suspect;
        }
    }
    suspects->count = kept;
}

/* A scale that comes from the data may blow mere rounding up to the type's whole range. */
static void drop_unstable(Inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->suspects->count; i++) {
        Suspect *suspect = &inquiry->suspects->items[i];
        const TypeInfo *type = type_info(inquiry->problem->arguments[suspect->argument].type);
        double place = 2 * type->roundoff * fmax(fabs(suspect->expected), type->smallest_normal);
        suspect->unstable = suspect->largest_move > UNSTABLE_PLACES * place &&
                            suspect->error <= UNSTABLE_REACH * suspect->largest_move;
    }
    suspects_drop_unstable(inquiry->suspects);
}

/* That two runs of the reference differ binds no kernel, which may have rounded the other way. */
static void drop_all(Inquiry *inquiry)
{
    Suspects *suspects = inquiry->suspects;
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        if (!is_quantised(inquiry, &suspects->items[i])) {
            suspects->items[kept++] = suspects->items[i];
        }
    }
    suspects->count = kept;
}

bool clear_quantised(Inquiry *inquiry)
{
    if (!inquiry->actual) {
        drop_all(inquiry);
        return true;
    }
    int runs = inquiry->oracle->hasty ? HASTY_RUNS : RUNS;
    for (double size = 0; runs-- > 0 && (size = jitter_size(inquiry)) > 0;) {
        trial_jitter(&inquiry->jittered, inquiry->trial, inquiry->problem, size, 0);
        scale_inputs(inquiry->problem, &inquiry->jittered, size);
        if (!jitter_run(inquiry->oracle, &inquiry->jittered, size)) {
            return false;
        }
        drop_reached(inquiry);
    }
    if (!trial_is_plain(inquiry->trial)) {
        drop_unstable(inquiry);
    }
    return true;
}
