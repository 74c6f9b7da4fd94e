/* The keys about gradients, and the problem that checks them. */
#include "problem/backward.h"

#include "base/text.h"
#include "problem/keys.h"

#include <string.h>

bool argument_is_differentiable(const Argument *argument)
{
    return (argument->role == ROLE_IN || argument_is_output(argument)) &&
           type_is_float(argument->type) && !type_is_quantised(argument->type);
}

static Argument *find_argument(const Problem *problem, const char *name)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (text_equal(problem->arguments[i].name, name)) {
            return &problem->arguments[i];
        }
    }
    return NULL;
}

bool read_backward(Problem *problem, YamlNode *node)
{
    bool is_wanted = false;
    bool read = read_truth(node, &is_wanted);
    problem->backward = is_wanted ? WISH_YES : WISH_NO;
    return read;
}

bool read_gradients(Problem *problem, YamlNode *node)
{
    for (size_t i = 0; i < list_length(node); i++) {
        YamlNode *item = list_item(node, i);
        if (!node_expect(item, NODE_TEXT, "the name of an input")) {
            return false;
        }
        Argument *argument = find_argument(problem, item->scanner.text);
        if (!argument || argument->role != ROLE_IN || !argument_is_differentiable(argument)) {
            return scanner_fail(&item->scanner, "no 'in' buffer of floats is named '%s'",
                                item->scanner.text);
        }
        argument->requires_gradient = problem->names_gradients = true;
    }
    return true;
}

bool read_overwrites(Problem *problem, YamlNode *node)
{
    bool read = read_truth(node, &problem->allows_overwriting);
    if (problem->allows_overwriting) {
        note_declaration(problem, "overwrites: true");
    }
    return read;
}

bool problem_requires_backward(const Problem *problem)
{
    return problem->backward == WISH_YES ||
           (problem->backward == WISH_UNSTATED && problem->names_gradients);
}

bool settle_backward(Problem *problem, const Overrides *overrides, Error *error)
{
    if (overrides->backward && overrides->no_backward) {
        return error_set(error, ERROR_INPUT, "--backward cannot be combined with --no-backward");
    }
    if (overrides->backward || overrides->no_backward) {
        problem->backward = overrides->backward ? WISH_YES : WISH_NO;
    }
    if (problem->backward != WISH_UNSTATED) {
        note_declaration(problem, "backward: %s", problem->backward == WISH_YES ? "true" : "false");
    }
    return !problem_requires_backward(problem) || text_ends_with(problem->reference, ".py") ||
           error_set(error, ERROR_INPUT,
                     "gradients are checked against the reference's autograd, so the reference "
                     "must be written with PyTorch");
}

/* It is dense, and may hold any values, whatever is promised of its original. */
static void add_gradient(Problem *problem, size_t original, Arena *arena)
{
    const Argument *of = &problem->arguments[original];
    const char *name = arena_format(arena, "grad_%.200s", of->name);
    while (find_argument(problem, name)) {
        name = arena_format(arena, "%s_", name);
    }
    Argument gradient = {.name = name,
                         .role = of->role == ROLE_IN ? ROLE_OUT : ROLE_IN,
                         .type = of->type,
                         .rank = of->rank,
                         .is_view_input = true, /* the gradient of a sum is an expanded one */
                         .gradient_of = original + 1};
    gradient.text = arena_format(arena, "%s %s %s", role_name(gradient.role),
                                 type_info(gradient.type)->name, name);
    memcpy(gradient.extent, of->extent, sizeof gradient.extent);
    problem->arguments[problem->argument_count++] = gradient;
    problem->gradient_count++;
}

const Problem *problem_derive_backward(const Problem *forward, const bool *chosen, Arena *arena)
{
    Problem *problem = ARENA_NEW(arena, Problem, 1);
    *problem = *forward;
    problem->recipe.signature = problem->baseline_recipe.signature = problem;
    if (problem->reference_recipe.signature) {
        problem->reference_recipe.signature = problem;
    }
    problem_own_arguments(problem, arena, forward->argument_count);
    for (size_t i = 0; i < forward->argument_count; i++) {
        if (chosen[i]) {
            add_gradient(problem, i, arena);
        }
    }
    problem_summarize_arguments(problem);
    return problem->argument_count <= MAX_ARGUMENTS ? problem : NULL;
}
