#include "tools/report/fields.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/report/stated.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the cost of a list, which is built by copying. */
enum { MOST_LISTED = 256 };

json_t *text_json(const char *text)
{
    if (!text) {
        return json_null();
    }
    size_t size = strlen(text) + 1;
    char *copy = memcpy(allocate_zeroed(size), text, size);
    text_sanitize(copy, size);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

json_t *words_json(const Words *words)
{
    json_t *list = json_array();
    for (size_t i = 0; i < words->count; i++) {
        json_array_append_new(list, text_json(words->items[i]));
    }
    return list;
}

const json_t *field(const json_t *root, const char *path)
{
    while (root && *path) {
        size_t length = strcspn(path, ".");
        root = json_is_array(root) ? json_array_get(root, strtoul(path, NULL, 10))
                                   : json_object_getn(root, path, length);
        path += length + (path[length] == '.');
    }
    return json_is_null(root) ? NULL : root;
}

const char *field_text(const json_t *root, const char *path)
{
    const char *text = json_string_value(field(root, path));
    return text ? text : "";
}

double field_number(const json_t *root, const char *path)
{
    const json_t *value = field(root, path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

bool field_is(const json_t *root, const char *path, const char *text)
{
    return text_equal(field_text(root, path), text);
}

const char *field_join(Arena *arena, const json_t *list, const char *between)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(list) && i < MOST_LISTED; i++) {
        text = arena_format(arena, "%s%s%s", text, i ? between : "",
                            field_text(json_array_get(list, i), ""));
    }
    if (json_array_size(list) > MOST_LISTED) {
        text = arena_format(arena, "%s%sand %zu more", text, between,
                            json_array_size(list) - MOST_LISTED);
    }
    return text;
}

bool result_has_flag(const json_t *result, const char *flag)
{
    const json_t *arguments = field(result, "replay.arguments");
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const char *argument = json_string_value(json_array_get(arguments, i));
        if (argument && text_starts_with(argument, flag) && strchr("=", argument[strlen(flag)])) {
            return true;
        }
    }
    return false;
}

const char *describe_axes(Arena *arena, const json_t *axes)
{
    char text[256] = "";
    json_t *object = (json_t *)axes;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        text_append(text, sizeof text, "%s%s=%.0f", *text ? " " : "", json_object_iter_key(at),
                    json_number_value(json_object_iter_value(at)));
    }
    text_sanitize(text, sizeof text);
    return arena_format(arena, "%s", text);
}

const char *describe_seconds(Arena *arena, double seconds)
{
    static const char *const units[] = {"s", "ms", "µs", "ns"};
    size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < COUNT_OF(units); unit++) {
        seconds *= 1e3;
    }
    return arena_format(arena, seconds < 999.5 ? "%.3g %s" : "%.0f %s", seconds, units[unit]);
}

const char *describe_speed(Arena *arena, const json_t *speed)
{
    double speedup = field_number(speed, "speedup");
    double low = field_number(speed, "interval.0");
    double high = field_number(speed, "interval.1");
    if (!(speedup > 0)) {
        return "not timed";
    }
    if (field_is(speed, "decision", "faster")) {
        return arena_format(arena, "%.2fx faster (95%%: %.2f to %.2f)", speedup, low, high);
    }
    if (field_is(speed, "decision", "slower")) {
        return arena_format(arena, "%.2fx slower (95%%: %.2f to %.2f)", 1 / speedup, 1 / high,
                            1 / low);
    }
    return arena_format(arena, "speed %s: %.3fx (95%%: %.3f to %.3f)",
                        field_text(speed, "decision"), speedup, low, high);
}

