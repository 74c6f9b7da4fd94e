/* The key `args`: the grammar of its lines. */
#include "problem/keys.h"

#include "base/text.h"

#include <string.h>

static const char *const role_names[] = {"in", "out", "zeroed", "inout", "scratch", "null"};

static Arithmetic arithmetic_of(const Argument *argument)
{
    return type_is_float(argument->type) ? ARITHMETIC_REAL : ARITHMETIC_WHOLE;
}

static bool parse_type(const Problem *problem, Scanner *scanner, Argument *argument)
{
    if (scanner_take_word(scanner, "dtype")) {
        argument->type = problem->dtype;
        return problem->dtype_count > 0 ||
               scanner_fail(scanner, "'dtype' needs the key 'dtypes', as in 'dtypes: [f32, f16]'");
    }
    Scanner before = *scanner;
    if (read_type(scanner, &argument->type)) {
        return true;
    }
    const char *word = scanner_name(&before);
    if (word && argument->role == ROLE_SCALAR && strchr(before.at, '[')) {
        scanner_report_unknown(&before, "role", word, role_names, COUNT_OF(role_names));
    }
    return false;
}

static bool parse_role_and_type(const Problem *problem, Scanner *scanner, Argument *argument)
{
    argument->role = ROLE_IN;
    while (argument->role < ROLE_SCALAR &&
           !scanner_take_word(scanner, role_names[argument->role])) {
        argument->role++;
    }
    /* A null pointer may do without a type. */
    Scanner ahead = *scanner;
    if (argument->role == ROLE_NULL && scanner_name(&ahead) && scanner_at_end(&ahead)) {
        argument->type = TYPE_U8;
        return true;
    }
    return parse_type(problem, scanner, argument);
}

