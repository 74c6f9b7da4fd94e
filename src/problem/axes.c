/* The keys `axes` and `batch_invariant`. */
#include "problem/keys.h"

#include "base/text.h"
#include "problem/shape.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_AXIS_SIZE 0x1p40

/* The keys of one axis; those not given are NULL. */
enum { KEY_TIMED, KEY_MIN, KEY_MAX, KEY_MULTIPLE, KEY_VALUES, KEY_POW2, KEY_COUNT };

/* Leaves `size` as it is when the key was not given. */
static bool read_size(YamlNode *node, int least, int64_t *size)
{
    double number = (double)*size;
    if (node && !read_number(node, ARITHMETIC_WHOLE, least, MAX_AXIS_SIZE, &number)) {
        return false;
    }
    *size = (int64_t)number;
    return true;
}

static int64_t *read_sizes(Problem *problem, YamlNode *node, int least, size_t most)
{
    size_t count = list_length(node);
    if (count == 0 || count > most) {
        scanner_report(&node->scanner, "expected from 1 to %zu sizes", most);
        return NULL;
    }
    int64_t *sizes = ARENA_NEW(&problem->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!read_size(list_item(node, i), least, &sizes[i])) {
            return NULL;
        }
    }
    return sizes;
}

/* The timed shapes take the first size of each list, then the second, and so on. */
static bool read_timed(Problem *problem, YamlNode *node, Axis *axis)
{
    size_t count = list_length(node);
    const int64_t *sizes = read_sizes(problem, node, 1, MAX_TIMED_SHAPES);
    if (!sizes) {
        return false;
    }
    if (count > 1 && problem->timed_shapes > 1 && count != problem->timed_shapes) {
        return scanner_fail(&node->scanner, "an earlier axis has %zu timed sizes, and this has %zu",
                            problem->timed_shapes, count);
    }
    problem->timed_shapes = MAX(problem->timed_shapes, count);
    axis->timed = sizes[0];
    axis->timed_sizes = count > 1 ? sizes : NULL;
    for (size_t i = 0; i < count; i++) {
        axis->max = MAX(axis->max, 2 * sizes[i]);
    }
    return true;
}

/* Allows those of `sizes` that the rest of the axis does. */
static bool keep_values(YamlNode *node, Axis *axis, int64_t *sizes, size_t count, bool powers)
{
    qsort(sizes, count, sizeof *sizes, compare_sizes);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size = sizes[i];
        if (size >= axis->min && size <= axis->max && size % axis->multiple == 0 &&
            !(powers && !powerof2(size)) && (kept == 0 || size > sizes[kept - 1])) {
            sizes[kept++] = size;
        }
    }
    if (kept == 0) {
        return scanner_fail(&node->scanner, "the axis is left with no size");
    }
    axis->values = sizes;
    axis->value_count = kept;
    axis->min = sizes[0];
    axis->max = sizes[kept - 1];
    return true;
}

static bool read_values(Problem *problem, YamlNode *keys[KEY_COUNT], const char *name, Axis *axis)
{
    bool powers = false;
    if (keys[KEY_POW2] && !read_truth(keys[KEY_POW2], &powers)) {
        return false;
    }
    if (keys[KEY_VALUES]) {
        int64_t *sizes = read_sizes(problem, keys[KEY_VALUES], 0, MAX_AXIS_VALUES);
        size_t count = list_length(keys[KEY_VALUES]);
        for (size_t i = 0; sizes && !keys[KEY_MIN] && i < count; i++) {
            axis->may_be_empty |= sizes[i] == 0;
        }
        if (!sizes || !keep_values(keys[KEY_VALUES], axis, sizes, count, powers)) {
            return false;
        }
        char list[400] = "";
        for (size_t i = 0; i < axis->value_count; i++) {
            text_append(list, sizeof list, "%s%" PRId64, i ? ", " : "", axis->values[i]);
        }
        note_declaration(problem, "%s: {values: [%s]}", name, list);
    } else if (powers) {
        enum { POWERS = 41 };
        int64_t *sizes = ARENA_NEW(&problem->arena, int64_t, POWERS);
        for (int i = 0; i < POWERS; i++) {
            sizes[i] = (int64_t)1 << i;
        }
        note_declaration(problem, "%s: {pow2: true}", name);
        return keep_values(keys[KEY_POW2], axis, sizes, POWERS, true);
    }
    return true;
}