const char *describe_doubt(Arena *arena, const json_t *speed)
{
    static const struct {
        const char *cause;
        const char *reason;
    } reasons[] = {{"noise", "too noisy to tell"},
                   {"rope_edge", "the speedup is near the ROPE's edge"},
                   {"control", "the baseline differed from itself"},
                   {"resolution", "below the clock's resolution"}};
    const char *reason = field_text(speed, "inconclusive.cause");
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        if (field_is(speed, "inconclusive.cause", reasons[i].cause)) {
            reason = reasons[i].reason;
        }
    }
    double seconds = field_number(speed, "inconclusive.seconds_to_settle");
    return seconds > 0 ? arena_format(arena, "%s; about %.0f s more of budget should settle it",
                                      reason, ceil(seconds))
                       : reason;
}

const char *describe_verdict(Arena *arena, const json_t *result)
{
    if (field_is(result, "verdict", "accepted")) {
        const char *unchecked = field_join(arena, field(result, "unchecked"), ", ");
        return arena_format(
            arena, "accepted, %s%s%s%s", describe_speed(arena, field(result, "speed")),
            stated_remark(arena, result), *unchecked ? "; unchecked: " : "", unchecked);
    }
    if (field_is(result, "verdict", "rejected")) {
        return arena_format(arena, "rejected by %s", field_text(result, "failure.check"));
    }
    /* A batch calls a job undecided when it has an error, such as a missing file. */
    if (field_is(result, "verdict", "undecided") && !field(result, "error")) {
        return arena_format(arena, "undecided (%s), which is not a pass",
                            field_text(result, "undecided.cause"));
    }
    return "no verdict";
}

static const char *describe_place(Arena *arena, const json_t *cause)
{
    double line = field_number(cause, "line");
    if (!(line > 0)) {
        return "";
    }
    const char *label = field_text(cause, "excerpt.label");
    const char *code =
        field_text(cause, arena_format(arena, "excerpt.lines.%.0f",
                                       line - field_number(cause, "excerpt.first_line")));
    code += strspn(code, " ");
    return arena_format(arena, "\n%s%s%s:%.0f%s%s%s", label, *label ? ": " : "at ",
                        path_name(field_text(cause, "file")), line, *code ? "   `" : "", code,
                        *code ? "`" : "");
}

const char *describe_cause(Arena *arena, const json_t *result)
{
    const json_t *cause = field(result, "failure");
    cause = cause ? cause : field(result, "undecided");
    cause = cause ? cause : field(result, "error");
    const char *message = field_text(cause, json_is_string(cause) ? "" : "message");
    const char *axes = describe_axes(arena, field(cause, "axes"));
    int length = (int)strcspn(message, "\n");
    return arena_format(arena, "%.*s%s%s%s%s", length, message, *axes ? ", at " : "", axes,
                        describe_place(arena, cause), message + length);
}

const char *describe_command(Arena *arena, const json_t *result)
{
    enum { LONGEST_ARGUMENT = 2048 };
    const json_t *arguments = field(result, "replay.arguments");
    const char *command = "kernvet verify";
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const char *argument = field_text(json_array_get(arguments, i), "");
        if (i == MOST_LISTED || strlen(argument) > LONGEST_ARGUMENT) {
            return "";
        }
        command = arena_format(arena, "%s %s", command, shell_quote(arena, argument));
    }
    const char *seed = field_text(result, "seed");
    bool known = json_array_size(arguments) > 0 && !seed[strspn(seed, "0123456789")];
    return known ? arena_format(arena, "%s --seed %s", command, seed) : "";
}

const char *describe_name(Arena *arena, const json_t *result)
{
    const json_t *id = field(result, "id");
    if (!id || json_is_string(id)) {
        return field_text(result, id ? "id" : "candidate");
    }
    char *dumped = json_dumps(id, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    const char *name = arena_format(arena, "%s", dumped ? dumped : "");
    free(dumped);
    return name;
}

const char *describe_problem(Arena *arena, const json_t *result)
{
    const char *path = field_text(result, "problem");
    const char *folder = path_name(path_folder(arena, path));
    return text_equal(path_name(path), "problem.yaml") && *folder && *folder != '.'
               ? folder
               : path_name(path);
}
