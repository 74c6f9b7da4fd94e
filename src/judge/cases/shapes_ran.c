/* The record of the shapes at which the candidate has run. */
#include "judge/cases/judge.h"

bool shapes_have(const ShapeList *list, const Shape *shape)
{
    for (size_t i = list->count; i > 0; i--) {
        if (shape_equal(&list->items[i - 1], shape)) {
            return true;
        }
    }
    return false;
}

void shapes_add(Arena *arena, ShapeList *list, const Shape *shape)
{
    if (!shapes_have(list, shape)) {
        *ARENA_PUSH(arena, list->items, list->count) = *shape;
    }
}

bool shape_is_stated(const Problem *problem, const Shape *shape)
{
    bool stated = false;
    for (size_t i = 0; i < shape_timed_count(problem); i++) {
        Shape timed = shape_timed_at(problem, i);
        stated |= shape_equal(shape, &timed);
    }
    return stated;
}

bool shapes_note_stated(Judge *judge)
{
    Result *result = judge->result;
    result->stated_count = shape_timed_count(judge->problem);
    for (size_t i = 0; i < result->stated_count; i++) {
        StatedShape *stated = &result->stated[i];
        stated->shape = shape_timed_at(judge->problem, i);
        if (shapes_have(&judge->ran, &stated->shape)) {
            stated->how = REACHED_WHOLE;
        }
    }
    return result_ran_timed_shape(result);
}

void shapes_summarize(Judge *judge)
{
    const Problem *problem = judge->problem;
    const Speed *speed = &judge->result->speed;
    for (size_t i = 0; i < speed->shape_count; i++) {
        shapes_add(&judge->arena, &judge->ran, &speed->shapes[i].shape);
    }
    shapes_note_stated(judge);
    ShapesRan *ran = &judge->result->shapes_ran;
    ran->count = judge->ran.count;
    for (size_t i = 0; i < ran->count; i++) {
        const Shape *shape = &judge->ran.items[i];
        if (i < MAX_LISTED_SHAPES) {
            ran->first[i] = *shape;
        }
        if (i == 0 || shape_elements(problem, shape) > shape_elements(problem, &ran->largest)) {
            ran->largest = *shape;
        }
        for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
            int64_t size = shape->size[axis];
            ran->least.size[axis] = i == 0 ? size : MIN(ran->least.size[axis], size);
            ran->greatest.size[axis] = MAX(ran->greatest.size[axis], size);
        }
    }
}
