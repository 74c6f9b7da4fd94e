/* Just enough of C and C++ to find constants: tokens, and the values of constant expressions. */
#ifndef KERNVET_JUDGE_SWEEP_TOKENS_H
#define KERNVET_JUDGE_SWEEP_TOKENS_H

#include "base/arena.h"
#include "tensor/type.h"

typedef enum { C_END, C_NUMBER, C_NAME, C_MARK } CTokenKind;

typedef struct {
    Number value;
    bool is_float;
} Folded;

typedef struct {
    CTokenKind kind;
    const char *text;
    unsigned line;
    Folded number;
} CToken;

enum { TOKEN_MARGIN = 4 };

/*
 * Without comments and strings; a directive ends with a ";". TOKEN_MARGIN tokens of kind C_END
 * stand before the first and after the last.
 */
const CToken *tokens_split(Arena *arena, const char *text);

/* Whether the token is one of `spellings`, which has a space before and after each. */
bool token_among(const CToken *token, const char *spellings);

typedef struct Definition Definition;

enum { DEFINITION_BUCKETS = 1024 };

/* Names that stand for constants. Starts as all zeros. */
typedef struct {
    Definition *buckets[DEFINITION_BUCKETS];
} Definitions;

/* Adds the macros, `const` and `constexpr` variables and enumerators that have a known value. */
void definitions_gather(Definitions *definitions, Arena *arena, const CToken *tokens);

/* Folds the longest constant expression that begins at `at`. Returns what follows it, or NULL. */
const CToken *tokens_fold(const Definitions *definitions, const CToken *at, Folded *result);

#endif
