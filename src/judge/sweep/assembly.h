/*
 * The constants that compiled code compares with. Compilers rewrite `n > 100 && n < 110` as
 * `n - 101 <= 8`, and a remainder as multiplications, so each register carries the few steps that
 * made it, and a comparison undoes them. Code is read straight through: a wrong guess only costs a
 * case. This is what the readers of PTX and of x86-64 share.
 */
#ifndef KERNVET_JUDGE_SWEEP_ASSEMBLY_H
#define KERNVET_JUDGE_SWEEP_ASSEMBLY_H

#include "judge/sweep/terms.h"

enum { INSTRUCTIONS_FOR_A_PLACE = 12 };

/* A constant, or ((x % modulus) * factor / divisor ^ flips) + offset for an unknown x. */
typedef struct {
    bool known;
    bool is_float;
    Number value;
    int64_t modulus;
    Number factor; /* 0 for none, as is a divisor of 0 */
    Number divisor;
    int64_t flips;
    Number offset;
} Held;

typedef struct {
    const char *mnemonic; /* how it begins; NULL ends a table */
    char operation;       /* as in C, but ">" shifts right, "=" copies and "?" compares */
} Meaning;

char meaning_find(const char *mnemonic, const Meaning *meanings);

/* `bits` as a float of that many bytes. */
Held held_float(uint64_t bits, size_t bytes);

Held held_combine(char operation, Held left, Held right);
Held held_multiply_add(Held left, Held right, Held addend);

/* Where a constant meets an unknown, adds the values of the unknown at which the outcome turns. */
void held_compare(Terms *terms, Held left, Held right, Use use);

#endif
