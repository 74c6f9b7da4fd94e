#include "ptx/lexer.h"

#include <ctype.h>
#include <string.h>

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static bool begins(const Lexer *lexer, const char *at, const char pair[2])
{
    return lexer->end - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

static const char *skip_blanks_and_comments(Lexer *lexer, const char *at)
{
    bool in_line_comment = false;
    bool in_block_comment = false;
    for (; at < lexer->end; at++) {
        if (*at == '\n') {
            lexer->line++;
            in_line_comment = false;
        } else if (in_block_comment) {
            in_block_comment = !begins(lexer, at, "*/");
            at += !in_block_comment;
        } else if (in_line_comment || begins(lexer, at, "//")) {
            in_line_comment = true;
        } else if (begins(lexer, at, "/*")) {
            in_block_comment = true;
            at++;
        } else if (!isspace((unsigned char)*at)) {
            break;
        }
    }
    return at;
}

static const char *end_of_name(const Lexer *lexer, const char *at, bool with_dots)
{
    while (at < lexer->end) {
        if (begins(lexer, at, "::")) {
            at += 2;
        } else if (is_name_character(*at) || (with_dots && *at == '.')) {
            at++;
        } else {
            break;
        }
    }
    return at;
}

static const char *end_of_number(const Lexer *lexer, const char *start)
{
    const char *at = end_of_name(lexer, start, true);
    bool hexadecimal = at - start > 1 && strchr("xXfFdD", start[1]);
    if (!hexadecimal && at < lexer->end && (*at == '-' || *at == '+') && (at[-1] | 0x20) == 'e') {
        return end_of_name(lexer, at + 1, false);
    }
    return at;
}

static const char *end_of_string(const Lexer *lexer, const char *at)
{
    for (at++; at < lexer->end && *at != '"'; at++) {
        at += *at == '\\' && at + 1 < lexer->end;
    }
    return at + (at < lexer->end);
}

void lexer_advance(Lexer *lexer)
{
    const char *at = skip_blanks_and_comments(lexer, lexer->text + lexer->length);
    const char *after = at;
    if (at == lexer->end || *at == '\0') {
        lexer->kind = TOKEN_END;
    } else if (isdigit((unsigned char)*at)) {
        lexer->kind = TOKEN_NUMBER;
        after = end_of_number(lexer, at);
    } else if (is_name_character(*at) || *at == '%' || *at == '.') {
        lexer->kind = *at == '.' ? TOKEN_DIRECTIVE : TOKEN_WORD;
        after = end_of_name(lexer, at + 1, *at != '.');
    } else if (*at == '"') {
        lexer->kind = TOKEN_STRING;
        after = end_of_string(lexer, at);
    } else {
        lexer->kind = TOKEN_SYMBOL;
        after = at + 1 + (begins(lexer, at, "<<") || begins(lexer, at, ">>"));
    }
    lexer->text = at;
    lexer->length = (size_t)(after - at);
}

Lexer lexer_start(const char *text, size_t size)
{
    Lexer lexer = {.text = text, .line = 1, .end = text + size};
    lexer_advance(&lexer);
    return lexer;
}

bool lexer_is(const Lexer *lexer, const char *text)
{
    return lexer->length == strlen(text) && memcmp(lexer->text, text, lexer->length) == 0;
}

bool lexer_take(Lexer *lexer, const char *text)
{
    bool matches = lexer_is(lexer, text);
    if (matches) {
        lexer_advance(lexer);
    }
    return matches;
}
