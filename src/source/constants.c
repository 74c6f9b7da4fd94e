#include "source/constants.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 32, MAX_SPELLING = 96 };

#define CAST_WORDS "int unsigned long short float double size_t int32_t uint32_t int64_t uint64_t"

static Folded value_of_number(const char *spelling)
{
    char digits[MAX_SPELLING] = "";
    for (size_t length = 0; *spelling && length + 1 < sizeof digits; spelling++) {
        if (*spelling != '\'') {
            digits[length++] = (char)tolower((unsigned char)*spelling);
        }
    }
    if (strpbrk(digits, text_starts_with(digits, "0x") ? ".p" : ".e")) {
        return (Folded){.value = strtod(digits, NULL), .is_float = true};
    }
    if (text_starts_with(digits, "0b")) {
        return (Folded){.value = (Number)strtoull(digits + 2, NULL, 2)};
    }
    return (Folded){.value = (Number)strtoull(digits, NULL, 0)};
}

static int precedence_of(const Token *token)
{
    static const char *const levels[] = {"|", "^", "&", "<< >>", "+ -", "* / %"};
    for (size_t i = 0; token->kind == TOKEN_SYMBOL && i < COUNT_OF(levels); i++) {
        if (token_in(token, levels[i])) {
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

static const Token *fold_from(const Constants *constants, const Token *at, int precedence,
                              int depth, Folded *result);

/* operand: number | name | ("-" | "+" | "(" type ")") operand | "(" expression ")" */
static const Token *fold_operand(const Constants *constants, const Token *at, int depth,
                                 Folded *result)
{
    if (at->kind == TOKEN_NUMBER) {
        *result = value_of_number(at->text);
        return at + 1;
    }
    size_t place = at->kind == TOKEN_WORD ? names_find(&constants->names, at->text) : NO_PLACE;
    if (place != NO_PLACE) {
        *result = constants->values[place];
        return at + 1;
    }
    if (depth > MAX_NESTING || !token_in(at, "- + (")) {
        return NULL;
    }
    if (*at->text != '(') {
        const Token *end = fold_operand(constants, at + 1, depth + 1, result);
        result->value = *at->text == '-' ? -result->value : result->value;
        return end;
    }
    const Token *end = at + 1;
    while (token_in(end, CAST_WORDS)) {
        end++;
    }
    if (end > at + 1 && *end->text == ')') {
        return fold_operand(constants, end + 1, depth + 1, result);
    }
    end = fold_from(constants, at + 1, 1, depth + 1, result);
    return end && *end->text == ')' ? end + 1 : NULL;
}

/* expression: operand (operator operand)*, as far as the operands are constant */
static const Token *fold_from(const Constants *constants, const Token *at, int precedence,
                              int depth, Folded *result)
{
    at = fold_operand(constants, at, depth, result);
    while (at && precedence_of(at) >= precedence) {
        Folded right = {0};
        const Token *end = fold_from(constants, at + 1, precedence_of(at) + 1, depth, &right);
        if (!end) {
            break;
        }
        apply(*at->text, result, right);
        at = end;
    }
    return at;
}

const Token *constants_fold(const Constants *constants, const Token *at, Folded *result)
{
    *result = (Folded){0};
    return fold_from(constants, at, 1, 0, result);
}

/* Where the value of a name that is being defined begins, or NULL. */
static const Token *find_value(const Token *name, bool in_constant)
{
    if (name->kind != TOKEN_WORD) {
        return NULL;
    }
    if (token_is(name - 1, "define")) {
        return name + 1;
    }
    return in_constant && token_is(name + 1, "=") ? name + 2 : NULL;
}

void constants_gather(Constants *constants, Arena *arena, const Token *tokens)
{
    bool in_constant = false;
    for (const Token *at = tokens; at->kind != TOKEN_END; at++) {
        if (token_in(at, "const constexpr enum")) {
            in_constant = true;
        } else if (token_is(at, ";") || (token_is(at, ")") && token_is(at + 1, "{"))) {
            in_constant = false;
        }
        const Token *start = find_value(at, in_constant);
        Folded value;
        const Token *end = start ? constants_fold(constants, start, &value) : NULL;
        if (end && token_in(end, "; , }")) {
            names_set(arena, &constants->names, at->text, constants->count);
            *ARENA_PUSH(arena, constants->values, constants->count) = value;
        }
    }
}
