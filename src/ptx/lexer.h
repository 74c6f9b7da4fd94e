/* PTX text as tokens. The lexer always holds the next one. */
#ifndef KERNVET_PTX_LEXER_H
#define KERNVET_PTX_LEXER_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    TOKEN_END,
    TOKEN_WORD,      /* a name or an opcode, dots included: %tid.x, ld.shared::cta.f32 */
    TOKEN_DIRECTIVE, /* .reg */
    TOKEN_NUMBER,
    TOKEN_STRING, /* with its quotes */
    TOKEN_SYMBOL,
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text;
    size_t length;
    int line;
    const char *end; /* of the whole input */
} Lexer;

Lexer lexer_start(const char *text, size_t size);
void lexer_advance(Lexer *lexer);
bool lexer_is(const Lexer *lexer, const char *text);

/* Advances if the token is `text`. */
bool lexer_take(Lexer *lexer, const char *text);

#endif
