/* What an argument's line means at one shape. */
#include "problem/problem.h"

#include "tensor/strides.h"

#include <math.h>

/* Integers with no promise stay where sums and products of a few of them fit 32 bits. */
enum { DEFAULT_INTEGER_REACH = 100 };

/* Scales with no promise stay where products of a few of them are normal numbers in f32. */
#define DEFAULT_SCALE_REACH 0x1p24

Tensor argument_layout(const Argument *argument, const Shape *shape)
{
    Tensor tensor = {.type = argument->type, .rank = argument->rank, .count = 1};
    size_t strides[TENSOR_MAX_RANK] = {0};
    for (int i = 0; i < argument->rank; i++) {
        tensor.extent[i] = (size_t)expression_value(argument->extent[i], shape);
        tensor.count *= tensor.extent[i];
        strides[i] = argument->stride[i] ? (size_t)expression_value(argument->stride[i], shape) : 0;
    }
    tensor.offset = argument->offset ? (size_t)expression_value(argument->offset, shape) : 0;
    if (argument->view) {
        view_apply(argument->view, &tensor);
    } else if (argument->stride[0]) {
        strides_set(&tensor, strides);
    }
    return tensor;
}

static void set_promise(Domain *domain, const Argument *argument, const Shape *shape)
{
    Number low = -INFINITY;
    Number high = INFINITY;
    if (domain->distribution == DISTRIBUTION_OFFSETS) {
        low = 0;
        high = domain->parameters[1];
    } else if (argument->within[0]) {
        low = expression_value(argument->within[0], shape);
        high = expression_value(argument->within[1], shape);
    } else if (argument->type == TYPE_E8M0) {
        low = 1 / DEFAULT_SCALE_REACH;
        high = DEFAULT_SCALE_REACH;
    } else if (!type_is_float(argument->type) && argument->recording) {
        low = argument->recording->least;
        high = argument->recording->greatest;
    } else if (!type_is_float(argument->type) && type_info(argument->type)->size > 1) {
        bool normal = domain->distribution == DISTRIBUTION_NORMAL;
        double spread = normal ? 6 * domain->parameters[1] : 0;
        low = fmin(-DEFAULT_INTEGER_REACH, floor(domain->parameters[0] - spread));
        high = fmax(DEFAULT_INTEGER_REACH, ceil(domain->parameters[!normal] + spread));
    }
    const TypeInfo *info = type_info(argument->type);
    domain->low = MAX(info->lowest, low);
    domain->high = MIN(info->highest, high);
    if (domain->low <= domain->high) { /* inwards, so that rounding cannot break a promise */
        domain->low = type_round(argument->type, domain->low, ROUND_UP);
        domain->high = type_round(argument->type, domain->high, ROUND_DOWN);
    }
}

Domain argument_domain(const Argument *argument, const Shape *shape)
{
    Domain domain = {.distribution = argument->distribution,
                     .parameters = {0, 1},
                     .centered = argument->centered,
                     .recording = argument->recording};
    for (int i = 0; i < 2; i++) {
        if (argument->parameters[i]) {
            domain.parameters[i] = (double)expression_value(argument->parameters[i], shape);
        }
    }
    set_promise(&domain, argument, shape);
    if (!argument->parameters[1] && !type_is_float(argument->type)) {
        domain.distribution = DISTRIBUTION_UNIFORM;
        domain.parameters[0] = (double)domain.low;
        domain.parameters[1] = (double)domain.high;
    }
    return domain;
}

void argument_hold(const Argument *argument, const Shape *shape, Tensor *values)
{
    for (size_t i = 0; i < MIN(argument->held_count, values->count); i++) {
        tensor_set(values, i, expression_value(argument->held[i], shape));
    }
}
