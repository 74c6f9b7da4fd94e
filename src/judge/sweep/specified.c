/* The constants of the problem itself: a kernel that drops a special case no longer names it. */
#include "judge/sweep/terms.h"

#include "problem/shape.h"

static void add_fixed_scalars(Terms *terms, const Problem *problem)
{
    Shape timed = shape_timed(problem);
    Shape other = timed;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        other.size[i] = 2 * other.size[i] + 1;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        Number value = argument->fixed ? expression_value(argument->fixed, &timed) : 0;
        if (argument->fixed && value == expression_value(argument->fixed, &other)) {
            bool is_float = type_is_float(argument->type);
            terms->place += FAR_APART;
            terms_add(terms, (Term){.value = value,
                                    .is_float = is_float,
                                    .use = is_float ? USE_ORDERED : USE_EQUAL,
                                    .axis = NO_AXIS});
        }
    }
}

void terms_from_problem(Terms *terms, const Build *reference, const Problem *problem)
{
    Terms all = {0};
    terms_from_files(&all, reference, problem);
    unsigned first_place = terms->place + FAR_APART;
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].use != USE_PLAIN) {
            terms->place = first_place + all.items[i].place;
            terms_add(terms, all.items[i]);
        }
    }
    arena_free(&all.arena);
    add_fixed_scalars(terms, problem);
}
