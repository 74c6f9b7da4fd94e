/* The keys of a problem file. */
#include "problem/problem.h"

#include "base/file.h"
#include "base/text.h"
#include "problem/document.h"
#include "problem/shape.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

enum { MAX_FILE_BYTES = 1 << 20 };

#define MAX_AXIS_SIZE 0x1p40

static const Expression *read_expression(YamlNode *node, const AxisNames *axes,
                                         Arithmetic arithmetic)
{
    const Expression *expression = NULL;
    if (node_expect(node, NODE_TEXT, axes->count ? "an expression" : "a number")) {
        expression = expression_parse(&node->scanner, axes, arithmetic);
    }
    return expression && scanner_expect_end(&node->scanner) ? expression : NULL;
}

static bool read_number(YamlNode *node, Arithmetic arithmetic, double low, double high,
                        double *number)
{
    const Expression *expression = read_expression(node, &(AxisNames){0}, arithmetic);
    if (!expression) {
        return false;
    }
    *number = (double)expression_value(expression, &(Shape){0});
    node->scanner.at = node->scanner.text;
    return (*number >= low && *number <= high) ||
           scanner_fail(&node->scanner, "expected a number from %.0f to %.0f", low, high);
}

/* Leaves `size` as it is when the key was not given. */
static bool read_size(YamlNode *node, int64_t *size)
{
    double number = (double)*size;
    if (node && !read_number(node, ARITHMETIC_WHOLE, 1, MAX_AXIS_SIZE, &number)) {
        return false;
    }
    *size = (int64_t)number;
    return true;
}

static bool read_identifier(YamlNode *node, const char **name)
{
    if (!node_expect(node, NODE_TEXT, "a name")) {
        return false;
    }
    *name = scanner_name(&node->scanner);
    return (*name && scanner_at_end(&node->scanner)) ||
           scanner_fail(&node->scanner, "a name has only letters, digits and '_'");
}

static bool read_axis_range(YamlNode *node, Axis *axis)
{
    static const char *const keys[] = {"timed", "min", "max", "multiple"};
    YamlNode *values[COUNT_OF(keys)];
    if (!node_expect(node, NODE_MAP, "a size, or {timed: ..., max: ...}") ||
        !node_read_keys(node, keys, COUNT_OF(keys), values)) {
        return false;
    }
    if (!values[0]) {
        return scanner_fail(&node->scanner, "the axis needs 'timed', the size at which to time");
    }
    if (!read_size(values[0], &axis->timed)) {
        return false;
    }
    axis->max = 2 * axis->timed;
    if (!read_size(values[1], &axis->min) || !read_size(values[2], &axis->max) ||
        !read_size(values[3], &axis->multiple)) {
        return false;
    }
    if (axis->timed < axis->min || axis->timed > axis->max) {
        return scanner_fail(&values[0]->scanner,
                            "timed must lie from min (%" PRId64 ") to max (%" PRId64 ")", axis->min,
                            axis->max);
    }
    axis->min = roundup(axis->min, axis->multiple);
    axis->max -= axis->max % axis->multiple;
    return axis->timed % axis->multiple == 0 ||
           scanner_fail(&values[0]->scanner, "timed must be a multiple of %" PRId64,
                        axis->multiple);
}

static bool read_axis(YamlNode *node, Axis *axis)
{
    *axis = (Axis){.min = 1, .multiple = 1};
    if (node->kind != NODE_TEXT) {
        return read_axis_range(node, axis);
    }
    bool read = read_size(node, &axis->timed);
    axis->min = axis->max = axis->timed;
    return read;
}

static bool read_axes(Problem *problem, YamlNode *node)
{
    AxisNames *names = &problem->axis_names;
    if (!node_expect(node, NODE_MAP, "axes by name, as in 'n: {timed: 1024, max: 4096}'")) {
        return false;
    }
    for (size_t i = 0; i < node->count; i += 2) {
        if (names->count == MAX_AXES) {
            return scanner_fail(&node->items[i]->scanner, "a problem may have at most %d axes",
                                MAX_AXES);
        }
        if (!read_identifier(node->items[i], &names->names[names->count]) ||
            !read_axis(node->items[i + 1], &problem->axes[names->count])) {
            return false;
        }
        names->count++;
    }
    return true;
}

static bool read_arguments(Problem *problem, YamlNode *node)
{
    if (!node_expect(node, NODE_LIST,
                     "a list of arguments, each on a line that starts with '- '")) {
        return false;
    }
    bool has_output = false;
    for (size_t i = 0; i < node->count; i++) {
        if (!node_expect(node->items[i], NODE_TEXT, "an argument, as in 'in f32 x[n]'") ||
            !problem_parse_argument(problem, &node->items[i]->scanner)) {
            return false;
        }
        has_output |= argument_is_output(&problem->arguments[i]);
    }
    return has_output || scanner_fail(&node->scanner, "no argument is 'out', 'zeroed' or 'inout'");
}

static bool read_constraints(Problem *problem, YamlNode *node)
{
    bool listed = node->kind == NODE_LIST;
    for (size_t i = 0; i < (listed ? node->count : 1); i++) {
        const Expression *constraint =
            read_expression(listed ? node->items[i] : node, &problem->axis_names, ARITHMETIC_WHOLE);
        if (!constraint) {
            return false;
        }
        *ARENA_PUSH(&problem->arena, problem->constraints, problem->constraint_count) = constraint;
    }
    return true;
}

