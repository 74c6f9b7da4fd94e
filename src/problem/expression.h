/* Arithmetic over a problem's axes: sizes, constraints, ranges and counts. */
#ifndef KERNVET_PROBLEM_EXPRESSION_H
#define KERNVET_PROBLEM_EXPRESSION_H

#include "problem/scanner.h"

enum { MAX_AXES = 16 };

/* A size for each axis, in the order of the problem's axes; the rest are 0. */
typedef struct {
    int64_t size[MAX_AXES];
} Shape;

typedef struct {
    const char *names[MAX_AXES];
    size_t count;
} AxisNames;

typedef struct Expression Expression;

/* In whole arithmetic, `/` truncates as in C and a fraction is an error. */
typedef enum { ARITHMETIC_WHOLE, ARITHMETIC_REAL } Arithmetic;

/* The result lives in the scanner's arena. NULL after an error. */
const Expression *expression_parse(Scanner *scanner, const AxisNames *axes, Arithmetic arithmetic);

/* NaN where it divides by zero. A comparison gives 0 or 1. */
Number expression_value(const Expression *expression, const Shape *shape);

/* Reports a fault in the expression's value, at its place in the file. */
void expression_report(const Expression *expression, const char *complaint, Error *error);

#endif
