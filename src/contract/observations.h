/* What the virtual GPU has to say about the code that it ran. Plain data, sent to the judge. */
#ifndef KERNVET_CONTRACT_OBSERVATIONS_H
#define KERNVET_CONTRACT_OBSERVATIONS_H

#include "contract/finding.h"
#include "contract/unchecked.h"

#include <stdint.h>

/* Exact, and for active threads only. Bytes are those of global memory. */
typedef struct {
    uint64_t flops;
    uint64_t bytes_read;
    uint64_t bytes_written;
} Counts;

static inline void counts_add(Counts *total, const Counts *part)
{
    total->flops += part->flops;
    total->bytes_read += part->bytes_read;
    total->bytes_written += part->bytes_written;
}

typedef struct {
    char name[48];
    uint64_t calls;
    uint64_t flops;
} LibraryOperator;

enum { MAX_LIBRARY_OPERATORS = 32 };

/* What a library such as PyTorch did in the device's name. Its FLOP are its own estimate. */
typedef struct {
    Counts counts;
    uint32_t operator_count;
    LibraryOperator operators[MAX_LIBRARY_OPERATORS];
} LibraryWork;

/* What a library's operator multiplies. python/kernvet/virtual/flops.py has these numbers too. */
typedef enum {
    PRODUCT_OF_NOTHING,
    PRODUCT_OF_F64,
    PRODUCT_OF_F32,
    PRODUCT_OF_TF32,
    PRODUCT_OF_16_BITS,
    PRODUCT_OF_8_BITS,
} ProductPrecision;

/* See profile.h. */
typedef struct LineCounts LineCounts;
typedef struct LaunchCounts LaunchCounts;

enum { MAX_LINES = 512 };

/*
 * The code of one function that comes from one line and column of the user's files. Copies made by
 * unrolling are the same statement, and so is all the library code that it inlines.
 */
typedef struct {
    uint64_t key; /* the same in every process */
    int line;     /* 0 for the function's entry */
    bool in_kernel;
    bool in_library; /* the function is not one of the user's own */
    char function[66];
    char file[256];
} Statement;

enum { MAX_STATEMENTS = 1 << 16 };

/*
 * A fork is an instruction that a predicate sends one of two ways: a branch, a select, or any other
 * with a guard. Each way has a key, which is the same in every process.
 */
enum { MAX_WAYS = 1 << 17 };

/* Which statements ran and which ways were taken, by their places in the device's two lists. */
typedef struct {
    uint64_t list;  /* changes with the list */
    uint64_t count; /* of the statements; those beyond MAX_STATEMENTS are not followed */
    uint8_t bits[MAX_STATEMENTS / 8];
    uint64_t way_list; /* each key in turn, added and put through random_mix */
    uint64_t way_count;
    uint8_t way_bits[MAX_WAYS / 8];
} Reached;

/* What a value was computed from. */
typedef uint16_t Taint;

enum {
    TAINT_INPUT_BITS = 11, /* a bit for each input; later ones share the last */
    TAINT_INPUTS = (1 << TAINT_INPUT_BITS) - 1,
    TAINT_ELEVEN_BITS = 1 << 11, /* passed through f16 or tf32 */
    TAINT_EIGHT_BITS = 1 << 12,  /* through bf16 or fp8 */
    TAINT_UNSET_LOW = 1 << 13,   /* that half of it is uninitialised */
    TAINT_UNSET_HIGH = 1 << 14,
    TAINT_UNSET = TAINT_UNSET_LOW | TAINT_UNSET_HIGH,
    TAINT_UNWRITTEN =
        1 << 15, /* memory that nothing has written, as opposed to written with garbage */
    TAINT_FRESH = TAINT_UNSET | TAINT_UNWRITTEN,
};

static inline Taint taint_of_buffer(unsigned index)
{
    return (Taint)(1U << (index < TAINT_INPUT_BITS ? index : TAINT_INPUT_BITS - 1));
}

typedef enum {
    NARROWED_NOT,
    NARROWED_TO_F16,
    NARROWED_TO_TF32,
    NARROWED_TO_BF16,
    NARROWED_TO_FP8
} NarrowedTo;

/* Each Error is of kind ERROR_NONE until it is first seen. */
typedef struct {
    Error uninitialised;
    Error oddity; /* harmless so far, but seldom meant */
    /* Where TAINT_ELEVEN_BITS and TAINT_EIGHT_BITS arose. A message is the name of the type. */
    Error narrowings[2];
    NarrowedTo narrowed_to[2];
} FlowFindings;

/* What happened to a byte of a watched buffer. Of the two writers only the last is marked. */
enum {
    TOUCH_DEVICE_READ = 1,
    TOUCH_HOST_READ = 2,
    TOUCH_DEVICE_WRITE = 4,
    TOUCH_HOST_WRITE = 8,
};

#endif
