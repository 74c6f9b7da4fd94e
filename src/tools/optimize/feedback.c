#include "tools/optimize/feedback.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/history/record.h"
#include "tools/optimize/secrets.h"
#include "tools/report/stated.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

const char *feedback_without_sizes(Arena *arena, const char *message)
{
    char *kept = arena_allocate(arena, strlen(message) + 1);
    char *end = kept;
    for (const char *at = message; *at;) {
        *end++ = *at++;
        if (end[-1] == '=' && isdigit((unsigned char)*at)) {
            *end++ = '?';
            at += strspn(at, DIGITS);
        }
    }
    return kept;
}

/* Not a part of "2.6e-06", "float4", "0xff", "32-bit", "2^31" or "kernel.cu:17". */
static bool is_whole_number(const char *message, const char *start, const char *end)
{
    unsigned char before = start > message ? (unsigned char)start[-1] : ' ';
    bool is_exponent = (before == '-' || before == '+') && start - message > 1 && start[-2] == 'e';
    bool goes_on = isalpha((unsigned char)*end) || (*end == '.' && isdigit((unsigned char)end[1]));
    bool is_width = text_starts_with(end, "-bit") || *end == '^';
    return !isalpha(before) && !strchr("._:^", before) && !is_exponent && !goes_on && !is_width;
}

/* In a case that was not shrunk, indices and counts of elements or bytes give its size away. */
static const char *without_counts(Arena *arena, const char *message)
{
    char *kept = arena_allocate(arena, strlen(message) + 1);
    char *end = kept;
    for (const char *at = message; *at;) {
        size_t digits = strspn(at, DIGITS);
        size_t length = digits > 0 ? digits : 1;
        bool hidden = digits > 0 && *at != '0' && is_whole_number(message, at, at + digits);
        end = hidden ? mempcpy(end, "?", 1) : mempcpy(end, at, length);
        at += length;
    }
    return kept;
}

/* Of "first seen at n=59 with large values in x", the kind of values is worth knowing. */
static const char *without_first_case(Arena *arena, const json_t *failure)
{
    const char *message = field_text(failure, "message");
    const char *line = field_text(failure, "counterexample.first_seen");
    const char *context = field_text(failure, "counterexample.first_context");
    if (!*line) {
        return message;
    }
    const char *kept = "";
    if (*context) {
        kept = arena_format(arena, "\nfirst seen %s", without_counts(arena, context));
    }
    return replace_every(arena, message, arena_format(arena, "\n%s", line), kept);
}

static const char *describe_shape(Arena *arena, const char *label, const json_t *axes)
{
    const char *sizes = describe_axes(arena, axes);
    return *sizes ? arena_format(arena, "\n%s: %s", label, sizes) : "";
}

/* A stated shape is no secret: the prompt has it. */
static const char *describe_failure(Arena *arena, const json_t *result)
{
    const json_t *failure = field(result, "failure");
    const json_t *axes = field(failure, "axes");
    const char *check = field_text(failure, "check");
    const char *message = field_text(failure, "message");
    bool shrunk = json_is_true(field(failure, "counterexample.shrunk"));
    bool tells_shape = shrunk || stated_has_shape(result, axes);
    /* A compiler has seen no shape, and its message quotes code such as "x[0]" and "i=0". */
    if (!text_equal(check, "build")) {
        message = feedback_without_sizes(arena, without_first_case(arena, failure));
        message = tells_shape ? message : without_counts(arena, message);
    }
    int line = (int)record_number(failure, "line");
    const char *place =
        line > 0 ? arena_format(arena, "\nat %s:%d", path_name(field_text(failure, "file")), line)
                 : "";
    const char *label = shrunk ? "smallest case" : "at the stated shape";
    return arena_format(arena, "by %s: %s%s%s", check, message, place,
                        tells_shape ? describe_shape(arena, label, axes) : "");
}

const char *feedback_on_result(Arena *arena, const json_t *result)
{
    const char *text = field_is(result, "verdict", "rejected")
                           ? describe_failure(arena, result)
                           : feedback_without_sizes(arena, record_summary(arena, result));
    text = field_is(result, "verdict", "undecided") ? without_counts(arena, text) : text;
    const char *seed = field_text(result, "seed");
    return *seed ? replace_every(arena, text, seed, "?") : text;
}
