/* The keys of a problem file. */
#include "problem/keys.h"

#include "base/file.h"
#include "base/text.h"
#include "contract/gpu_model.h"
#include "problem/catalogue.h"
#include "problem/codebase.h"
#include "problem/launch.h"
#include "problem/shape.h"

static bool read_constraints(Problem *problem, YamlNode *node)
{
    for (size_t i = 0; i < list_length(node); i++) {
        YamlNode *item = list_item(node, i);
        const Expression *constraint =
            read_expression(item, &problem->axis_names, ARITHMETIC_WHOLE);
        if (!constraint) {
            return false;
        }
        *ARENA_PUSH(&problem->arena, problem->constraints, problem->constraint_count) = constraint;
        note_declaration(problem, "%s", item->scanner.text);
    }
    return true;
}

static bool read_source_path(Problem *problem, YamlNode *node, const char **path)
{
    return node_expect(node, NODE_TEXT, "the name of a file") &&
           find_file(problem, &node->scanner, node->scanner.text, path);
}

/* A function of the problem's own takes its arguments, and may take one more. */
static bool read_routine(Problem *problem, YamlNode *node, const char *key, const char **path)
{
    note_declaration(problem, "%s: %s", key, node->scanner.text);
    Hash hash;
    if (!read_source_path(problem, node, path) || !hash_file(*path, &hash, node->scanner.error)) {
        return false;
    }
    add_to_hash(problem, hash.text, sizeof hash.text);
    return true;
}

static bool read_generator(Problem *problem, YamlNode *node)
{
    return read_routine(problem, node, "generator", &problem->generator);
}

static bool read_prepare(Problem *problem, YamlNode *node)
{
    return read_routine(problem, node, "prepare", &problem->prepare);
}

static bool mark_checked(Problem *problem, YamlNode *name)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        Argument *argument = &problem->arguments[i];
        if (argument_is_output(argument) && text_equal(argument->name, name->scanner.text)) {
            argument->checked = true;
            return true;
        }
    }
    return scanner_fail(&name->scanner, "no output is named '%s'", name->scanner.text);
}

static bool read_check(Problem *problem, YamlNode *node)
{
    static const char *const keys[] = {"source", "outputs"};
    YamlNode *values[COUNT_OF(keys)] = {node, NULL};
    if (node->kind == NODE_MAP && !node_read_keys(node, keys, COUNT_OF(keys), values)) {
        return false;
    }
    bool read = values[0] ? read_routine(problem, values[0], "check", &problem->check)
                          : scanner_fail(&node->scanner, "the key 'source' is missing");
    for (size_t i = 0; !values[1] && i < problem->argument_count; i++) {
        problem->arguments[i].checked = argument_is_output(&problem->arguments[i]);
    }
    for (size_t i = 0; read && values[1] && i < list_length(values[1]); i++) {
        read = mark_checked(problem, list_item(values[1], i));
    }
    return read;
}

/* problem->dtype is TYPE_COUNT by now unless the command line chose one. */
static bool read_dtypes(Problem *problem, YamlNode *node)
{
    bool found = false;
    problem->dtype_count = list_length(node);
    for (size_t i = 0; i < problem->dtype_count; i++) {
        YamlNode *item = list_item(node, i);
        Type type = TYPE_F32;
        if (!node_expect(item, NODE_TEXT, "a type") || !read_type(&item->scanner, &type) ||
            !scanner_expect_end(&item->scanner)) {
            return false;
        }
        problem->dtype = problem->dtype == TYPE_COUNT ? type : problem->dtype;
        found |= problem->dtype == type;
    }
    if (!found) {
        return scanner_fail(&node->scanner, "'dtypes' does not have %s",
                            problem->dtype == TYPE_COUNT ? "any type"
                                                         : type_info(problem->dtype)->name);
    }
    problem->recipe.dtype = type_info(problem->dtype);
    note_declaration(problem, "dtype: %s", type_info(problem->dtype)->name);
    return true;
}

