/* Operands, and the constant expressions that inline assembly leaves in them. */
#include "ptx/parser.h"

#include "base/narrow.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *symbol;
    int precedence;
} operators[] = {{"^", 1}, {"&", 2}, {"<<", 3}, {">>", 3}, {"+", 4}, {"-", 4}, {"*", 5}, {"/", 5}};

static bool parse_constant(Parser *parser, int least_precedence, PtxOperand *operand);

/* number: 0fXXXXXXXX | 0dXXXXXXXXXXXXXXXX | decimal fraction | integer as in C, or 0b... */
static bool parse_number(Parser *parser, PtxOperand *operand)
{
    char text[80];
    text_format(text, sizeof text, "%.*s", (int)parser->lexer.length, parser->lexer.text);
    int prefix = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    char *end = NULL;
    *operand = (PtxOperand){.kind = OPERAND_INTEGER};
    if (prefix == 'f' || prefix == 'd') {
        operand->kind = prefix == 'f' ? OPERAND_FLOAT : OPERAND_DOUBLE;
        operand->value = strtoull(text + 2, &end, 16);
    } else if (prefix != 'x' && strpbrk(text, ".eE")) {
        operand->kind = OPERAND_DOUBLE;
        operand->value = double_to_bits(strtod(text, &end));
    } else {
        operand->value = prefix == 'b' ? strtoull(text + 2, &end, 2) : strtoull(text, &end, 0);
        end += *end == 'U' || *end == 'u';
    }
    if (*end != '\0') {
        return parser_fail(parser, "a number");
    }
    lexer_advance(&parser->lexer);
    return true;
}

static void negate(PtxOperand *operand)
{
    switch (operand->kind) {
    case OPERAND_FLOAT: operand->value ^= 1U << 31; break;
    case OPERAND_DOUBLE: operand->value ^= 1ULL << 63; break;
    default: operand->value = 0 - operand->value; break;
    }
}

/* term: number | "WARP_SZ" | ("-" | "+" | "~") term | "(" constant ")" */
static bool parse_term(Parser *parser, PtxOperand *operand)
{
    Lexer *lexer = &parser->lexer;
    if (lexer->kind == TOKEN_NUMBER) {
        return parse_number(parser, operand);
    }
    if (lexer_take(lexer, "WARP_SZ")) {
        *operand = (PtxOperand){.kind = OPERAND_INTEGER, .value = 32};
        return true;
    }
    if (lexer->kind != TOKEN_SYMBOL || !strchr("-+~(", *lexer->text) ||
        parser->depth >= MAX_NESTING) {
        return parser_fail(parser, "an operand");
    }
    char symbol = *lexer->text;
    lexer_advance(lexer);
    parser->depth++;
    bool parsed = symbol == '(' ? parse_constant(parser, 0, operand) && parser_expect(parser, ")")
                                : parse_term(parser, operand);
    parser->depth--;
    if (parsed && symbol == '-') {
        negate(operand);
    } else if (parsed && symbol == '~') {
        operand->value = ~operand->value;
    }
    return parsed;
}

static uint64_t apply(char symbol, uint64_t left, uint64_t right)
{
    switch (symbol) {
    case '^': return left ^ right;
    case '&': return left & right;
    case '<': return left << (right & 63);
    case '>': return (uint64_t)((int64_t)left >> (right & 63));
    case '+': return left + right;
    case '-': return left - right;
    case '*': return left * right;
    default: return right ? (uint64_t)((__int128)(int64_t)left / (int64_t)right) : 0;
    }
}

/* constant: term (operator term)*, by precedence climbing */
static bool parse_constant(Parser *parser, int least_precedence, PtxOperand *operand)
{
    if (!parse_term(parser, operand)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(operators) && operand->kind == OPERAND_INTEGER;) {
        if (operators[i].precedence < least_precedence ||
            !lexer_take(&parser->lexer, operators[i].symbol)) {
            i++;
            continue;
        }
        PtxOperand right = {0};
        if (!parse_constant(parser, operators[i].precedence + 1, &right)) {
            return false;
        }
        operand->value = apply(operators[i].symbol[0], operand->value, right.value);
        i = 0;
    }
    return true;
}

bool parse_integer(Parser *parser, uint64_t *value)
{
    PtxOperand operand = {0};
    bool parsed = parse_constant(parser, 0, &operand);
    *value = operand.value;
    return parsed && (operand.kind == OPERAND_INTEGER || parser_fail(parser, "an integer"));
}

/* named: ["!"] (name | "generic" "(" name ")") [("+" | "-") constant] */
static bool parse_named(Parser *parser, PtxOperand *operand)
{
    Lexer *lexer = &parser->lexer;
    *operand = (PtxOperand){.kind = OPERAND_NAME, .negated = lexer_take(lexer, "!")};
    bool wrapped = lexer_take(lexer, "generic") && lexer_take(lexer, "(");
    if (lexer->kind != TOKEN_WORD) {
        return parser_fail(parser, "a name");
    }
    operand->name = parser_take_text(parser);
    if (wrapped && !parser_expect(parser, ")")) {
        return false;
    }
    return !(lexer_is(lexer, "+") || lexer_is(lexer, "-")) ||
           parse_integer(parser, &operand->value);
}

/* group: [operand ("," operand)*] close */
static bool parse_group(Parser *parser, PtxOperandKind kind, const char *close, PtxOperand *group)
{
    *group = (PtxOperand){.kind = kind};
    if (kind == OPERAND_LIST && lexer_take(&parser->lexer, close)) {
        return true;
    }
    if (parser->depth >= MAX_NESTING) {
        return parser_fail(parser, "less nesting");
    }
    bool parsed = true;
    parser->depth++;
    do {
        parsed =
            parse_operand(parser, false, ARENA_PUSH(parser->arena, group->items, group->count));
    } while (parsed && lexer_take(&parser->lexer, ","));
    parser->depth--;
    return parsed && parser_expect(parser, close);
}

static bool parse_single(Parser *parser, bool in_call, PtxOperand *operand)
{
    Lexer *lexer = &parser->lexer;
    if (lexer_take(lexer, "[")) {
        return parse_group(parser, OPERAND_ADDRESS, "]", operand);
    }
    if (lexer_take(lexer, "{")) {
        return parse_group(parser, OPERAND_VECTOR, "}", operand);
    }
    if (in_call && lexer_take(lexer, "(")) {
        return parse_group(parser, OPERAND_LIST, ")", operand);
    }
    if ((lexer->kind == TOKEN_WORD && !lexer_is(lexer, "WARP_SZ")) || lexer_is(lexer, "!")) {
        return parse_named(parser, operand);
    }
    return parse_constant(parser, 0, operand);
}

/* operand: single ["|" single] */
bool parse_operand(Parser *parser, bool in_call, PtxOperand *operand)
{
    if (!parse_single(parser, in_call, operand)) {
        return false;
    }
    if (!lexer_take(&parser->lexer, "|")) {
        return true;
    }
    PtxOperand *items = ARENA_NEW(parser->arena, PtxOperand, 2);
    items[0] = *operand;
    *operand = (PtxOperand){.kind = OPERAND_PAIR, .items = items, .count = 2};
    return parse_single(parser, false, &items[1]);
}
