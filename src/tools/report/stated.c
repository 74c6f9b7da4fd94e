#include "tools/report/stated.h"

#include "tools/report/fields.h"

#include <sys/param.h>

const char *reach_words(ShapeReach reach)
{
    static const char *const words[] = {
        [REACHED_NONE] = "the stated shape did not run",
        [REACHED_PATHS] = "launches and addresses, but no values, were checked at the stated shape",
        [REACHED_SAMPLED] = "a sample of the values was checked at the stated shape",
        [REACHED_WHOLE] = "every value was checked at the stated shape"};
    return words[reach];
}

/* A word that is not known here counts as none. */
static ShapeReach reach_of(const json_t *shape)
{
    ShapeReach reach = REACHED_WHOLE;
    while (reach > REACHED_NONE && !field_is(shape, "how", reach_name(reach))) {
        reach--;
    }
    return reach;
}

bool stated_least_reach(const json_t *result, ShapeReach *least)
{
    const json_t *shapes = field(result, "stated_shapes");
    *least = json_array_size(shapes) > 0 ? REACHED_WHOLE : REACHED_NONE;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        *least = MIN(*least, reach_of(json_array_get(shapes, i)));
    }
    return json_array_size(shapes) > 0;
}

const char *stated_remark(Arena *arena, const json_t *result)
{
    ShapeReach least = REACHED_NONE;
    if (!stated_least_reach(result, &least) || least == REACHED_WHOLE) {
        return "";
    }
    return arena_format(arena, "; stated shape: %s", reach_name(least));
}

const char *stated_lines(Arena *arena, const json_t *result)
{
    const json_t *shapes = field(result, "stated_shapes");
    size_t count = field_is(result, "verdict", "accepted") ? json_array_size(shapes) : 0;
    const char *lines = "";
    for (size_t i = 0; i < MIN(count, MAX_TIMED_SHAPES); i++) {
        const json_t *shape = json_array_get(shapes, i);
        const char *sizes = describe_axes(arena, field(shape, "axes"));
        lines = arena_format(arena, "%s%s%s%s%s", lines, i ? "\n" : "",
                             reach_words(reach_of(shape)), *sizes ? ": " : "", sizes);
    }
    return lines;
}

bool stated_has_shape(const json_t *result, const json_t *axes)
{
    const json_t *shapes = field(result, "stated_shapes");
    bool found = false;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        found |= json_equal(field(json_array_get(shapes, i), "axes"), axes);
    }
    return found;
}

bool stated_is_all_that_lacks(const json_t *result)
{
    ShapeReach least = REACHED_NONE;
    bool lacks = field_is(result, "verdict", "undecided") && !result_has_flag(result, "--only") &&
                 stated_least_reach(result, &least) && least == REACHED_NONE;
    const json_t *checks = field(result, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        lacks &= !json_is_true(field(json_array_get(checks, i), "cut_short"));
    }
    return lacks;
}
