#include "oracle/rule.h"

#include <math.h>

enum { PRODUCT_ROUNDINGS = 6 }; /* two operands and their product, with a margin of two */

double rule_roundings(double fan_in, bool coherent)
{
    return BASE_ROUNDINGS + 2 * sqrt(fan_in) + (coherent ? fan_in / 2 : 0);
}

double rule_buffer_roundoff(const Problem *problem, size_t argument)
{
    return fmax(problem->input_roundoff, type_info(problem->arguments[argument].type)->roundoff);
}

Rule rule_make(const Problem *problem, size_t argument, double fan_in, bool coherent)
{
    const TypeInfo *output = type_info(problem->arguments[argument].type);
    if (output->roundoff == 0) {
        return (Rule){0};
    }
    const TypeInfo *half = type_info(TYPE_F16);
    double inputs = problem->input_roundoff;
    double sums = fmin(type_info(TYPE_F32)->roundoff, fmax(inputs, output->roundoff));
    sums = fmax(sums, problem->sum_roundoff);
    /* Operands of the inputs' own type are exact already. */
    double products = fmax(problem->product_roundoff, inputs > sums ? inputs / 2 : 0);
    /* Only operands are ever fp8, and the usual margin would let almost anything through. */
    products = products == FP8_ROUNDOFF ? products / 2 : products;
    double product_slope = products > sums ? PRODUCT_ROUNDINGS * products : 0;
    return (Rule){
        .slope = sums * rule_roundings(fan_in, coherent) + product_slope,
        .last_place =
            output->roundoff > sums ? 2 * output->roundoff : 0, /* both sides round once */
        .floor = fmax(output->smallest_normal, sums == half->roundoff ? half->smallest_normal : 0),
        .buffer_slope = products <= rule_buffer_roundoff(problem, argument) ? product_slope : 0,
    };
}
