#include "problem/expression.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

/* Far above real use; it bounds the depth of recursion in parsing and in evaluating. */
enum { MAX_TERMS = 256 };

typedef enum {
    OPERATION_NUMBER,
    OPERATION_AXIS,
    OPERATION_OR,
    OPERATION_AND,
    OPERATION_EQUAL,
    OPERATION_UNEQUAL,
    OPERATION_AT_MOST,
    OPERATION_AT_LEAST,
    OPERATION_LESS,
    OPERATION_GREATER,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_DIVIDE_WHOLE,
    OPERATION_REMAINDER,
    OPERATION_MIN,
    OPERATION_MAX,
    OPERATION_CEIL_DIV,
} Operation;

typedef struct Node {
    Operation operation;
    Number number;
    size_t axis;
    const struct Node *left;
    const struct Node *right;
} Node;

struct Expression {
    const Node *root;
    Scanner start;
    int length;
};

typedef struct {
    Scanner *scanner;
    const AxisNames *axes;
    Arithmetic arithmetic;
    int terms;
} Parser;

/* A symbol comes before any that is a prefix of it. */
static const struct {
    const char *symbol;
    int precedence;
    Operation operation;
} operators[] = {
    {"||", 1, OPERATION_OR},      {"&&", 2, OPERATION_AND},      {"==", 3, OPERATION_EQUAL},
    {"!=", 3, OPERATION_UNEQUAL}, {"<=", 4, OPERATION_AT_MOST},  {">=", 4, OPERATION_AT_LEAST},
    {"<", 4, OPERATION_LESS},     {">", 4, OPERATION_GREATER},   {"+", 5, OPERATION_ADD},
    {"-", 5, OPERATION_SUBTRACT}, {"*", 6, OPERATION_MULTIPLY},  {"//", 6, OPERATION_DIVIDE_WHOLE},
    {"/", 6, OPERATION_DIVIDE},   {"%", 6, OPERATION_REMAINDER},
};

static const Node *parse_binary(Parser *parser, int least_precedence);

static const Node *keep(Parser *parser, Node node)
{
    Node *kept = ARENA_NEW(parser->scanner->arena, Node, 1);
    *kept = node;
    return kept;
}

static const Node *combine(Parser *parser, Operation operation, const Node *left, const Node *right)
{
    if (operation == OPERATION_DIVIDE && parser->arithmetic == ARITHMETIC_WHOLE) {
        operation = OPERATION_DIVIDE_WHOLE;
    }
    return right ? keep(parser, (Node){.operation = operation, .left = left, .right = right})
                 : NULL;
}

/* call: name "(" expression ("," expression)+ ")" */
static const Node *parse_call(Parser *parser, const char *name)
{
    static const char *const names[] = {"min", "max", "ceil_div"};
    Scanner *scanner = parser->scanner;
    size_t which = 0;
    while (which < COUNT_OF(names) && !text_equal(name, names[which])) {
        which++;
    }
    if (which == COUNT_OF(names)) {
        scanner_report_unknown(scanner, "function", name, names, COUNT_OF(names));
        return NULL;
    }
    Operation operation = (Operation)(OPERATION_MIN + which);
    const Node *node = scanner_expect(scanner, "(") ? parse_binary(parser, 0) : NULL;
    if (!node || !scanner_expect(scanner, ",")) {
        return NULL;
    }
    do {
        node = combine(parser, operation, node, parse_binary(parser, 0));
    } while (node && operation != OPERATION_CEIL_DIV && scanner_take(scanner, ","));
    return node && scanner_expect(scanner, ")") ? node : NULL;
}

static const Node *parse_name(Parser *parser, const char *name)
{
    Scanner *scanner = parser->scanner;
    if (scanner->at[strspn(scanner->at, " ")] == '(') {
        return parse_call(parser, name);
    }
    for (size_t i = 0; i < parser->axes->count; i++) {
        if (text_equal(name, parser->axes->names[i])) {
            return keep(parser, (Node){.operation = OPERATION_AXIS, .axis = i});
        }
    }
    if (parser->arithmetic == ARITHMETIC_REAL && text_equal(name, "inf")) {
        return keep(parser, (Node){.number = INFINITY});
    }
    if (parser->axes->count == 0) {
        scanner->at -= strlen(name);
        scanner_report(scanner, "expected a number, not '%s'", name);
        return NULL;
    }
    scanner_report_unknown(scanner, "axis", name, parser->axes->names, parser->axes->count);
    return NULL;
}

