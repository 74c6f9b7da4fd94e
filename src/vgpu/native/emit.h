/* Turns a graph into a function that computes some of its values for a warp. */
#ifndef KERNVET_VGPU_NATIVE_EMIT_H
#define KERNVET_VGPU_NATIVE_EMIT_H

#include "vgpu/native/graph.h"

enum { MAX_SPILLS = 512 };

typedef struct {
    Value value;
    Value replaces; /* what was at the place, if the graph reads that */
    Place place;
} Output;

/* Its arguments are the areas of graph.h. */
typedef void (*NativeFunction)(char *words, char *longs, char *predicates, void *exchange,
                               const Constant8 *constants, void *spills);

/*
 * Appends a function for the first part, or for each in turn. False if it needs more than
 * MAX_SPILLS vectors to keep values in.
 */
bool emit_function(Assembly *assembly, const Graph *graph, const Output *outputs, size_t count,
                   bool for_each_part);

#endif