static bool read_description(Problem *problem, YamlNode *node)
{
    problem->description = node->scanner.text;
    return node_expect(node, NODE_TEXT, "a line of text");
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

static bool read_architecture(Problem *problem, YamlNode *node)
{
    if (!node_expect(node, NODE_TEXT, "the name of a GPU's architecture")) {
        return false;
    }
    problem->architecture = gpu_architecture_named(node->scanner.text);
    return problem->architecture ||
           scanner_fail(&node->scanner, "arch must be " ARCHITECTURE_NAMES);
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

static bool read_cost(Problem *problem, YamlNode *node)
{
    problem->cost = read_expression(node, &problem->axis_names, ARITHMETIC_REAL);
    return problem->cost != NULL;
}

static bool read_cases(Problem *problem, YamlNode *node)
{
    bool read = read_number(node, ARITHMETIC_REAL, 0.001, 1, &problem->case_share);
    note_declaration(problem, "cases: %g", problem->case_share);
    return read;
}

static bool read_weights(Problem *problem, YamlNode *node)
{
    for (size_t i = 0; i < list_length(node); i++) {
        Argument *argument = find_buffer(problem, list_item(node, i));
        if (!argument) {
            return false;
        }
        argument->is_weight = problem->is_network = true;
    }
    note_declaration(problem, "weights: %zu inputs", list_length(node));
    return true;
}

static bool read_adapter(Problem *problem, YamlNode *node)
{
    return read_source_path(problem, node, &problem->adapter);
}

static bool read_mode(Problem *problem, YamlNode *node)
{
    static const char *const names[] = {"train", "eval"};
    size_t choice = 0;
    bool read = node_read_choice(node, "mode", names, COUNT_OF(names), &choice);
    problem->mode = names[choice];
    note_declaration(problem, "mode: %s", problem->mode);
    return read;
}

static bool read_reject_or_warn(YamlNode *node, bool *warns)
{
    static const char *const names[] = {"reject", "warn"};
    size_t choice = 0;
    bool read = node_read_choice(node, "rule", names, COUNT_OF(names), &choice);
    *warns = choice == 1;
    return read;
}

static bool read_refusals(Problem *problem, YamlNode *node)
{
    return read_reject_or_warn(node, &problem->warns_of_refusals);
}

static bool read_default_stream(Problem *problem, YamlNode *node)
{
    return read_reject_or_warn(node, &problem->allows_default_stream);
}

static bool read_notes(Problem *problem, YamlNode *node)
{
    for (size_t i = 0; i < list_length(node); i++) {
        YamlNode *item = list_item(node, i);
        if (!node_expect(item, NODE_TEXT, "a line of text")) {
            return false;
        }
        note_declaration(problem, "%s", item->scanner.text);
    }
    return true;
}

static bool read_deterministic(Problem *problem, YamlNode *node)
{
    bool read = read_truth(node, &problem->deterministic);
    if (!problem->deterministic) {
        note_declaration(problem, "deterministic: false");
    }
    return read;
}

static const char *const precisions[] = {"f32", "tf32", "f16", "bf16", "fp8"};

double precision_roundoff(const char *name)
{
    Type type = TYPE_F32;
    if (type_find(name, &type)) {
        return type_info(type)->roundoff;
    }
    /* Tensor cores may truncate an operand to tf32 instead of rounding it. */
    return text_equal(name, "fp8") ? FP8_ROUNDOFF : 0x1p-10;
}

static bool read_roundoff(Problem *problem, YamlNode *node, const char *key, double *roundoff)
{
    size_t choice = 0;
    if (!node_read_choice(node, "precision", precisions, COUNT_OF(precisions), &choice)) {
        return false;
    }
    *roundoff = precision_roundoff(precisions[choice]);
    note_declaration(problem, "%s: %s", key, precisions[choice]);
    return true;
}

static bool read_precision(Problem *problem, YamlNode *node)
{
    return read_roundoff(problem, node, "precision", &problem->product_roundoff);
}

static bool read_accumulate(Problem *problem, YamlNode *node)
{
    return read_roundoff(problem, node, "accumulate", &problem->sum_roundoff);
}

static bool read_nonfinite(Problem *problem, YamlNode *node)
{
    static const char *const names[] = {"warn", "propagate"};
    size_t choice = 0;
    bool read = node_read_choice(node, "rule", names, COUNT_OF(names), &choice);
    problem->propagates_nonfinite = choice == 1;
    return read;
}

static bool read_integers(Problem *problem, YamlNode *node)
{
    static const char *const names[] = {"exact", "rounded"};
    size_t choice = 0;
    bool read = node_read_choice(node, "rule", names, COUNT_OF(names), &choice);
    problem->rounds_integers = choice == 1;
    if (problem->rounds_integers) {
        note_declaration(problem, "integers: rounded");
    }
    return read;
}

static bool read_tolerance(Problem *problem, YamlNode *node)
{
    static const char *const keys[] = {"atol", "rtol"};
    YamlNode *values[COUNT_OF(keys)];
    Tolerance *tolerance = &problem->tolerance;
    tolerance->given =
        node_expect(node, NODE_MAP, "{atol: ..., rtol: ...}") &&
        node_read_keys(node, keys, COUNT_OF(keys), values) &&
        (!values[0] || read_number(values[0], ARITHMETIC_REAL, 0, 1e9, &tolerance->absolute)) &&
        (!values[1] || read_number(values[1], ARITHMETIC_REAL, 0, 1, &tolerance->relative));
    note_declaration(problem, "tolerance: {atol: %g, rtol: %g}", tolerance->absolute,
                     tolerance->relative);
    return tolerance->given;
}

/* In the order of reading: the axes come before whatever names them. */
static const struct {
    const char *name;
    bool (*read)(Problem *, YamlNode *);
    bool required;
} keys[] = {
    {"name", read_name, false},
    {"extends", NULL, false}, /* read_layers has done it */
    {"description", read_description, false},
    {"entry", read_entry, false},
    {"axes", read_axes, false},
    {"dtypes", read_dtypes, false},
    {"args", read_arguments, true},
    {"constraints", read_constraints, false},
    {"layouts", read_layouts, false},
    {"views", read_views, false},
    {"view_inputs", read_view_inputs, false},
    {"default_stream", read_default_stream, false},
    {"batch_invariant", read_batch_invariant, false},
    {"min_flops", read_min_flops, false},
    {"cost", read_cost, false},
    {"cases", read_cases, false},
    {"weights", read_weights, false},
    {"mode", read_mode, false},
    {"refusals", read_refusals, false},
    {"notes", read_notes, false},
    {"adapter", read_adapter, false},
    {"launch", read_launch, false},
    {"deterministic", read_deterministic, false},
    {"arch", read_architecture, false},
    {"precision", read_precision, false},
    {"accumulate", read_accumulate, false},
    {"nonfinite", read_nonfinite, false},
    {"integers", read_integers, false},
    {"tolerance", read_tolerance, false},
    {"backward", read_backward, false},
    {"gradients", read_gradients, false},
    {"overwrites", read_overwrites, false},
    {"reference", read_reference, true},
    {"baseline", read_baseline, false},
    {"call", read_call, false},
    {"baseline_call", read_baseline_call, false},
    {"reference_call", read_reference_call, false},
    {"build", read_build, false},
    {"generator", read_generator, false},
    {"prepare", read_prepare, false},
    {"check", read_check, false},
};

static bool read_keys(Problem *problem, YamlNode *root)
{
    const char *names[COUNT_OF(keys)];
    YamlNode *values[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        names[i] = keys[i].name;
    }
    if (!node_read_keys(root, names, COUNT_OF(keys), values)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!values[i] && keys[i].required) {
            return scanner_fail(&root->scanner, "the key '%s' is missing", keys[i].name);
        }
        if (values[i] && keys[i].read && !keys[i].read(problem, values[i])) {
            return false;
        }
    }
    return true;
}

static bool check_timed_shapes(const Problem *problem, Error *error)
{
    for (size_t i = 0; i < shape_timed_count(problem); i++) {
        Shape timed = shape_timed_at(problem, i);
        if (!shape_is_valid(problem, &timed, error)) {
            char sizes[256];
            shape_describe(problem, &timed, sizes, sizeof sizes);
            text_append(error->message, sizeof error->message, " at the timed shape (%s)", sizes);
            return false;
        }
    }
    return true;
}

bool problem_load_with(Problem *problem, const char *path, const Overrides *overrides, Error *error)
{
    *problem =
        (Problem){.entry = "solve", .deterministic = true, .timed_shapes = 1, .dtype = TYPE_COUNT};
    path = catalogue_resolve(&problem->arena, path, error);
    if (!path) {
        return false;
    }
    problem->name = problem->path = find_problem_file(&problem->arena, path);
    const char *dtype = overrides->dtype;
    if (dtype && !type_find(dtype, &problem->dtype)) {
        return error_set(error, ERROR_INPUT, "--dtype takes a type such as f16, not '%s'", dtype);
    }
    YamlNode *root = read_layers(problem, overrides, error);
    bool read = root && read_keys(problem, root) && complete_recipes(problem, overrides, error) &&
                settle_backward(problem, overrides, error);
    bool translated = problem->document != NULL; /* with the flags, by its importer */
    problem->document = translated ? problem->document : problem->path;
    return read && (translated || apply_shape_flags(problem, overrides, error)) &&
           check_timed_shapes(problem, error) && check_recordings(problem, error) &&
           (!dtype || translated || problem->dtype_count > 0 ||
            error_set(error, ERROR_INPUT, "--dtype needs a problem that lists its 'dtypes'"));
}

bool problem_load(Problem *problem, const char *path, Error *error)
{
    return problem_load_with(problem, path, &(Overrides){0}, error);
}

void problem_free(Problem *problem)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (problem->arguments[i].recording) {
            tensor_free(&problem->arguments[i].recording->values);
        }
    }
    arena_free(&problem->arena);
}
