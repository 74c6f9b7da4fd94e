/* Runs one instruction over many operands. */
#ifndef KERNVET_TESTS_OPERANDS_H
#define KERNVET_TESTS_OPERANDS_H

#include "base/random.h"
#include "ptx/module.h"

enum { ROWS = 4096 };

typedef struct {
    uint64_t in[3];
    uint64_t out;
} Row;

/* Boundary values of the type, mixed with random ones; often close to `near`, for cancellation. */
uint64_t draw_operand(Random *random, PtxType type, uint64_t near);
void draw_rows(Row rows[ROWS], PtxType type, uint64_t seed);

/*
 * The sources are in %h1, %r1 and %d1 and so on to 3, cut to each width, and in the predicates %p1
 * to %p3. The result is taken from whichever of %p0, %h0, %r0 and %d0 the text writes.
 */
void run_rows(const char *instruction, Row *rows, size_t count);

#endif
