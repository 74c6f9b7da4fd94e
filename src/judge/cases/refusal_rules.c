/*
 * Guesses the rule by which a candidate refused a shape. A guess that is too wide meets another
 * refusal later. One that is too narrow loses cases, but the result states it.
 */
#include "judge/cases/refusals.h"

enum { MOST_LESSONS = 5, MOST_DIVISORS = 32 };

/* The shapes that differ from a taken one along a single axis. */
typedef struct {
    Judge *judge;
    Narrowing *narrowing;
    Shape base;
    int axis;
    int64_t taken;
    int64_t refused;
} Line;

static Answer probe_size(const Line *line, int64_t size)
{
    Shape shape = line->base;
    narrowing_resize(line->narrowing, &shape, line->axis, size);
    return refusals_probe(line->judge, &shape);
}

static bool takes(const Line *line, int64_t size)
{
    return probe_size(line, size) == ANSWER_TAKES;
}

/* Whether some size that the axis is refused alone is taken when the `others` have it too. */
static bool moves_with(const Line *line, unsigned others)
{
    const int64_t sizes[] = {line->refused, line->taken / 2, 2 * line->taken};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Line together = *line;
        for (int axis = 0; axis < MAX_AXES; axis++) {
            if (others >> axis & 1) {
                narrowing_resize(line->narrowing, &together.base, axis, sizes[i]);
            }
        }
        if (probe_size(line, sizes[i]) == ANSWER_REFUSES && takes(&together, sizes[i])) {
            return true;
        }
    }
    return false;
}

static bool learn_equality(const Line *line)
{
    const Problem *problem = line->judge->problem;
    unsigned alike = 0;
    for (int i = 0; i < (int)problem->axis_names.count; i++) {
        if (i == line->axis || line->narrowing->leaders[i] != i ||
            line->base.size[i] != line->taken ||
            problem->axes[i].timed != problem->axes[line->axis].timed) {
            continue;
        }
        if (moves_with(line, 1U << i)) {
            return narrowing_tie(line->narrowing, line->axis, i);
        }
        alike |= 1U << i;
    }
    bool all = __builtin_popcount(alike) > 1 && moves_with(line, alike);
    bool tied = false;
    for (int i = 0; all && i < MAX_AXES; i++) {
        tied |= (alike >> i & 1) && narrowing_tie(line->narrowing, line->axis, i);
    }
    return tied;
}

/* No rule of multiples and limits takes p, 2p and 4p but not 3p. */
static bool wants_powers_of_two(const Line *line)
{
    for (int64_t size = line->taken; powerof2(size) && size >= MAX(line->taken / 4, 1); size /= 2) {
        Answer between = probe_size(line, 3 * size);
        if (between == ANSWER_TAKES) {
            return false;
        }
        if (between == ANSWER_REFUSES && takes(line, size) && takes(line, 2 * size) &&
            takes(line, 4 * size)) {
            return true;
        }
    }
    return false;
}

/* The least step, of those that divide the stated size too, to another taken size; or 0. */
static int64_t find_step(const Line *line)
{
    const Axis *axis = &line->judge->problem->axes[line->axis];
    int tried = 0;
    for (int64_t step = axis->multiple; step <= line->taken && tried < MOST_DIVISORS;
         step += axis->multiple) {
        if (line->taken % step != 0 || axis->timed % step != 0) {
            continue;
        }
        if (takes(line, line->taken - step) || takes(line, line->taken + step)) {
            return step;
        }
        tried++;
    }
    /* Where the next multiple is too dear to ask about, this size may be the only one to check. */
    bool may_be_step = line->taken < axis->timed && axis->timed % line->taken == 0 &&
                       probe_size(line, 2 * line->taken) == ANSWER_UNKNOWN;
    return may_be_step ? line->taken : 0;
}

/* The last taken size on the way to the refused one, by bisection. */
static int64_t find_limit(const Line *line)
{
    const Axis *axis = &line->judge->problem->axes[line->axis];
    int64_t taken = line->taken;
    int64_t refused = line->refused;
    for (;;) {
        int64_t low = MIN(taken, refused);
        int64_t high = MAX(taken, refused);
        int64_t middle = axis_snap(axis, low + (high - low) / 2, false);
        middle = middle > low ? middle : axis_snap(axis, low + 1, true);
        if (middle <= low || middle >= high) {
            return taken;
        }
        *(takes(line, middle) ? &taken : &refused) = middle;
    }
}

static AxisRule guess_rule(const Line *line)
{
    const Axis *axis = &line->judge->problem->axes[line->axis];
    AxisRule rule = line->narrowing->rules[line->axis];
    if (!powerof2(line->refused) && wants_powers_of_two(line)) {
        /* Among powers of two, a multiple is a lower limit. */
        rule.least = MAX(rule.least, rule.multiple);
        rule.multiple = 0;
        rule.powers_of_two = true;
        return rule;
    }
    int64_t step = axis->values ? 1 : find_step(line);
    if (step == 0) {
        rule.stated_only = true;
    } else if (line->refused % step != 0) {
        rule.multiple = step;
    } else {
        /* The bisection must keep to the step, or it would take any size between for a limit. */
        if (step > axis->multiple) {
            rule.multiple = step;
            narrowing_set_rule(line->narrowing, line->axis, rule);
        }
        *(line->refused > line->taken ? &rule.greatest : &rule.least) = find_limit(line);
    }
    return rule;
}

static void learn_axis(const Line *line)
{
    bool elusive = ++line->judge->refusals->lessons[line->axis] > MOST_LESSONS;
    if (elusive || !learn_equality(line)) {
        narrowing_set_rule(line->narrowing, line->axis,
                           elusive ? (AxisRule){.stated_only = true} : guess_rule(line));
    }
}

/* Moves each axis to its refused size if that is taken. Those that shrink go first, for economy. */
static Shape approach(Judge *judge, const Shape *taken, const Shape *refused)
{
    Shape near = *taken;
    for (int grows = 0; grows <= 1; grows++) {
        for (int i = 0; i < (int)judge->problem->axis_names.count; i++) {
            Shape next = near;
            narrowing_resize(&judge->refusals->narrowing, &next, i, refused->size[i]);
            if ((refused->size[i] > near.size[i]) == grows &&
                refusals_probe(judge, &next) == ANSWER_TAKES) {
                near = next;
            }
        }
    }
    return near;
}

void refusals_learn(Judge *judge, const Shape *taken, const Shape *refused)
{
    const Problem *problem = judge->problem;
    Narrowing *narrowing = &judge->refusals->narrowing;
    Shape near = approach(judge, taken, refused);
    for (int i = 0; i < (int)problem->axis_names.count; i++) {
        Line line = {judge, narrowing, near, i, near.size[i], refused->size[i]};
        if (narrowing->leaders[i] == i && probe_size(&line, line.refused) == ANSWER_REFUSES) {
            learn_axis(&line);
        }
    }
    /* The problem's constraints may allow no move along one axis alone. */
    for (int i = 0; i < (int)problem->axis_names.count; i++) {
        if (refused->size[i] != near.size[i] && shape_is_valid(problem, refused, NULL)) {
            narrowing_set_rule(narrowing, i, (AxisRule){.stated_only = true});
        }
    }
    if (shape_is_valid(problem, refused, NULL)) {
        narrowing_keep_stated(narrowing);
    }
}
