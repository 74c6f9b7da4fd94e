/*
 * One pass over a function and all that it calls or launches, which notes each use of a pointer
 * parameter. It is tolerant rather than exact: its results are only ever guesses.
 */
#ifndef KERNVET_SOURCE_TRACE_H
#define KERNVET_SOURCE_TRACE_H

#include "source/source.h"

typedef enum {
    VALUE_UNKNOWN,
    VALUE_NUMBER,
    VALUE_AXIS,      /* an integer parameter of the traced function */
    VALUE_BUFFER,    /* a pointer parameter of it */
    VALUE_VARIABLE,  /* first set to `left` */
    VALUE_OPERATION, /* `left` `text` `right`, for one of + - * / % */
    VALUE_EITHER,    /* `left` or `right` */
    VALUE_ELEMENT,   /* what the pointer `left` points to */
    VALUE_GRID       /* dim3(left, right) */
} ValueKind;

typedef enum { USE_NONE, USE_READ, USE_WRITE, USE_UPDATE, USE_ATOMIC, USE_UNSEEN } Use;

typedef struct Value Value;

struct Value {
    ValueKind kind;
    const char *text;
    Value *left;
    Value *right;
    int weight;             /* the size of the tree, which is limited */
    const Parameter *owner; /* the buffer that a pointer points into */
    bool reshaped;          /* a pointer whose offsets do not count the buffer's elements */
    bool changes;           /* a variable that is stepped */
    Value *limits[3];       /* what a variable is tested to be below */
    Use use;                /* of an element */
    size_t moment;          /* of that use */
};

typedef struct {
    Value **elements; /* each of the kind VALUE_ELEMENT */
    size_t count;
} Uses;

/*
 * The uses of each parameter. `names` has the axis of each integer parameter, or NULL for one that
 * is no axis.
 */
const Uses *trace_function(const Source *source, const Function *function,
                           const char *const *names);

#endif
