/*
 * What a segment computes for one part of a warp, as a graph of vector operations. A value is 32
 * bytes: eight words, or four 64-bit numbers, so that a 64-bit register takes two values. A
 * predicate is a word of all ones or of zeros. Asking twice for one operation gives the same value,
 * and a value that no output needs is never computed.
 */
#ifndef KERNVET_VGPU_NATIVE_GRAPH_H
#define KERNVET_VGPU_NATIVE_GRAPH_H

#include "vgpu/native/x86.h"

enum { PARTS = 4, PART_LANES = 8, GRAPH_CHAINS = 1024 };

/* A node's number. 0 is none. */
typedef uint16_t Value;

/* The first six are native code's arguments, in order. The first four move on from part to part. */
typedef enum {
    AREA_WORDS,      /* the frame, for 32-bit registers */
    AREA_LONGS,      /* for 64-bit ones */
    AREA_PREDICATES, /* for predicates, of which a part has a byte */
    AREA_EXCHANGE,   /* what the code and its caller tell each other, laid out as registers are */
    AREA_CONSTANTS,
    AREA_SPILLS,
    AREA_DATA, /* what a kernel loads; the exchange has a pointer for each part, from `pointer` on
                */
    AREA_NONE,
} Area;

typedef struct {
    int32_t offset;
    uint16_t pointer;
    uint16_t area; /* Area */
} Place;

typedef struct {
    /* These say which value it is. With no operation, it is what lies at `place`. */
    struct Meaning {
        Place place;
        Value in[3];
        uint8_t operation;
        uint8_t immediate;
    } meaning;
    Value next; /* in its chain */
    /* What is known of a float. */
    bool is_flushed;
    Value with_any_nan; /* a cheaper value that differs only in which NaN it has */
} Node;

typedef struct {
    uint32_t words[PART_LANES];
} Constant8;

/* Starts as all zeros but for its arena. Its user keeps its nodes to what a Value can number. */
typedef struct {
    Arena *arena;
    Node *nodes;
    size_t count;
    Constant8 *constants;
    size_t constant_count;
    Value chains[GRAPH_CHAINS]; /* by the hash of a meaning */
} Graph;

Value graph_memory(Graph *graph, Place place);
Value graph_constant(Graph *graph, Constant8 constant);

/* A constant that is the same in every lane. */
Value words_of(Graph *graph, uint32_t word);
Value longs_of(Graph *graph, uint64_t number);
bool graph_knows_word(const Graph *graph, Value value, uint32_t *word);

Value unary(Graph *graph, Mnemonic operation, Value a);
Value binary(Graph *graph, Mnemonic operation, Value a, Value b);

/* For an operation that takes an immediate. With one source, `b` is 0. */
Value with_immediate(Graph *graph, Mnemonic operation, Value a, Value b, uint8_t immediate);

/* With a constant word as the second source. */
Value with_word(Graph *graph, Mnemonic operation, Value a, uint32_t word);

Value fused(Graph *graph, Value a, Value b, Value addend);
Value choose(Graph *graph, Value condition, Value if_true, Value if_false);

#endif
