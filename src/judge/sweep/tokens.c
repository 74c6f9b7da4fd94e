#include "judge/sweep/tokens.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 32, MAX_SPELLING = 96 };

bool token_among(const CToken *token, const char *spellings)
{
    size_t length = strlen(token->text);
    for (const char *at = spellings; length && (at = strstr(at + 1, token->text));) {
        if (at[-1] == ' ' && at[length] == ' ') {
            return true;
        }
    }
    return false;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static const char *read_number(const char *at, Folded *number)
{
    char digits[MAX_SPELLING] = "";
    size_t length = 0;
    bool hexadecimal = at[0] == '0' && tolower(at[1]) == 'x';
    char exponent = hexadecimal ? 'p' : 'e';
    for (; is_name_character(*at) || *at == '.' || (*at == '\'' && is_name_character(at[1])) ||
           ((*at == '+' || *at == '-') && tolower(at[-1]) == exponent);
         at++) {
        if (*at != '\'' && length + 1 < sizeof digits) {
            digits[length++] = (char)tolower(*at);
        }
    }
    number->is_float = strchr(digits, '.') || strchr(digits, exponent);
    number->value = number->is_float                 ? strtod(digits, NULL)
                    : text_starts_with(digits, "0b") ? (Number)strtoull(digits + 2, NULL, 2)
                                                     : (Number)strtoull(digits, NULL, 0);
    return at;
}

/* Past a comment, a string, a continued line's end or a space; `at` itself if there is none. */
static const char *skip_blank(const char *at)
{
    if (text_starts_with(at, "//")) {
        return strchrnul(at, '\n');
    }
    if (text_starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    if (*at == '"' || *at == '\'') {
        char quote = *at++;
        while (*at && *at != quote && *at != '\n') {
            at += *at == '\\' && at[1] ? 2 : 1;
        }
        return at + (*at == quote);
    }
    if (*at == '\\') {
        at += 1 + (at[1] == '\r');
        return at + (*at == '\n');
    }
    return at + (isspace((unsigned char)*at) != 0);
}

static const char *read_token(Arena *arena, const char *at, CToken *token)
{
    static const char *const marks[] = {
        "<<<", ">>>", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->", "::"};
    const char *end = at + 1;
    token->kind = C_MARK;
    if (isdigit((unsigned char)at[*at == '.'])) {
        token->kind = C_NUMBER;
        end = read_number(at, &token->number);
    } else if (is_name_character(*at)) {
        token->kind = C_NAME;
        while (is_name_character(*end)) {
            end++;
        }
    }
    for (size_t i = 0; token->kind == C_MARK && i < COUNT_OF(marks) && end == at + 1; i++) {
        end = text_starts_with(at, marks[i]) ? at + strlen(marks[i]) : end;
    }
    token->text = arena_copy_text(arena, at, (size_t)(end - at));
    return end;
}

const CToken *tokens_split(Arena *arena, const char *text)
{
    CToken *tokens = NULL;
    size_t count = 0;
    for (int i = 0; i < TOKEN_MARGIN; i++) {
        ARENA_PUSH(arena, tokens, count)->text = "";
    }
    bool in_directive = false;
    for (unsigned line = 1; *text;) {
        if (*text == '\n' && in_directive) {
            *ARENA_PUSH(arena, tokens, count) = (CToken){.kind = C_MARK, .text = ";", .line = line};
        }
        in_directive = *text == '#' || (in_directive && *text != '\n');
        const char *next = skip_blank(text);
        if (next == text) {
            CToken *token = ARENA_PUSH(arena, tokens, count);
            token->line = line;
            next = read_token(arena, text, token);
        }
        while (text < next) {
            line += *text++ == '\n';
        }
    }
    for (int i = 0; i < TOKEN_MARGIN; i++) {
        ARENA_PUSH(arena, tokens, count)->text = "";
    }
    return tokens + TOKEN_MARGIN;
}

struct Definition {
    const char *name;
    Folded value;
    Definition *next;
};

static size_t bucket_of(const char *name)
{
    size_t hash = 0;
    for (; *name; name++) {
        hash = hash * 31 + (unsigned char)*name;
    }
    return hash % DEFINITION_BUCKETS;
}

static const Definition *find_definition(const Definitions *definitions, const char *name)
{
    const Definition *found = definitions->buckets[bucket_of(name)];
    while (found && !text_equal(found->name, name)) {
        found = found->next;
    }
    return found;
}

static int precedence_of(const CToken *token)
{
    static const char *const levels[] = {" | ", " ^ ", " & ", " << >> ", " + - ", " * / % "};
    for (size_t i = 0; token->kind == C_MARK && i < COUNT_OF(levels); i++) {
        if (token_among(token, levels[i])) {
            return (int)i + 1;
        }
    }
    return 0;
}

static Number apply_to_bits(char operation, int64_t left, int64_t right)
{
    switch (operation) {
    case '|': return (Number)(left | right);
    case '^': return (Number)(left ^ right);
    case '&': return (Number)(left & right);
    case '%': return right > 0 ? (Number)(left % right) : NAN;
    default: break;
    }
    int shift = (int)(right & 63);
    return floorl(ldexpl((Number)left, operation == '<' ? shift : -shift));
}

static void apply(char operation, Folded *left, Folded right)
{
    left->is_float |= right.is_float;
    Number *value = &left->value;
    bool has_bits = !left->is_float && fabsl(*value) < 0x1p63 && fabsl(right.value) < 0x1p63;
    switch (operation) {
    case '+': *value += right.value; break;
    case '-': *value -= right.value; break;
    case '*': *value *= right.value; break;
    case '/': *value = left->is_float ? *value / right.value : truncl(*value / right.value); break;
    default:
        *value = has_bits ? apply_to_bits(operation, (int64_t)*value, (int64_t)right.value) : NAN;
        break;
    }
}

static const CToken *fold_from(const Definitions *definitions, const CToken *at, int precedence,
                               int depth, Folded *result);

/* operand: number | name | ("-" | "+" | "(" type ")") operand | "(" expression ")" */
static const CToken *fold_operand(const Definitions *definitions, const CToken *at, int depth,
                                  Folded *result)
{
    static const char types[] =
        " int unsigned long short float double size_t int32_t uint32_t int64_t uint64_t ";
    const Definition *named = at->kind == C_NAME ? find_definition(definitions, at->text) : NULL;
    if (named || at->kind == C_NUMBER) {
        *result = named ? named->value : at->number;
        return at + 1;
    }
    if (depth > MAX_NESTING || !token_among(at, " - + ( ")) {
        return NULL;
    }
    if (*at->text != '(') {
        const CToken *end = fold_operand(definitions, at + 1, depth + 1, result);
        result->value = *at->text == '-' ? -result->value : result->value;
        return end;
    }
    const CToken *end = at + 1;
    while (token_among(end, types)) {
        end++;
    }
    if (end > at + 1 && *end->text == ')') {
        return fold_operand(definitions, end + 1, depth + 1, result);
    }
    end = fold_from(definitions, at + 1, 1, depth + 1, result);
    return end && *end->text == ')' ? end + 1 : NULL;
}

/* expression: operand (operator operand)*, as far as the operands are constant */
static const CToken *fold_from(const Definitions *definitions, const CToken *at, int precedence,
                               int depth, Folded *result)
{
    at = fold_operand(definitions, at, depth, result);
    while (at && precedence_of(at) >= precedence) {
        Folded right = {0};
        const CToken *end = fold_from(definitions, at + 1, precedence_of(at) + 1, depth, &right);
        if (!end) {
            break;
        }
        apply(*at->text, result, right);
        at = end;
    }
    return at;
}

const CToken *tokens_fold(const Definitions *definitions, const CToken *at, Folded *result)
{
    *result = (Folded){0};
    return fold_from(definitions, at, 1, 0, result);
}

void definitions_gather(Definitions *definitions, Arena *arena, const CToken *tokens)
{
    bool constant = false;
    for (const CToken *at = tokens; at->kind != C_END; at++) {
        constant = token_among(at, " const constexpr enum ") || (constant && *at->text != ';');
        constant &= !token_among(at, " ) ") || *at[1].text != '{';
        const CToken *start = at->kind != C_NAME                        ? NULL
                              : text_equal(at[-1].text, "define")       ? at + 1
                              : constant && text_equal(at[1].text, "=") ? at + 2
                                                                        : NULL;
        Folded value;
        const CToken *end = start ? tokens_fold(definitions, start, &value) : NULL;
        if (end && token_among(end, " ; , } ")) {
            Definition **bucket = &definitions->buckets[bucket_of(at->text)];
            Definition *added = ARENA_NEW(arena, Definition, 1);
            *added = (Definition){at->text, value, *bucket};
            *bucket = added;
        }
    }
}
