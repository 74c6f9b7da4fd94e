/* A result in the few lines that a model needs for its next step. Passed checks are left out. */
#include "tools/mcp/tools.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/profile.h"
#include "tools/report/stated.h"

#include <string.h>

enum { ANSWER_BYTES = 4096, BUSIEST_LINES = 6, MOST_GAPS = 3 };

#define SAY(answer, ...) text_append(answer, ANSWER_BYTES, __VA_ARGS__)

static void say_findings(char *answer, const json_t *list, const char *status, const char *label)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *finding = json_array_get(list, i);
        if (field_is(finding, "status", status)) {
            SAY(answer, "\n%s %s: %s", label, field_text(finding, "name"),
                field_text(finding, "message"));
        }
    }
}

static void say_rate(char *answer, const json_t *rate, const char *unit)
{
    if (rate) {
        SAY(answer, "; %.4g %s", field_number(rate, "per_second") / 1e9, unit);
    }
    if (field(rate, "peak")) {
        SAY(answer, ", %.0f%% of peak",
            100 * field_number(rate, "per_second") / field_number(rate, "peak"));
    }
}

static void say_speed(Arena *arena, char *answer, const json_t *speed)
{
    const json_t *shapes = field(speed, "shapes");
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        SAY(answer, "\n%s: %s against %s's %s", describe_axes(arena, field(shape, "axes")),
            describe_seconds(arena, field_number(shape, "candidate_seconds")),
            path_name(field_text(speed, "baseline")),
            describe_seconds(arena, field_number(shape, "baseline_seconds")));
        say_rate(answer, field(shape, "bytes"), "GB/s");
        say_rate(answer, field(shape, "flops"), "GFLOP/s");
        if (json_array_size(shapes) > 1) {
            SAY(answer, "; %s", describe_speed(arena, shape));
        }
        if (field(shape, "inconclusive")) {
            SAY(answer, "; %s", describe_doubt(arena, shape));
        }
    }
}

static void say_busiest_lines(Arena *arena, char *answer, const json_t *lines)
{
    size_t count = json_array_size(lines);
    bool *said = ARENA_NEW(arena, bool, count + 1);
    for (size_t shown = 0; shown < BUSIEST_LINES; shown++) {
        size_t busiest = count;
        double most = 0;
        for (size_t i = 0; i < count; i++) {
            const json_t *line = json_array_get(lines, i);
            double cost = field_number(line, "instructions") + field_number(line, "sectors") +
                          field_number(line, "bank_conflicts");
            busiest = !said[i] && cost > most ? i : busiest;
            most = busiest == i ? cost : most;
        }
        const json_t *line = json_array_get(lines, busiest);
        said[busiest] = true;
        if (line) {
            SAY(answer,
                "\n%s:%.0f: %.0f instructions, %.0f FLOP, %.0f sectors in %.0f requests, "
                "%.0f bank conflicts, %.0f divergent branches",
                field_text(line, "file"), field_number(line, "line"),
                field_number(line, "instructions"), field_number(line, "flops"),
                field_number(line, "sectors"), field_number(line, "requests"),
                field_number(line, "bank_conflicts"), field_number(line, "divergent_branches"));
        }
    }
}

static void say_work(Arena *arena, char *answer, const json_t *work)
{
    if (json_is_true(field(work, "measured"))) {
        SAY(answer, "\nwork at %s: %.0f FLOP (least %.0f), %.0f bytes moved (least %.0f)",
            describe_axes(arena, field(work, "axes")), field_number(work, "flops"),
            field_number(work, "min_flops"),
            field_number(work, "bytes_read") + field_number(work, "bytes_written"),
            field_number(work, "min_bytes"));
        say_busiest_lines(arena, answer, field(work, "lines"));
    }
}

static void say_gaps(char *answer, const json_t *gaps, const char *label)
{
    size_t count = json_array_size(gaps);
    for (size_t i = 0; i < count && i < MOST_GAPS; i++) {
        const json_t *gap = json_array_get(gaps, i);
        SAY(answer, "%s %s:%.0f", i ? "," : label, path_name(field_text(gap, "file")),
            field_number(gap, "line"));
    }
    if (count > MOST_GAPS) {
        SAY(answer, " and %zu more", count - MOST_GAPS);
    }
}

static void say_acceptance(Arena *arena, char *answer, const json_t *result)
{
    const json_t *checks = field(result, "checks");
    say_speed(arena, answer, field(result, "speed"));
    say_findings(answer, checks, "warn", "warning from");
    say_findings(answer, field(result, "lint"), "warn", "warning on the problem, from");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (field_is(check, "name", "timed_outputs") && field_is(check, "status", "skipped") &&
            !result_has_flag(result, "--no-time")) {
            SAY(answer, "\nnot timed: %s", field_text(check, "message"));
        }
    }
    const char *stated = stated_lines(arena, result);
    SAY(answer, "%s%s", *stated ? "\n" : "", stated);
    say_gaps(answer, field(result, "coverage.kernels_never_launched"), "\nnever launched:");
    say_gaps(answer, field(result, "coverage.lines_never_run"), "\nnever ran:");
    say_work(arena, answer, field(result, "work"));
}

const char *answer_verification(Arena *arena, const json_t *result)
{
    char *answer = arena_allocate(arena, ANSWER_BYTES);
    SAY(answer, "%s", describe_verdict(arena, result));
    if (field_is(result, "verdict", "accepted")) {
        say_acceptance(arena, answer, result);
    } else {
        SAY(answer, "\n%s", describe_cause(arena, result));
    }
    if (json_is_true(field(result, "undecided.retryable"))) {
        SAY(answer, "\nanother try may succeed");
    }
    if (json_array_size(field(result, "sandbox.missing")) > 0) {
        SAY(answer, "\nthe sandbox lacked: %s",
            field_join(arena, field(result, "sandbox.missing"), ", "));
    }
    SAY(answer, "\ndevice %s, seed %s", field_text(result, "device.kind"),
        field_text(result, "seed"));
    return answer;
}

/* Its conclusion comes last, and so survives the abridging. */
const char *answer_profile(Arena *arena, const json_t *profile)
{
    enum { ROOM_FOR_NOTE = 200 };
    return text_abridge(arena, describe_profile(arena, profile), ANSWER_BYTES - ROOM_FOR_NOTE);
}

const char *answer_lint(Arena *arena, const json_t *result)
{
    char *answer = arena_allocate(arena, ANSWER_BYTES);
    if (field_is(result, "verdict", "undecided")) {
        SAY(answer, "%s\n%s", describe_verdict(arena, result), describe_cause(arena, result));
    } else {
        SAY(answer, "%s: it %s tell right from wrong", field_text(result, "verdict"),
            field_is(result, "verdict", "sound") ? "can" : "cannot");
    }
    say_findings(answer, field(result, "lint"), "fail", "fails");
    say_findings(answer, field(result, "lint"), "warn", "warning from");
    return answer;
}
