#include "source/tokens.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_TEMPLATE_TOKENS = 256, MAX_RAW_DELIMITER = 16 };

bool token_is(const Token *token, const char *text)
{
    return text_equal(token->text, text);
}

bool token_in(const Token *token, const char *words)
{
    size_t length = strlen(token->text);
    while (*words) {
        size_t each = strcspn(words, " ");
        if (each == length && memcmp(words, token->text, length) == 0) {
            return true;
        }
        words += each + (words[each] == ' ');
    }
    return false;
}

const Token *token_after_angles(const Token *token, const Token *end)
{
    int depth = 0;
    for (const Token *at = token; at < end && at - token < MAX_TEMPLATE_TOKENS;
         at = token_after(at)) {
        depth += token_is(at, "<") - (token_in(at, "> >> >>>") ? (int)strlen(at->text) : 0);
        if (depth <= 0 || token_in(at, "; { && || ?")) {
            return depth == 0 && at > token ? at + 1 : NULL;
        }
    }
    return NULL;
}

const Token *tokens_find(Tokens tokens, const char *words)
{
    for (const Token *at = tokens.begin; at < tokens.end; at = token_after(at)) {
        if (token_in(at, words)) {
            return at;
        }
    }
    return NULL;
}

bool tokens_are_certain(Tokens tokens)
{
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (at->uncertain) {
            return false;
        }
    }
    return true;
}

/* A backslash may continue a line anywhere, even within a word, so lines are joined first. */
CLexer c_lexer_start(Arena *arena, const char *text, size_t size)
{
    char *joined = arena_allocate(arena, size + 1);
    CLexer lexer = {.arena = arena, .at = joined, .line = 1};
    char *out = joined;
    for (size_t i = 0; i < size; i++) {
        size_t end = text[i] == '\\' ? i + 1 + strspn(text + i + 1, " \t") : i;
        if (text[end] != '\r' && text[end] != '\n') {
            *out++ = text[i] ? text[i] : ' ';
            continue;
        }
        if (end == i) {
            *out++ = '\n';
        } else {
            *ARENA_PUSH(arena, lexer.joints, lexer.joint_count) = out;
        }
        i = end + text_starts_with(text + end, "\r\n");
    }
    return lexer;
}

static void advance_to(CLexer *lexer, const char *end)
{
    for (; lexer->at < end; lexer->at++) {
        lexer->line += *lexer->at == '\n';
    }
}

static const char *after_text(const char *at, const char *text)
{
    const char *found = strstr(at, text);
    return found ? found + strlen(text) : at + strlen(at);
}

static void skip_blanks(CLexer *lexer)
{
    lexer->at += strspn(lexer->at, " \t\f\v");
    while (text_starts_with(lexer->at, "/*")) {
        advance_to(lexer, after_text(lexer->at + 2, "*/"));
        lexer->at += strspn(lexer->at, " \t\f\v");
    }
    lexer->at += text_starts_with(lexer->at, "//") ? strcspn(lexer->at, "\n") : 0;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           (unsigned char)character >= 0x80;
}

static const char *after_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n') {
        at += *at == '\\' && at[1] ? 2 : 1;
    }
    return at + (*at == quote);
}

static const char *after_number(const char *at)
{
    const char *exponents = at[0] == '0' && (at[1] == 'x' || at[1] == 'X') ? "pP" : "eE";
    while (is_word_character(*at) || *at == '.' || (*at == '\'' && is_word_character(at[1])) ||
           ((*at == '+' || *at == '-') && strchr(exponents, at[-1]))) {
        at++;
    }
    return at;
}

/* A word, or the raw string that it begins. */
static const char *after_word(const char *at, TokenKind *kind)
{
    const char *end = at;
    while (is_word_character(*end)) {
        end++;
    }
    *kind = TOKEN_WORD;
    if (*end != '"' || end[-1] != 'R' || at + strspn(at, "uUL8") != end - 1) {
        return end;
    }
    size_t delimiter = strcspn(end + 1, "()\" \n");
    if (delimiter > MAX_RAW_DELIMITER || end[1 + delimiter] != '(') {
        return end;
    }
    char closing[MAX_RAW_DELIMITER + sizeof ")\""];
    text_format(closing, sizeof closing, ")%.*s\"", (int)delimiter, end + 1);
    *kind = TOKEN_STRING;
    return after_text(end, closing);
}

