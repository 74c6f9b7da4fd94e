#include "judge/cases/narrowing.h"

#include "base/text.h"
#include "problem/shape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { POWERS_OF_TWO = 41 };

void narrowing_begin(Narrowing *narrowing, const Problem *stated)
{
    *narrowing = (Narrowing){.stated = stated, .problem = *stated};
    for (int i = 0; i < MAX_AXES; i++) {
        narrowing->leaders[i] = i;
    }
}

void narrowing_free(Narrowing *narrowing)
{
    arena_free(&narrowing->arena);
}

static int64_t stated_size(const Narrowing *narrowing, int axis, size_t index)
{
    return shape_timed_at(narrowing->stated, index).size[axis];
}

static bool allows(const Axis *stated, const AxisRule *rule, int64_t size)
{
    return axis_snap(stated, size, false) == size && size >= rule->least &&
           (!rule->greatest || size <= rule->greatest) &&
           (!rule->multiple || size % rule->multiple == 0) &&
           (!rule->powers_of_two || powerof2(size));
}

/* A stated size is always among them, so the list is never empty. */
static void list_sizes(Narrowing *narrowing, int index, const AxisRule *rule, Axis *axis)
{
    const Axis *stated = &narrowing->stated->axes[index];
    size_t count = stated->values ? stated->value_count : POWERS_OF_TWO;
    if (rule->stated_only) {
        count = shape_timed_count(narrowing->stated);
    }
    int64_t *sizes = ARENA_NEW(&narrowing->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        if (rule->stated_only) {
            sizes[i] = stated_size(narrowing, index, i);
        } else {
            sizes[i] = stated->values ? stated->values[i] : (int64_t)1 << i;
        }
    }
    qsort(sizes, count, sizeof *sizes, compare_sizes);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (allows(stated, rule, sizes[i]) && (kept == 0 || sizes[i] > sizes[kept - 1])) {
            sizes[kept++] = sizes[i];
        }
    }
    axis->values = sizes;
    axis->value_count = kept;
    axis->min = sizes[0];
    axis->max = sizes[kept - 1];
}

void narrowing_set_rule(Narrowing *narrowing, int axis, AxisRule rule)
{
    const Axis *stated = &narrowing->stated->axes[axis];
    for (size_t i = 0; i < shape_timed_count(narrowing->stated); i++) {
        if (rule.stated_only || !allows(stated, &rule, stated_size(narrowing, axis, i))) {
            rule = (AxisRule){.stated_only = true};
        }
    }
    narrowing->rules[axis] = rule;
    Axis *narrowed = &narrowing->problem.axes[axis];
    *narrowed = *stated;
    if (rule.stated_only || rule.powers_of_two || stated->values) {
        list_sizes(narrowing, axis, &rule, narrowed);
        return;
    }
    narrowed->multiple = MAX(rule.multiple, stated->multiple);
    narrowed->min = roundup(MAX(stated->min, rule.least), narrowed->multiple);
    narrowed->max = rule.greatest ? MIN(stated->max, rule.greatest) : stated->max;
    narrowed->max -= narrowed->max % narrowed->multiple;
}

/* One that is too long for an expression is left out. */
static void add_constraint(Narrowing *narrowing, const char *text)
{
    Problem *problem = &narrowing->problem;
    Error unused;
    Scanner scanner = {&narrowing->arena, &unused, problem->path, text, text, 0, 0};
    const Expression *added = expression_parse(&scanner, &problem->axis_names, ARITHMETIC_WHOLE);
    const Expression **constraints =
        ARENA_NEW(&narrowing->arena, const Expression *, problem->constraint_count + 1);
    for (size_t i = 0; i < problem->constraint_count; i++) {
        constraints[i] = problem->constraints[i];
    }
    constraints[problem->constraint_count] = added;
    problem->constraint_count += added != NULL;
    problem->constraints = constraints;
}