/* term: number | axis | call | "-" term | "(" expression ")" */
static const Node *parse_term(Parser *parser)
{
    Scanner *scanner = parser->scanner;
    if (++parser->terms > MAX_TERMS) {
        scanner_report(scanner, "an expression may have at most %d terms", MAX_TERMS);
        return NULL;
    }
    if (scanner_take(scanner, "-")) {
        return combine(parser, OPERATION_SUBTRACT, keep(parser, (Node){0}), parse_term(parser));
    }
    if (scanner_take(scanner, "(")) {
        const Node *inner = parse_binary(parser, 0);
        return inner && scanner_expect(scanner, ")") ? inner : NULL;
    }
    const char *start = scanner->at;
    Number number = 0;
    if (scanner_number(scanner, &number)) {
        if (parser->arithmetic == ARITHMETIC_REAL || number == truncl(number)) {
            return keep(parser, (Node){.number = number});
        }
        scanner->at = start;
        scanner_report(scanner, "expected a whole number");
        return NULL;
    }
    const char *name = scanner_name(scanner);
    if (!name) {
        scanner_report(scanner, "expected a number%s", parser->axes->count ? " or an axis" : "");
        return NULL;
    }
    return parse_name(parser, name);
}

/* expression: term (operator term)*, by precedence climbing */
static const Node *parse_binary(Parser *parser, int least_precedence)
{
    const Node *node = parse_term(parser);
    for (size_t i = 0; node && i < COUNT_OF(operators);) {
        if (operators[i].precedence >= least_precedence &&
            scanner_take(parser->scanner, operators[i].symbol)) {
            const Node *right = parse_binary(parser, operators[i].precedence + 1);
            node = combine(parser, operators[i].operation, node, right);
            i = 0;
        } else {
            i++;
        }
    }
    return node;
}

const Expression *expression_parse(Scanner *scanner, const AxisNames *axes, Arithmetic arithmetic)
{
    scanner_at_end(scanner);
    Expression *expression = ARENA_NEW(scanner->arena, Expression, 1);
    expression->start = *scanner;
    expression->root = parse_binary(&(Parser){scanner, axes, arithmetic, 0}, 0);
    expression->length = (int)(scanner->at - expression->start.at);
    return expression->root ? expression : NULL;
}

static Number apply(Operation operation, Number left, Number right)
{
    bool divides = operation == OPERATION_CEIL_DIV ||
                   (operation >= OPERATION_DIVIDE && operation <= OPERATION_REMAINDER);
    if (isnan(left) || isnan(right) || (divides && right == 0)) {
        return NAN;
    }
    switch (operation) {
    case OPERATION_EQUAL: return left == right;
    case OPERATION_UNEQUAL: return left != right;
    case OPERATION_AT_MOST: return left <= right;
    case OPERATION_AT_LEAST: return left >= right;
    case OPERATION_LESS: return left < right;
    case OPERATION_GREATER: return left > right;
    case OPERATION_ADD: return left + right;
    case OPERATION_SUBTRACT: return left - right;
    case OPERATION_MULTIPLY: return left * right;
    case OPERATION_DIVIDE: return left / right;
    case OPERATION_DIVIDE_WHOLE: return truncl(left / right);
    case OPERATION_REMAINDER: return fmodl(left, right);
    case OPERATION_MIN: return fminl(left, right);
    case OPERATION_MAX: return fmaxl(left, right);
    case OPERATION_CEIL_DIV: return ceill(left / right);
    default: return right != 0; /* && and ||, when the left side has not settled it */
    }
}

static Number evaluate(const Node *node, const Shape *shape)
{
    if (node->operation == OPERATION_NUMBER) {
        return node->number;
    }
    if (node->operation == OPERATION_AXIS) {
        return shape->size[node->axis];
    }
    Number left = evaluate(node->left, shape);
    if (!isnan(left) && node->operation == (left != 0 ? OPERATION_OR : OPERATION_AND)) {
        return left != 0;
    }
    return apply(node->operation, left, evaluate(node->right, shape));
}

Number expression_value(const Expression *expression, const Shape *shape)
{
    return evaluate(expression->root, shape);
}

void expression_report(const Expression *expression, const char *complaint, Error *error)
{
    Scanner start = expression->start;
    start.error = error;
    scanner_report(&start, "'%.*s' %s", expression->length, start.at, complaint);
}
