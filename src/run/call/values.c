#include "run/call/values.h"

#include "base/arena.h"

#include <stdlib.h>

void values_reset(Values *values, size_t count)
{
    values_free(values);
    values->of = allocate_zeroed(count * sizeof *values->of);
    values->count = count;
}

bool values_copy(Values *copy, const Values *values, Error *error)
{
    values_reset(copy, values->count);
    copy->shape = values->shape;
    bool copied = true;
    for (size_t i = 0; copied && i < values->count; i++) {
        if (values->of[i].data) {
            copied = tensor_copy(&copy->of[i], &values->of[i], error);
        } else {
            copy->of[i] = values->of[i];
        }
    }
    return copied;
}

void values_move(Values *to, Values *from)
{
    values_free(to);
    *to = *from;
    *from = (Values){0};
}

void values_free(Values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        tensor_free(&values->of[i]);
    }
    free(values->of);
    values->of = NULL;
    values->count = 0;
}

Values values_borrow(const Values *values, size_t count)
{
    Values borrowed = {allocate_zeroed(count * sizeof *values->of), count, values->shape};
    for (size_t i = 0; i < MIN(count, values->count); i++) {
        borrowed.of[i] = values->of[i];
    }
    return borrowed;
}

size_t values_count_elements(const Values *values)
{
    size_t elements = 0;
    for (size_t i = 0; i < values->count; i++) {
        elements += values->of[i].count;
    }
    return elements;
}
