#include "source/tokens.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_TOKENS = 1 << 21, MAX_MACROS = 2048, MAX_NESTING = 64, MAX_TEMPLATE_TOKENS = 256 };

typedef struct {
    const char *name;
    Token *body;
    size_t count;
    bool expands; /* not once undefined, nor if it has parameters */
    bool uncertain;
    bool active;
} Macro;

typedef struct {
    Arena *arena;
    const char *at;
    int line;
    Token *tokens;
    size_t count;
    size_t steps;
    Macro *macros;
    size_t macro_count;
    int depth;      /* of #if */
    int dropped_at; /* the depth of the branch that is being dropped, or 0 */
    bool awaits_else;
    bool next_is_uncertain;
    bool hides_linkage;
} Lexer;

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

/* Joins continued lines. Their newlines follow the joined line, so that later lines keep count. */
static const char *join_lines(Arena *arena, const char *text, size_t size)
{
    char *joined = arena_allocate(arena, size + 1);
    char *out = joined;
    size_t owed = 0;
    for (size_t i = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0; i < size; i++) {
        size_t end = text[i] == '\\' ? i + 1 + strspn(text + i + 1, " \t") : i;
        if (text[end] != '\r' && text[end] != '\n') {
            *out++ = text[i] ? text[i] : ' ';
            continue;
        }
        owed++;
        for (; end == i && owed > 0; owed--) {
            *out++ = '\n';
        }
        i = end + text_starts_with(text + end, "\r\n");
    }
    return joined;
}

static void advance_to(Lexer *lexer, const char *end)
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

static void skip_blanks(Lexer *lexer)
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
    while (is_word_character(*at) || *at == '.' || (*at == '\'' && is_word_character(at[1])) ||
           ((*at == '+' || *at == '-') && strchr("eEpP", at[-1]))) {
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
    char closing[24];
    text_format(closing, sizeof closing, ")%.*s\"", (int)strcspn(end + 1, "(\n"), end + 1);
    *kind = TOKEN_STRING;
    return after_text(end, closing);
}

static const char *after_symbol(const char *at)
{
    static const char *const symbols[] = {"<<<", ">>>", "<<=", ">>=", "...", "::", "->", "++", "--",
                                          "<<",  ">>",  "<=",  ">=",  "==",  "!=", "&&", "||", "+=",
                                          "-=",  "*=",  "/=",  "%=",  "&=",  "|=", "^="};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (text_starts_with(at, symbols[i])) {
            return at + strlen(symbols[i]);
        }
    }
    return at + 1;
}

/* TOKEN_END at the end of the line. */
static Token read_token(Lexer *lexer)
{
    skip_blanks(lexer);
    const char *at = lexer->at;
    Token token = {.text = "", .line = lexer->line};
    if (!*at || *at == '\n') {
        return token;
    }
    if (isdigit((unsigned char)at[*at == '.'])) {
        token.kind = TOKEN_NUMBER;
        advance_to(lexer, after_number(at));
    } else if (is_word_character(*at)) {
        advance_to(lexer, after_word(at, &token.kind));
    } else if (*at == '"' || *at == '\'') {
        token.kind = TOKEN_STRING;
        advance_to(lexer, after_quoted(at));
    } else {
        token.kind = TOKEN_SYMBOL;
        advance_to(lexer, after_symbol(at));
    }
    token.text = arena_copy_text(lexer->arena, at, (size_t)(lexer->at - at));
    return token;
}

static Macro *find_macro(const Lexer *lexer, const Token *name)
{
    for (size_t i = 0; name->kind == TOKEN_WORD && i < lexer->macro_count; i++) {
        if (token_is(name, lexer->macros[i].name)) {
            return &lexer->macros[i];
        }
    }
    return NULL;
}

static void read_macro(Lexer *lexer, bool defines)
{
    Token name = read_token(lexer);
    Macro fresh = {.name = name.text, .expands = defines && *lexer->at != '('};
    fresh.uncertain = lexer->depth > 0 || (defines && !fresh.expands);
    for (Token token = read_token(lexer); token.kind != TOKEN_END; token = read_token(lexer)) {
        lexer->hides_linkage |= token_is(&token, "extern");
        *ARENA_PUSH(lexer->arena, fresh.body, fresh.count) = token;
    }
    Macro *macro = find_macro(lexer, &name);
    if (macro && lexer->dropped_at) {
        macro->uncertain = true;
    } else {
        *(macro ? macro : ARENA_PUSH(lexer->arena, lexer->macros, lexer->macro_count)) = fresh;
    }
}

