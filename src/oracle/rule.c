#include "oracle/rule.h"

#include <math.h>

enum { PRODUCT_ROUNDINGS = 6 }; /* two operands and their product, with a margin of two */

enum { LEAST_SUM_FAN_IN = 4 }; /* two products; with less, there is no sum for a tensor core */

/* The tensor cores of sm_89 and sm_90 keep 13 bits below the first of a sum of fp8 products. */
#define FP8_SUM_ROUNDOFF 0x1p-13

double rule_roundings(double fan_in, bool coherent)
{
    return BASE_ROUNDINGS + 2 * sqrt(fan_in) + (coherent ? fan_in / 2 : 0);
}

/* Of the type in which an output is computed. */
static double working_roundoff(Type type)
{
    return type_info(type_is_quantised(type) ? TYPE_F32 : type)->roundoff;
}

double rule_buffer_roundoff(const Problem *problem, size_t argument)
{
    return fmax(problem->input_roundoff, working_roundoff(problem->arguments[argument].type));
}

/*
 * A last place is 6% or more of a quantised value, so it is given only where jitter is too coarse
 * to show which elements lie beside a boundary (quantised.c). For a scale it would reach down to 0.
 */
static void allow_for_storing(Rule *rule, const Problem *problem, Type type, double sums)
{
    const TypeInfo *output = type_info(type);
    if (!type_is_quantised(type)) {
        rule->last_place = output->roundoff > sums ? 2 * output->roundoff : 0; /* each side's */
        rule->floor = fmax(rule->floor, output->smallest_normal);
    } else if (type != TYPE_E8M0 &&
               (problem->quantised_roundoff > 0 || problem->input_roundoff == 0)) {
        rule->last_place = 2 * output->roundoff;
        rule->floor = fmax(rule->floor, rule->last_place * output->smallest_normal);
    }
}

/*
 * Tensor cores cut each fp8 product to the last place of the sum so far. Where the terms have one
 * sign, each of the fan-in / 2 products thus loses half a place of a sum that is y / 2 on average.
 */
static void allow_for_fp8_sums(Rule *rule, double fan_in, bool coherent)
{
    rule->slope += FP8_SUM_ROUNDOFF * rule_roundings(fan_in, coherent);
    rule->drift = FP8_SUM_ROUNDOFF * fan_in / 8;
}

Rule rule_make(const Problem *problem, size_t argument, double fan_in, bool coherent)
{
    Type type = problem->arguments[argument].type;
    if (!type_is_float(type)) {
        return (Rule){0};
    }
    const TypeInfo *half = type_info(TYPE_F16);
    double inputs = problem->input_roundoff;
    double sums = fmin(type_info(TYPE_F32)->roundoff, rule_buffer_roundoff(problem, argument));
    sums = fmax(sums, problem->sum_roundoff);
    /* Operands of the inputs' own type are exact already. */
    double products = fmax(problem->product_roundoff, inputs > sums ? inputs / 2 : 0);
    /* Only operands are ever fp8, and the usual margin would let almost anything through. */
    products = products == FP8_ROUNDOFF ? products / 2 : products;
    double product_slope = products > sums ? PRODUCT_ROUNDINGS * products : 0;
    Rule rule = {
        .slope = sums * rule_roundings(fan_in, coherent) + product_slope,
        .floor = sums == half->roundoff ? half->smallest_normal : 0,
        .buffer_slope = products <= rule_buffer_roundoff(problem, argument) ? product_slope : 0,
    };
    allow_for_storing(&rule, problem, type, sums);
    if (problem->has_fp8_operand && fan_in >= LEAST_SUM_FAN_IN) {
        allow_for_fp8_sums(&rule, fan_in, coherent);
    }
    return rule;
}