static bool check_timed_size(YamlNode *node, const Axis *axis, int64_t size)
{
    if (size % axis->multiple != 0) {
        return scanner_fail(&node->scanner, "timed must be a multiple of %" PRId64, axis->multiple);
    }
    if (size < axis->min || size > axis->max) {
        return scanner_fail(&node->scanner,
                            "timed must lie from min (%" PRId64 ") to max (%" PRId64 ")", axis->min,
                            axis->max);
    }
    return axis_snap(axis, size, false) == size ||
           scanner_fail(&node->scanner, "timed must be a size that 'values' or 'pow2' allows");
}

static bool read_range(Problem *problem, YamlNode *keys[KEY_COUNT], const char *name, Axis *axis)
{
    YamlNode *timed = keys[KEY_TIMED];
    axis->max = keys[KEY_VALUES] ? (int64_t)MAX_AXIS_SIZE : 1;
    if ((timed && !read_timed(problem, timed, axis)) || !read_size(keys[KEY_MIN], 0, &axis->min) ||
        !read_size(keys[KEY_MAX], 1, &axis->max) ||
        !read_size(keys[KEY_MULTIPLE], 1, &axis->multiple)) {
        return false;
    }
    axis->may_be_empty = axis->min == 0;
    axis->min = roundup(MAX(axis->min, 1), axis->multiple);
    axis->max -= axis->max % axis->multiple;
    if (axis->multiple > 1) {
        note_declaration(problem, "%s: {multiple: %" PRId64 "}", name, axis->multiple);
    }
    bool read = read_values(problem, keys, name, axis);
    axis->timed = timed ? axis->timed : axis->max;
    for (size_t i = 0; read && timed && i < list_length(timed); i++) {
        read = check_timed_size(list_item(timed, i), axis,
                                axis->timed_sizes ? axis->timed_sizes[i] : axis->timed);
    }
    return read;
}

static bool read_axis(Problem *problem, YamlNode *node, const char *name, Axis *axis)
{
    static const char *const names[KEY_COUNT] = {"timed",    "min",    "max",
                                                 "multiple", "values", "pow2"};
    *axis = (Axis){.min = 1, .multiple = 1};
    if (node->kind == NODE_TEXT) {
        bool read = read_size(node, 1, &axis->timed);
        axis->min = axis->max = axis->timed;
        return read;
    }
    YamlNode *keys[KEY_COUNT];
    if (!node_expect(node, NODE_MAP, "a size, or {timed: ..., max: ...}") ||
        !node_read_keys(node, names, KEY_COUNT, keys)) {
        return false;
    }
    if (!keys[KEY_TIMED] && !keys[KEY_VALUES]) {
        return scanner_fail(&node->scanner, "the axis needs 'timed', the size at which to time");
    }
    return read_range(problem, keys, name, axis);
}

bool read_axes(Problem *problem, YamlNode *node)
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
        const char **name = &names->names[names->count];
        if (!read_identifier(node->items[i], name) ||
            !read_axis(problem, node->items[i + 1], *name, &problem->axes[names->count])) {
            return false;
        }
        names->count++;
    }
    return true;
}

static bool mark_batch_invariant(Problem *problem, YamlNode *node)
{
    const AxisNames *names = &problem->axis_names;
    size_t axis = 0;
    if (!node_read_choice(node, "axis", names->names, names->count, &axis)) {
        return false;
    }
    problem->axes[axis].is_batch_invariant = true;
    return problem->axes[axis].min < problem->axes[axis].max ||
           scanner_fail(&node->scanner, "the axis has one size, so there is no other batch");
}

bool read_batch_invariant(Problem *problem, YamlNode *node)
{
    bool read = true;
    for (size_t i = 0; read && i < list_length(node); i++) {
        read = mark_batch_invariant(problem, list_item(node, i));
    }
    return read;
}
