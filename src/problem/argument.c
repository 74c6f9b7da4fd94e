/* One line of `args`: its grammar, and what it means at a shape. */
#include "problem/problem.h"

#include "base/narrow.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Integers with no promise stay where sums and products of a few of them fit 32 bits. */
enum { DEFAULT_INTEGER_REACH = 100 };

static const char *const role_names[] = {"in", "out", "zeroed", "inout"};

static Arithmetic arithmetic_of(const Argument *argument)
{
    return type_is_float(argument->type) ? ARITHMETIC_REAL : ARITHMETIC_WHOLE;
}

static bool parse_role_and_type(Scanner *scanner, Argument *argument)
{
    argument->role = ROLE_IN;
    while (argument->role < ROLE_SCALAR &&
           !scanner_take_word(scanner, role_names[argument->role])) {
        argument->role++;
    }
    const char *word = scanner_name(scanner);
    if (!word) {
        return scanner_fail(scanner, "expected a type, as in 'in f32 x[n]' or 'i32 n'");
    }
    if (type_find(word, &argument->type)) {
        return true;
    }
    if (argument->role == ROLE_SCALAR && strchr(scanner->at, '[')) {
        scanner_report_unknown(scanner, "role", word, role_names, COUNT_OF(role_names));
        return false;
    }
    const char *names[TYPE_COUNT];
    for (Type type = 0; type < TYPE_COUNT; type++) {
        names[type] = type_info(type)->name;
    }
    scanner_report_unknown(scanner, "type", word, names, TYPE_COUNT);
    return false;
}

static bool parse_name(const Problem *problem, Scanner *scanner, Argument *argument)
{
    argument->name = scanner_name(scanner);
    if (!argument->name) {
        return scanner_fail(scanner, "expected the argument's name");
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (text_equal(argument->name, problem->arguments[i].name)) {
            scanner->at -= strlen(argument->name);
            return scanner_fail(scanner, "two arguments are named '%s'", argument->name);
        }
    }
    return true;
}

/* extents: "[" expression ("," expression)* "]" */
static bool parse_extents(const Problem *problem, Scanner *scanner, Argument *argument)
{
    if (!scanner_take(scanner, "[")) {
        return argument->role == ROLE_SCALAR ||
               scanner_fail(scanner, "a buffer needs its sizes, as in '%s[n]'", argument->name);
    }
    if (argument->role == ROLE_SCALAR) {
        scanner->at = scanner->text;
        return scanner_fail(scanner, "a buffer needs a role first: in, out, zeroed or inout");
    }
    do {
        if (argument->rank == TENSOR_MAX_RANK) {
            return scanner_fail(scanner, "a buffer may have at most %d sizes", TENSOR_MAX_RANK);
        }
        argument->extent[argument->rank] =
            expression_parse(scanner, &problem->axis_names, ARITHMETIC_WHOLE);
        if (!argument->extent[argument->rank++]) {
            return false;
        }
    } while (scanner_take(scanner, ","));
    return scanner_expect(scanner, "]");
}

/* pair: open expression "," expression close */
static bool parse_pair(const Problem *problem, Scanner *scanner, const char *open,
                       const char *close, Arithmetic arithmetic, const Expression *pair[2])
{
    for (int i = 0; i < 2; i++) {
        if (!scanner_expect(scanner, i == 0 ? open : ",")) {
            return false;
        }
        pair[i] = expression_parse(scanner, &problem->axis_names, arithmetic);
        if (!pair[i]) {
            return false;
        }
    }
    return scanner_expect(scanner, close);
}

/* distribution: ("normal" | "uniform") pair */
static bool parse_distribution(const Problem *problem, Scanner *scanner, Argument *argument)
{
    static const char *const names[] = {"normal", "uniform"};
    if (scanner_take_word(scanner, "uniform")) {
        argument->distribution = DISTRIBUTION_UNIFORM;
    } else if (!scanner_take_word(scanner, "normal")) {
        const char *word = scanner_name(scanner);
        scanner_report_unknown(scanner, "distribution", word ? word : "", names, COUNT_OF(names));
        return false;
    }
    return parse_pair(problem, scanner, "(", ")", ARITHMETIC_REAL, argument->parameters);
}