static const char *after_symbol(const char *at)
{
    static const char *const symbols[] = {"<<<", ">>>", "<<=", ">>=", "...", "::", "->", "++", "--",
                                          "<<",  ">>",  "<=",  ">=",  "==",  "!=", "&&", "||", "+=",
                                          "-=",  "*=",  "/=",  "%=",  "&=",  "|=", "^="};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (*at == *symbols[i] && text_starts_with(at, symbols[i])) {
            return at + strlen(symbols[i]);
        }
    }
    return at + 1;
}

static TokenKind skip_token(CLexer *lexer)
{
    const char *at = lexer->at;
    TokenKind kind = TOKEN_SYMBOL;
    if (!*at || *at == '\n') {
        kind = TOKEN_END;
    } else if (isdigit((unsigned char)at[*at == '.'])) {
        kind = TOKEN_NUMBER;
        advance_to(lexer, after_number(at));
    } else if (is_word_character(*at)) {
        advance_to(lexer, after_word(at, &kind));
    } else if (*at == '"' || *at == '\'') {
        kind = TOKEN_STRING;
        advance_to(lexer, after_quoted(at));
    } else {
        advance_to(lexer, after_symbol(at));
    }
    return kind;
}

Token c_lexer_next(CLexer *lexer)
{
    skip_blanks(lexer);
    const char *at = lexer->at;
    for (; lexer->joints_passed < lexer->joint_count && lexer->joints[lexer->joints_passed] <= at;
         lexer->joints_passed++) {
        lexer->line++;
    }
    Token token = {.line = lexer->line};
    token.kind = skip_token(lexer);
    token.text = arena_copy_text(lexer->arena, at, (size_t)(lexer->at - at));
    return token;
}

bool c_lexer_next_line(CLexer *lexer)
{
    advance_to(lexer, lexer->at + (*lexer->at == '\n'));
    return *lexer->at != '\0';
}

static void add_margin(Arena *arena, Token **tokens, size_t *count)
{
    for (int i = 0; i < TOKEN_MARGIN; i++) {
        ARENA_PUSH(arena, *tokens, *count)->text = "";
    }
}

const Token *tokens_split(Arena *arena, const char *text)
{
    CLexer lexer = c_lexer_start(arena, text, strlen(text));
    Token *tokens = NULL;
    size_t count = 0;
    add_margin(arena, &tokens, &count);
    do {
        bool in_directive = false;
        for (Token token; (token = c_lexer_next(&lexer)).kind != TOKEN_END;) {
            in_directive |= token_is(&token, "#");
            if (token.kind != TOKEN_STRING) {
                *ARENA_PUSH(arena, tokens, count) = token;
            }
        }
        if (in_directive) {
            *ARENA_PUSH(arena, tokens, count) =
                (Token){.kind = TOKEN_SYMBOL, .text = ";", .line = lexer.line};
        }
    } while (c_lexer_next_line(&lexer));
    add_margin(arena, &tokens, &count);
    return tokens + TOKEN_MARGIN;
}

char *tokens_without_comments(Arena *arena, const char *text, size_t size)
{
    CLexer lexer = c_lexer_start(arena, text, size);
    const char *joined = lexer.at;
    char *blanked = arena_copy_text(arena, joined, strlen(joined));
    do {
        for (TokenKind kind = TOKEN_WORD; kind != TOKEN_END; kind = skip_token(&lexer)) {
            const char *blanks = lexer.at;
            skip_blanks(&lexer);
            memset(blanked + (blanks - joined), ' ', (size_t)(lexer.at - blanks));
        }
    } while (c_lexer_next_line(&lexer));
    return blanked;
}