static bool read_source_path(Problem *problem, YamlNode *node, const char **path)
{
    if (!node_expect(node, NODE_TEXT, "the name of a file")) {
        return false;
    }
    Arena *arena = &problem->arena;
    *path = path_join(arena, path_folder(arena, problem->path), node->scanner.text);
    return path_is_file(*path) || scanner_fail(&node->scanner, "there is no file %s", *path);
}

static bool read_reference(Problem *problem, YamlNode *node)
{
    return read_source_path(problem, node, &problem->reference);
}

static bool read_baseline(Problem *problem, YamlNode *node)
{
    return read_source_path(problem, node, &problem->baseline);
}

static bool read_name(Problem *problem, YamlNode *node)
{
    problem->name = node->scanner.text;
    return node_expect(node, NODE_TEXT, "a name");
}

static bool read_entry(Problem *problem, YamlNode *node)
{
    return read_identifier(node, &problem->entry);
}

static bool read_min_flops(Problem *problem, YamlNode *node)
{
    problem->min_flops = read_expression(node, &problem->axis_names, ARITHMETIC_WHOLE);
    return problem->min_flops != NULL;
}

static bool read_deterministic(Problem *problem, YamlNode *node)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(node->scanner.text, spellings[i]) == 0) {
            problem->deterministic = i % 2;
            return true;
        }
    }
    return scanner_fail(&node->scanner, "expected true or false");
}

static bool read_precision(Problem *problem, YamlNode *node)
{
    static const char *const names[] = {"f32", "tf32", "f16", "bf16"};
    /* Tensor cores may truncate an operand to tf32 instead of rounding it. */
    static const double roundoffs[] = {0x1p-24, 0x1p-10, 0x1p-11, 0x1p-8};
    size_t choice = 0;
    if (!node_read_choice(node, "precision", names, COUNT_OF(names), &choice)) {
        return false;
    }
    problem->product_roundoff = roundoffs[choice];
    return true;
}

static bool read_nonfinite(Problem *problem, YamlNode *node)
{
    static const char *const names[] = {"warn", "propagate"};
    size_t choice = 0;
    bool read = node_read_choice(node, "rule", names, COUNT_OF(names), &choice);
    problem->propagates_nonfinite = choice == 1;
    return read;
}

static bool read_tolerance(Problem *problem, YamlNode *node)
{
    static const char *const keys[] = {"atol", "rtol"};
    YamlNode *values[COUNT_OF(keys)];
    Tolerance *tolerance = &problem->tolerance;
    tolerance->given = true;
    return node_expect(node, NODE_MAP, "{atol: ..., rtol: ...}") &&
           node_read_keys(node, keys, COUNT_OF(keys), values) &&
           (!values[0] || read_number(values[0], ARITHMETIC_REAL, 0, 1e9, &tolerance->absolute)) &&
           (!values[1] || read_number(values[1], ARITHMETIC_REAL, 0, 1, &tolerance->relative));
}

/* In the order of reading: the axes come before whatever names them. */
static const struct {
    const char *name;
    bool (*read)(Problem *, YamlNode *);
    bool required;
} keys[] = {
    {"name", read_name, false},
    {"entry", read_entry, false},
    {"axes", read_axes, false},
    {"args", read_arguments, true},
    {"constraints", read_constraints, false},
    {"min_flops", read_min_flops, false},
    {"deterministic", read_deterministic, false},
    {"precision", read_precision, false},
    {"nonfinite", read_nonfinite, false},
    {"tolerance", read_tolerance, false},
    {"reference", read_reference, true},
    {"baseline", read_baseline, false},
};

static bool read_keys(Problem *problem, YamlNode *root)
{
    const char *names[COUNT_OF(keys)];
    YamlNode *values[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        names[i] = keys[i].name;
    }
    if (!node_expect(root, NODE_MAP, "keys such as 'axes:', 'args:' and 'reference:'") ||
        !node_read_keys(root, names, COUNT_OF(keys), values)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!values[i] && keys[i].required) {
            return scanner_fail(&root->scanner, "the key '%s' is missing", keys[i].name);
        }
        if (values[i] && !keys[i].read(problem, values[i])) {
            return false;
        }
    }
    return true;
}

static bool check_timed_shape(const Problem *problem, Error *error)
{
    Shape timed = shape_timed(problem);
    if (shape_is_valid(problem, &timed, error)) {
        return true;
    }
    char sizes[256];
    shape_describe(problem, &timed, sizes, sizeof sizes);
    text_append(error->message, sizeof error->message, " at the timed shape (%s)", sizes);
    return false;
}

bool problem_load(Problem *problem, const char *path, Error *error)
{
    *problem = (Problem){.entry = "solve", .deterministic = true};
    Arena *arena = &problem->arena;
    problem->path = path_is_folder(path) ? path_join(arena, path, "problem.yaml")
                                         : arena_format(arena, "%s", path);
    problem->name = problem->path;
    size_t size = 0;
    const char *bytes = file_read(arena, problem->path, MAX_FILE_BYTES, &size, error);
    if (!bytes) {
        return false;
    }
    problem->hash = hash_bytes(bytes, size);
    YamlNode *root = document_parse(arena, problem->path, bytes, size, error);
    return root && read_keys(problem, root) && check_timed_shape(problem, error);
}

void problem_free(Problem *problem)
{
    arena_free(&problem->arena);
}
