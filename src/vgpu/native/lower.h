/*
 * What instructions compute, as vector operations. Each function gives the bits of the handler in
 * ops/, or 0 for a form that it does not know, which then keeps its handler. The forms are those
 * that profiles of real kernels have asked for.
 */
#ifndef KERNVET_VGPU_NATIVE_LOWER_H
#define KERNVET_VGPU_NATIVE_LOWER_H

#include "vgpu/ir/program.h"
#include "vgpu/native/graph.h"

/* A register's value in a part of a warp. A 64-bit one has four lanes in each half. */
typedef struct {
    Value half[2];
} Held;

static inline int halves_of(Slot slot)
{
    return slot.width == WIDTH_64 ? 2 : 1;
}

/* One half of the instruction's result, from its sources. */
Value lower_integer(Graph *graph, const Instruction *instruction, const Held *in, int half);
Value lower_float(Graph *graph, const Instruction *instruction, const Held *in);
Value lower_comparison(Graph *graph, const Instruction *instruction, const Held *in);

/* Of operands that float_operand has given. */
Value lower_approximation(Graph *graph, const Instruction *instruction, Value a, Value b);

/* The lower or the upper part of a 32-bit or 64-bit value. */
Value lower_unpack(Graph *graph, Held whole, bool upper);

/* Where the lanes of a load point, in bytes from the first. Each part is spread as the first is. */
typedef struct {
    int32_t offsets[WARP_LANES];
} Spread;

/* An element of a load whose part starts to read at `place`. */
Value lower_load(Graph *graph, const Instruction *instruction, unsigned element, Place place,
                 const Spread *spread);

/* The low bits of each word, widened as a type of up to 32 bits says. */
Value extend_words(Graph *graph, Value value, PtxType type);

/* Four of the words as 64-bit numbers, and the low words of eight such numbers. */
Value widen_words(Graph *graph, Value value, int half, bool is_signed);
Value narrow_longs(Graph *graph, Value low, Value high);

/* A float as an operand, which is flushed to zero if the instruction says so. */
Value float_operand(Graph *graph, const Instruction *instruction, Value value);

/* vcmpps, for a set of Outcomes. */
Value compare_floats(Graph *graph, unsigned outcomes, Value a, Value b);

#endif