static bool parse_name(const Problem *problem, Scanner *scanner, Argument *argument)
{
    argument->name = scanner_name(scanner);
    if (!argument->name) {
        return scanner_fail(scanner, "expected the argument's name");
    }
    if (strlen(argument->name) > MAX_ARGUMENT_NAME) {
        return scanner_fail(scanner, "a name may have at most %d characters", MAX_ARGUMENT_NAME);
    }
    for (size_t i = 0; i + 1 < problem->argument_count; i++) {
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
        return !argument_is_buffer(argument) ||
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

static const Expression *parse_whole(const Problem *problem, Scanner *scanner)
{
    return expression_parse(scanner, &problem->axis_names, ARITHMETIC_WHOLE);
}

/* offsets: "(" expression ")" */
static bool parse_offsets(const Problem *problem, Scanner *scanner, Argument *argument)
{
    if (type_is_float(argument->type) || argument->rank != 1) {
        return scanner_fail(scanner,
                            "offsets are a list of integers, as in 'in i32 starts[rows + 1]'");
    }
    argument->distribution = DISTRIBUTION_OFFSETS;
    argument->parameters[1] = scanner_expect(scanner, "(") ? parse_whole(problem, scanner) : NULL;
    return argument->parameters[1] && scanner_expect(scanner, ")");
}

/* distribution: ("normal" | "uniform") pair | "offsets" offsets | "file" recording */
static bool parse_distribution(Problem *problem, Scanner *scanner, Argument *argument)
{
    static const char *const names[] = {"normal", "uniform", "offsets", "file"};
    if (scanner_take_word(scanner, "offsets")) {
        return parse_offsets(problem, scanner, argument);
    }
    if (scanner_take_word(scanner, "file")) {
        return read_recording(problem, scanner, argument);
    }
    if (scanner_take_word(scanner, "uniform")) {
        argument->distribution = DISTRIBUTION_UNIFORM;
    } else if (!scanner_take_word(scanner, "normal")) {
        const char *word = scanner_name(scanner);
        scanner_report_unknown(scanner, "distribution", word ? word : "", names, COUNT_OF(names));
        return false;
    }
    return parse_pair(problem, scanner, "(", ")", ARITHMETIC_REAL, argument->parameters);
}

/* strides: "[" expression ("," expression)* "]", one for each size */
static bool parse_strides(const Problem *problem, Scanner *scanner, Argument *argument)
{
    for (int i = 0; i < argument->rank; i++) {
        if (!scanner_take(scanner, i == 0 ? "[" : ",")) {
            return scanner_fail(scanner, "expected %d strides in brackets, one for each size",
                                argument->rank);
        }
        argument->stride[i] = parse_whole(problem, scanner);
        if (!argument->stride[i]) {
            return false;
        }
    }
    return scanner_expect(scanner, "]");
}

/* layout: ["strides" strides] ["offset" expression] */
static bool parse_layout(const Problem *problem, Scanner *scanner, Argument *argument)
{
    if (argument->rank > 0 && scanner_take_word(scanner, "strides") &&
        !parse_strides(problem, scanner, argument)) {
        return false;
    }
    if (argument->rank > 0 && scanner_take_word(scanner, "offset")) {
        argument->offset = parse_whole(problem, scanner);
        return argument->offset != NULL;
    }
    return true;
}

static bool parse_centered(Scanner *scanner, Argument *argument)
{
    argument->centered |= scanner_take_word(scanner, "centered");
    return !argument->centered || (type_is_float(argument->type) && argument->rank > 0) ||
           scanner_fail(scanner, "only a buffer of floats can be 'centered'");
}

static bool parse_held(const Problem *problem, Scanner *scanner, Argument *argument)
{
    if (!scanner_take_word(scanner, "holds")) {
        return true;
    }
    if (argument->role != ROLE_IN || argument->rank != 1 || type_is_float(argument->type)) {
        return scanner_fail(scanner, "'holds' is for an 'in' buffer of integers with one size");
    }
    bool parsed = scanner_expect(scanner, "[");
    do {
        const Expression *value = parsed ? parse_whole(problem, scanner) : NULL;
        *ARENA_PUSH(scanner->arena, argument->held, argument->held_count) = value;
        parsed = value != NULL;
    } while (parsed && scanner_take(scanner, ","));
    return parsed && scanner_expect(scanner, "]");
}

/* values: "=" expression | ["~" distribution] ["within" pair] ["holds" list], with "centered"
 * anywhere among them
 */
static bool parse_values(Problem *problem, Scanner *scanner, Argument *argument)
{
    if (!argument_is_input(argument) && argument->role != ROLE_SCALAR) {
        return scanner_at_end(scanner) ||
               scanner_fail(
                   scanner,
                   "only 'strides' and 'offset' may follow the sizes of a buffer that is '%s'",
                   role_names[argument->role]);
    }
    if (argument->role == ROLE_SCALAR && scanner_take(scanner, "=")) {
        argument->fixed = expression_parse(scanner, &problem->axis_names, arithmetic_of(argument));
        return argument->fixed != NULL;
    }
    return parse_centered(scanner, argument) &&
           (!scanner_take(scanner, "~") || parse_distribution(problem, scanner, argument)) &&
           parse_centered(scanner, argument) &&
           (!scanner_take_word(scanner, "within") ||
            parse_pair(problem, scanner, "[", "]", arithmetic_of(argument), argument->within)) &&
           parse_centered(scanner, argument) && parse_held(problem, scanner, argument);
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

static bool narrows(const Argument *argument)
{
    return argument->within[0] || argument->centered || argument->held ||
           argument->distribution == DISTRIBUTION_OFFSETS || argument->role == ROLE_ZEROED ||
           argument->role == ROLE_SCRATCH || argument->role == ROLE_NULL;
}

/* argument: [role] type name [extents] layout values */
static bool parse_argument(Problem *problem, Scanner *scanner)
{
    if (problem->argument_count == MAX_ARGUMENTS) {
        return scanner_fail(scanner, "a problem may have at most %d arguments", MAX_ARGUMENTS);
    }
    Argument *argument = ARENA_PUSH(&problem->arena, problem->arguments, problem->argument_count);
    argument->text = scanner->text;
    if (!parse_role_and_type(problem, scanner, argument)) {
        return false;
    }
    if (argument->role == ROLE_SCALAR && type_is_quantised(argument->type)) {
        return scanner_fail(scanner, "only a buffer can be %s, and it needs a role, such as 'in'",
                            type_info(argument->type)->name);
    }
    Scanner at_name = *scanner;
    if (!parse_name(problem, scanner, argument) || !parse_extents(problem, scanner, argument) ||
        !parse_layout(problem, scanner, argument) || !parse_values(problem, scanner, argument) ||
        !scanner_expect_end(scanner) || !take_axis_value(problem, at_name, argument)) {
        return false;
    }
    if (narrows(argument)) {
        note_declaration(problem, "%s", argument->text);
    }
    return true;
}

bool read_arguments(Problem *problem, YamlNode *node)
{
    if (!node_expect(node, NODE_LIST,
                     "a list of arguments, each on a line that starts with '- '")) {
        return false;
    }
    bool has_output = false;
    for (size_t i = 0; i < node->count; i++) {
        if (!node_expect(node->items[i], NODE_TEXT, "an argument, as in 'in f32 x[n]'") ||
            !parse_argument(problem, &node->items[i]->scanner)) {
            return false;
        }
        has_output |= argument_is_output(&problem->arguments[i]);
    }
    problem_summarize_arguments(problem);
    return has_output || scanner_fail(&node->scanner, "no argument is 'out', 'zeroed' or 'inout'");
}