void narrowing_keep_stated(Narrowing *narrowing)
{
    const AxisNames *axes = &narrowing->problem.axis_names;
    const char *text = "0";
    for (size_t index = 0; index < shape_timed_count(narrowing->stated); index++) {
        for (int i = 0; i < (int)axes->count; i++) {
            text = arena_format(&narrowing->arena, "%s %s %s == %" PRId64, text, i ? "&&" : "||",
                                axes->names[i], stated_size(narrowing, i, index));
        }
    }
    for (int i = 0; i < (int)axes->count; i++) {
        narrowing_set_rule(narrowing, i, (AxisRule){.stated_only = true});
    }
    add_constraint(narrowing, text);
}

bool narrowing_tie(Narrowing *narrowing, int first, int second)
{
    for (size_t i = 0; i < shape_timed_count(narrowing->stated); i++) {
        if (stated_size(narrowing, first, i) != stated_size(narrowing, second, i)) {
            return false;
        }
    }
    int leader = MIN(narrowing->leaders[first], narrowing->leaders[second]);
    int follower = MAX(narrowing->leaders[first], narrowing->leaders[second]);
    for (int i = 0; i < MAX_AXES; i++) {
        narrowing->leaders[i] = narrowing->leaders[i] == follower ? leader : narrowing->leaders[i];
    }
    const char *const *names = narrowing->problem.axis_names.names;
    add_constraint(narrowing,
                   arena_format(&narrowing->arena, "%s == %s", names[first], names[second]));
    return true;
}

void narrowing_resize(const Narrowing *narrowing, Shape *shape, int axis, int64_t size)
{
    for (int i = 0; i < (int)narrowing->problem.axis_names.count; i++) {
        shape->size[i] = narrowing->leaders[i] == narrowing->leaders[axis] ? size : shape->size[i];
    }
}

void narrowing_equalize(const Narrowing *narrowing, Shape *shape, int kept)
{
    const Problem *problem = &narrowing->problem;
    for (int i = 0; i < (int)problem->axis_names.count; i++) {
        int leader = narrowing->leaders[i];
        int64_t size = kept != NO_AXIS && narrowing->leaders[kept] == leader
                           ? shape->size[kept]
                           : axis_snap(&problem->axes[i], shape->size[leader], false);
        if (leader != i) {
            narrowing_resize(narrowing, shape, i, size);
        }
    }
}

static void describe_axis(const Narrowing *narrowing, int index, char *text, size_t size)
{
    const AxisRule *rule = &narrowing->rules[index];
    const Axis *axis = &narrowing->problem.axes[index];
    int leader = narrowing->leaders[index];
    text[0] = '\0';
    for (size_t i = 0; rule->stated_only && i < axis->value_count; i++) {
        text_append(text, size, "%s%" PRId64, i ? " or " : ", ", axis->values[i]);
    }
    if (leader != index) {
        text_append(text, size, ", equal to %s", narrowing->problem.axis_names.names[leader]);
    }
    if (rule->powers_of_two) {
        text_append(text, size, ", a power of two");
    }
    if (rule->multiple) {
        text_append(text, size, ", a multiple of %" PRId64, rule->multiple);
    }
    if (rule->least) {
        text_append(text, size, ", at least %" PRId64, rule->least);
    }
    if (rule->greatest) {
        text_append(text, size, ", at most %" PRId64, rule->greatest);
    }
}

void narrowing_describe(const Narrowing *narrowing, Refusal *refusal)
{
    const AxisNames *axes = &narrowing->problem.axis_names;
    refusal->limit_count = 0;
    for (int i = 0; i < (int)axes->count; i++) {
        char clauses[sizeof refusal->limits[0]];
        describe_axis(narrowing, i, clauses, sizeof clauses);
        if (*clauses) {
            text_format(refusal->limits[refusal->limit_count++], sizeof refusal->limits[0],
                        "%s is %s", axes->names[i], clauses + strlen(", "));
        }
    }
}