/* values: "=" expression | ["~" distribution] ["within" pair] */
static bool parse_values(const Problem *problem, Scanner *scanner, Argument *argument)
{
    if (argument->role == ROLE_OUT || argument->role == ROLE_ZEROED) {
        return scanner_at_end(scanner) ||
               scanner_fail(scanner, "nothing may follow the sizes of an output");
    }
    if (argument->role == ROLE_SCALAR && scanner_take(scanner, "=")) {
        argument->fixed = expression_parse(scanner, &problem->axis_names, arithmetic_of(argument));
        return argument->fixed != NULL;
    }
    if (scanner_take(scanner, "~") && !parse_distribution(problem, scanner, argument)) {
        return false;
    }
    return !scanner_take_word(scanner, "within") ||
           parse_pair(problem, scanner, "[", "]", arithmetic_of(argument), argument->within);
}

/* A scalar that was given no value is read again as an axis. */
static bool take_axis_value(const Problem *problem, Scanner at_name, Argument *argument)
{
    if (argument->role != ROLE_SCALAR || argument->fixed || argument->parameters[0] ||
        argument->within[0]) {
        return true;
    }
    argument->fixed = expression_parse(&at_name, &problem->axis_names, ARITHMETIC_WHOLE);
    if (!argument->fixed) {
        error_prefix(at_name.error,
                     "a scalar needs '= value', '~ distribution' or an axis's name: ");
    }
    return argument->fixed != NULL;
}

/* argument: [role] type name [extents] [values] */
bool problem_parse_argument(Problem *problem, Scanner *scanner)
{
    if (problem->argument_count == MAX_ARGUMENTS) {
        return scanner_fail(scanner, "a problem may have at most %d arguments", MAX_ARGUMENTS);
    }
    Argument argument = {0};
    if (!parse_role_and_type(scanner, &argument)) {
        return false;
    }
    Scanner at_name = *scanner;
    if (!parse_name(problem, scanner, &argument) || !parse_extents(problem, scanner, &argument) ||
        !parse_values(problem, scanner, &argument) || !scanner_expect_end(scanner) ||
        !take_axis_value(problem, at_name, &argument)) {
        return false;
    }
    problem->arguments[problem->argument_count++] = argument;
    return true;
}

Tensor argument_layout(const Argument *argument, const Shape *shape)
{
    Tensor tensor = {.type = argument->type, .rank = argument->rank, .count = 1};
    for (int i = 0; i < argument->rank; i++) {
        tensor.extent[i] = (size_t)expression_value(argument->extent[i], shape);
        tensor.count *= tensor.extent[i];
    }
    return tensor;
}

/* The nearest value of the type on the inner side, so that rounding cannot break a promise. */
static Number round_inwards(Type type, Number end, Rounding inwards)
{
    NarrowFormat format = type == TYPE_F32   ? FORMAT_F32
                          : type == TYPE_F16 ? FORMAT_F16
                                             : FORMAT_BF16;
    if (type == TYPE_F64 || !type_is_float(type)) {
        return end;
    }
    return narrow_decode(format, narrow_encode(format, (double)end, inwards));
}

static void set_promise(Domain *domain, const Argument *argument, const Shape *shape)
{
    Number low = -INFINITY;
    Number high = INFINITY;
    if (argument->within[0]) {
        low = expression_value(argument->within[0], shape);
        high = expression_value(argument->within[1], shape);
    } else if (!type_is_float(argument->type) && type_info(argument->type)->size > 1) {
        bool normal = domain->distribution == DISTRIBUTION_NORMAL;
        double spread = normal ? 6 * domain->parameters[1] : 0;
        low = fmin(-DEFAULT_INTEGER_REACH, floor(domain->parameters[0] - spread));
        high = fmax(DEFAULT_INTEGER_REACH, ceil(domain->parameters[!normal] + spread));
    }
    const TypeInfo *info = type_info(argument->type);
    domain->low = round_inwards(argument->type, MAX(info->lowest, low), ROUND_UP);
    domain->high = round_inwards(argument->type, MIN(info->highest, high), ROUND_DOWN);
}

Domain argument_domain(const Argument *argument, const Shape *shape)
{
    Domain domain = {.distribution = argument->distribution, .parameters = {0, 1}};
    for (int i = 0; i < 2 && argument->parameters[i]; i++) {
        domain.parameters[i] = (double)expression_value(argument->parameters[i], shape);
    }
    set_promise(&domain, argument, shape);
    if (!argument->parameters[0] && !type_is_float(argument->type)) {
        domain.distribution = DISTRIBUTION_UNIFORM;
        domain.parameters[0] = (double)domain.low;
        domain.parameters[1] = (double)domain.high;
    }
    return domain;
}
