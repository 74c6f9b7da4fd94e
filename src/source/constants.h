/* The values of constant expressions in C and C++, among the tokens of tokens_split. */
#ifndef KERNVET_SOURCE_CONSTANTS_H
#define KERNVET_SOURCE_CONSTANTS_H

#include "source/names.h"
#include "source/tokens.h"
#include "tensor/type.h"

typedef struct {
    Number value;
    bool is_float;
} Folded;

/* Names that stand for constants. Starts as all zeros. */
typedef struct {
    Names names;
    Folded *values;
    size_t count;
} Constants;

/* Adds the macros, `const` and `constexpr` variables and enumerators that have a known value. */
void constants_gather(Constants *constants, Arena *arena, const Token *tokens);

/* Folds the longest constant expression that begins at `at`. Returns what follows it, or NULL. */
const Token *constants_fold(const Constants *constants, const Token *at, Folded *result);

#endif