/* The language's and the toolkit's own headers declare nothing of the user's. */
static bool is_standard_header(Lexer *lexer)
{
    Token open = read_token(lexer);
    Token name = read_token(lexer);
    Token next = read_token(lexer);
    return token_is(&open, "<") &&
           (token_is(&next, ">") ||
            token_in(&name, "assert float limits math stdbool stddef stdint stdio stdlib string "
                            "cooperative_groups cuda cuda_bf16 cuda_fp16 cuda_runtime mma"));
}

static void read_condition(Lexer *lexer, const Token *directive)
{
    if (text_starts_with(directive->text, "if")) {
        Token condition = read_token(lexer);
        lexer->depth++;
        if (!lexer->dropped_at && token_is(&condition, "0")) {
            lexer->dropped_at = lexer->depth;
            lexer->awaits_else = true;
        }
    } else if (token_is(directive, "endif")) {
        lexer->dropped_at = lexer->dropped_at == lexer->depth ? 0 : lexer->dropped_at;
        lexer->depth -= lexer->depth > 0;
    } else if (!lexer->dropped_at || lexer->dropped_at == lexer->depth) {
        lexer->dropped_at = lexer->dropped_at && lexer->awaits_else ? 0 : lexer->depth;
        lexer->awaits_else = false;
    }
}

static void read_directive(Lexer *lexer)
{
    Token directive = read_token(lexer);
    if (token_in(&directive, "define undef")) {
        read_macro(lexer, token_is(&directive, "define"));
    } else if (token_in(&directive, "if ifdef ifndef elif elifdef elifndef else endif")) {
        read_condition(lexer, &directive);
        lexer->next_is_uncertain = true;
    } else if (token_is(&directive, "include") && !is_standard_header(lexer)) {
        lexer->hides_linkage = lexer->next_is_uncertain = true;
    }
    while (read_token(lexer).kind != TOKEN_END) {
    }
}

static bool emit(Lexer *lexer, Token token, int nesting)
{
    Macro *macro = find_macro(lexer, &token);
    token.uncertain |= lexer->depth > 0 || (macro && macro->uncertain);
    if (++lexer->steps > MAX_TOKENS || nesting > MAX_NESTING || lexer->macro_count > MAX_MACROS) {
        return false;
    }
    if (!macro || !macro->expands || macro->active) {
        token.uncertain |= lexer->next_is_uncertain;
        lexer->next_is_uncertain = false;
        *ARENA_PUSH(lexer->arena, lexer->tokens, lexer->count) = token;
        return true;
    }
    macro->active = true;
    lexer->next_is_uncertain |= token.uncertain;
    for (size_t i = 0; i < macro->count; i++) {
        Token part = macro->body[i];
        part.line = token.line;
        part.uncertain = token.uncertain;
        if (!emit(lexer, part, nesting + 1)) {
            return false;
        }
    }
    macro->active = false;
    return true;
}

static bool read_line(Lexer *lexer)
{
    Token token = read_token(lexer);
    if (token_is(&token, "#")) {
        read_directive(lexer);
        return lexer->macro_count <= MAX_MACROS;
    }
    for (; token.kind != TOKEN_END; token = read_token(lexer)) {
        lexer->hides_linkage |= token_in(&token, "__BEGIN_DECLS __asm__ asm") ||
                                (lexer->dropped_at && token_is(&token, "extern"));
        if (!lexer->dropped_at && !emit(lexer, token, 0)) {
            return false;
        }
    }
    return true;
}

/* Its limit on nesting also bounds the recursion of whatever reads the tokens. */
static bool pair_brackets(Token *tokens, size_t count)
{
    static const char opening[] = "([{";
    static const char closing[] = ")]}";
    Token *open[MAX_NESTING];
    size_t depth = 0;
    for (Token *token = tokens; token < tokens + count; token++) {
        if (token_in(token, "( [ {")) {
            if (depth == MAX_NESTING) {
                return false;
            }
            open[depth++] = token;
        } else if (token_in(token, ") ] }")) {
            char wanted = opening[strchr(closing, *token->text) - closing];
            if (depth == 0 || *open[--depth]->text != wanted) {
                return false;
            }
            open[depth]->span = (size_t)(token - open[depth]);
        }
    }
    return depth == 0;
}

bool tokens_read(Arena *arena, const char *text, size_t size, Lexed *lexed)
{
    Lexer lexer = {.arena = arena, .at = join_lines(arena, text, size), .line = 1};
    while (*lexer.at) {
        if (!read_line(&lexer)) {
            return false;
        }
        advance_to(&lexer, lexer.at + (*lexer.at == '\n'));
    }
    *ARENA_PUSH(arena, lexer.tokens, lexer.count) = (Token){.text = "", .line = lexer.line};
    *lexed = (Lexed){{lexer.tokens, lexer.tokens + lexer.count - 1}, lexer.hides_linkage};
    return pair_brackets(lexer.tokens, lexer.count);
}
