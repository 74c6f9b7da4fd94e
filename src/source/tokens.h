/* The one lexer of C, C++ and CUDA, the views of a text that it gives, and ways to read tokens. */
#ifndef KERNVET_SOURCE_TOKENS_H
#define KERNVET_SOURCE_TOKENS_H

#include "base/arena.h"

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SYMBOL } TokenKind;

typedef struct {
    TokenKind kind;
    const char *text;
    int line;
    bool uncertain; /* the compiler may see something else here, or just before */
    size_t span;    /* from an opening bracket to its closing one; otherwise 0 */
} Token;

/* From `begin` up to, but without, `end`. A token always stands at `end`. */
typedef struct {
    const Token *begin;
    const Token *end;
} Tokens;

/* Reads a text line by line, passing over comments. All that it makes lives in the arena. */
typedef struct {
    Arena *arena;
    const char *at; /* in a copy of the text whose continued lines are joined */
    int line;       /* of the text as it was given */
    const char **joints;
    size_t joint_count;
    size_t joints_passed;
} CLexer;

CLexer c_lexer_start(Arena *arena, const char *text, size_t size);

/* TOKEN_END at the end of the line. */
Token c_lexer_next(CLexer *lexer);

/* From the end of a line. False if it was the last. */
bool c_lexer_next_line(CLexer *lexer);

enum { TOKEN_MARGIN = 4 };

/*
 * A text as written, however broken: every branch of an #if, no macro expanded, no brackets paired.
 * Strings are left out, and a directive ends with a ";". TOKEN_MARGIN tokens of the kind TOKEN_END
 * stand before the first and after the last.
 */
const Token *tokens_split(Arena *arena, const char *text);

/* The text with its continued lines joined, and spaces in the place of its comments. */
char *tokens_without_comments(Arena *arena, const char *text, size_t size);

typedef struct {
    Tokens all;
    bool hides_linkage; /* a header, a macro or a dropped branch may declare something extern */
} Lexed;

/*
 * preprocess.c: a text nearly as a compiler sees it. Headers are not read and conditions are not
 * evaluated: of each #if the first branch is kept, and marked. Macros without parameters expand.
 * False if the brackets do not pair up, or the macros expand beyond reason.
 */
bool tokens_read(Arena *arena, const char *text, size_t size, Lexed *lexed);

bool token_is(const Token *token, const char *text);

/* Whether it is one of some words with spaces between them. */
bool token_in(const Token *token, const char *words);

/* The next token outside any bracket that this one opens. */
static inline const Token *token_after(const Token *token)
{
    return token + token->span + 1;
}

static inline Tokens token_inside(const Token *bracket)
{
    return (Tokens){bracket + 1, bracket + bracket->span};
}

/* What follows the template arguments that this "<" opens, or NULL if it opens none. */
const Token *token_after_angles(const Token *token, const Token *end);

/* The first such token outside brackets, or NULL. */
const Token *tokens_find(Tokens tokens, const char *words);

bool tokens_are_certain(Tokens tokens);

#endif
