/* A profile in words, from its JSON. */
#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/profile.h"

#include <math.h>

enum { MOST_KERNELS = 8, MOST_OPERATORS = 6, QUOTED_COLUMNS = 88 };

typedef struct {
    Arena *arena;
    Words lines;
} Writer;

#define SAY(writer, ...)                                                                           \
    words_add((writer)->arena, &(writer)->lines, arena_format((writer)->arena, __VA_ARGS__))

const char *describe_bytes(Arena *arena, double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++) {
        bytes /= 1000;
    }
    return arena_format(arena, "%.3g %s", bytes, units[unit]);
}

const char *describe_estimate(Arena *arena, const json_t *side)
{
    const json_t *estimate = field(side, "estimate");
    double least = field_number(estimate, "range.0");
    if (!field(estimate, "seconds")) {
        return arena_format(arena, "no estimate: %s%s%s", field_text(estimate, "withheld.message"),
                            least > 0 ? "; it takes at least " : "",
                            least > 0 ? describe_seconds(arena, least) : "");
    }
    return arena_format(arena, "estimated %s (%s to %s), limited by %s",
                        describe_seconds(arena, field_number(estimate, "seconds")),
                        describe_seconds(arena, least),
                        describe_seconds(arena, field_number(estimate, "range.1")),
                        resource_words(field_text(estimate, "limit")));
}

const char *describe_likely(Arena *arena, const json_t *profile)
{
    double ratio = field_number(profile, "baseline.estimate.seconds") /
                   field_number(profile, "estimate.seconds");
    if (!field(profile, "likely_faster")) {
        return "";
    }
    if (field_is(profile, "likely_faster", "unclear")) {
        return isnan(ratio) ? "likely faster: unclear, for lack of an estimate"
                            : "likely faster: unclear, since the estimates are close, or the lower "
                              "rests on a library";
    }
    return arena_format(
        arena, "likely faster: the %s%s", field_text(profile, "likely_faster"),
        isnan(ratio) ? "" : arena_format(arena, ", by an estimated %.1fx", fmax(ratio, 1 / ratio)));
}

static const char *describe_size(Arena *arena, const json_t *size)
{
    const char *text = arena_format(arena, "%.0f", field_number(size, "0"));
    if (field_number(size, "1") > 1 || field_number(size, "2") > 1) {
        text = arena_format(arena, "%sx%.0f", text, field_number(size, "1"));
    }
    return field_number(size, "2") > 1
               ? arena_format(arena, "%sx%.0f", text, field_number(size, "2"))
               : text;
}

/* Those that are needed for a tenth of the time that the busiest is. */
static const char *describe_demands(Arena *arena, const json_t *demands)
{
    double most = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        most = fmax(most, field_number(demands, resource_name(resource)));
    }
    Words parts = {0};
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        double seconds = field_number(demands, resource_name(resource));
        if (seconds >= most / 10) {
            words_add(arena, &parts,
                      arena_format(arena, "%s %s", resource_name(resource),
                                   describe_seconds(arena, seconds)));
        }
    }
    return words_join(arena, parts, ", ");
}

const char *describe_accesses(Arena *arena, const json_t *accesses)
{
    Words parts = {0};
    for (size_t i = 0; i < json_array_size(accesses); i++) {
        const json_t *access = json_array_get(accesses, i);
        bool is_global = field_is(access, "space", "global");
        double each = field_number(access, is_global ? "sectors" : "wavefronts") /
                      field_number(access, "requests");
        words_add(arena, &parts,
                  arena_format(arena, "%s %s %.1f %s", field_text(access, "space"),
                               field_text(access, "kind"), each,
                               is_global ? "sectors" : "wavefronts"));
    }
    return parts.count > 0 ? words_join(arena, parts, ", ") : "none";
}

static void say_kernel(Writer *writer, const json_t *kernel)
{
    Arena *arena = writer->arena;
    double launches = field_number(kernel, "launches");
    double seconds = field_number(kernel, "estimate.seconds");
    SAY(writer, "\n%s: %s blocks of %s threads%s; %.0f ran%s%s", field_text(kernel, "name"),
        describe_size(arena, field(kernel, "grid")), describe_size(arena, field(kernel, "block")),
        launches > 1 ? arena_format(arena, ", %.0f times", launches) : "",
        field_number(kernel, "sampled_blocks"), seconds > 0 ? "; " : "",
        seconds > 0 ? describe_seconds(arena, seconds) : "");
    SAY(writer, "  resources  %s registers, %s of spills, %s of shared memory",
        field(kernel, "registers") ? arena_format(arena, "%.0f", field_number(kernel, "registers"))
                                   : "unknown",
        describe_bytes(arena, field_number(kernel, "spilled_bytes")),
        describe_bytes(arena, field_number(kernel, "shared_bytes")));
    SAY(writer, "  occupancy  %.0f%%, limited by %s; %.2f waves",
        100 * field_number(kernel, "occupancy"), field_text(kernel, "occupancy_limit"),
        field_number(kernel, "waves"));
    SAY(writer, "  work       %.3g FLOP, %s of DRAM, %s of L2, %.1f of 32 threads active",
        field_number(kernel, "flops"), describe_bytes(arena, field_number(kernel, "dram_bytes")),
        describe_bytes(arena, field_number(kernel, "l2_bytes")),
        field_number(kernel, "active_threads"));
    SAY(writer, "  a request  %s", describe_accesses(arena, field(kernel, "accesses")));
    SAY(writer, "  demand     %s", describe_demands(arena, field(kernel, "demand")));
    const json_t *advice = field(kernel, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        SAY(writer, "  seen       %s\n  try        %s",
            field_text(json_array_get(advice, i), "seen"),
            field_text(json_array_get(advice, i), "try"));
    }
}

/* The least share of the time that one of the `most` dearest items has. */
static double least_shown(const json_t *items, const char *path, size_t most)
{
    double least = INFINITY;
    for (size_t shown = 0; shown < most; shown++) {
        double next = 0;
        for (size_t i = 0; i < json_array_size(items); i++) {
            double value = field_number(json_array_get(items, i), path);
            next = value < least ? fmax(next, value) : next;
        }
        least = next;
    }
    return least;
}

static void say_kernels(Writer *writer, const json_t *side)
{
    const json_t *kernels = field(side, "kernels");
    double least = least_shown(kernels, "estimate.seconds", MOST_KERNELS);
    size_t shown = 0;
    for (size_t i = 0; i < json_array_size(kernels) && shown < MOST_KERNELS; i++) {
        if (!(field_number(json_array_get(kernels, i), "estimate.seconds") < least)) {
            say_kernel(writer, json_array_get(kernels, i));
            shown++;
        }
    }
    if (shown < json_array_size(kernels)) {
        SAY(writer, "\nand %zu more kernels, which --json lists", json_array_size(kernels) - shown);
    }
}

static void say_operators(Writer *writer, const json_t *side)
{
    const json_t *operators = field(side, "operators");
    double least = least_shown(operators, "seconds", MOST_OPERATORS);
    if (json_array_size(operators) > 0) {
        SAY(writer,
            "\ncopies and library operators, priced by a roofline; the library has %.0f%% of the "
            "time",
            100 * field_number(side, "library_share"));
    }
    for (size_t i = 0; i < json_array_size(operators); i++) {
        const json_t *entry = json_array_get(operators, i);
        if (field_number(entry, "seconds") >= least) {
            SAY(writer, "  %-32s %4.0fx  %s", field_text(entry, "name"),
                field_number(entry, "calls"),
                describe_seconds(writer->arena, field_number(entry, "seconds")));
        }
    }
}

static const char *quote_line(Arena *arena, const json_t *side, const json_t *place)
{
    const char *text = field_text(side, "source.text");
    for (int number = 1; number < field_number(place, "line") && strchr(text, '\n'); number++) {
        text = strchr(text, '\n') + 1;
    }
    text += strspn(text, " ");
    bool is_ours = field_is(side, "source.file", field_text(place, "file"));
    char *line =
        arena_copy_text(arena, text, is_ours ? MIN(strcspn(text, "\n"), QUOTED_COLUMNS) : 0);
    text_sanitize(line, strlen(line) + 1);
    return line;
}

static void say_advice(Writer *writer, const json_t *side)
{
    const json_t *list = field(side, "advice");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *advice = json_array_get(list, i);
        const char *place = field_number(advice, "line") > 0
                                ? arena_format(writer->arena, "%s:%.0f", field_text(advice, "file"),
                                               field_number(advice, "line"))
                                : field_text(advice, "kernel");
        const char *quoted = quote_line(writer->arena, side, advice);
        SAY(writer, "\n%s, %.0f%% of the time%s%s", place, 100 * field_number(advice, "share"),
            *quoted ? ":  " : "", quoted);
        SAY(writer, "  seen       %s\n  try        %s", field_text(advice, "seen"),
            field_text(advice, "try"));
    }
}

const char *describe_profile(Arena *arena, const json_t *profile)
{
    Writer writer = {.arena = arena};
    const json_t *baseline = field(profile, "baseline");
    SAY(&writer, "%s at %s, as on the %s (%s)", field_text(profile, "candidate"),
        describe_axes(arena, field(profile, "axes")), field_text(profile, "card.name"),
        field_text(profile, "card.architecture"));
    say_kernels(&writer, profile);
    say_operators(&writer, profile);
    say_advice(&writer, profile);
    if (baseline) {
        SAY(&writer, "\nthe baseline, %s", field_text(baseline, "candidate"));
        say_kernels(&writer, baseline);
        say_operators(&writer, baseline);
        SAY(&writer, "\ncandidate  %s\nbaseline   %s\n%s", describe_estimate(arena, profile),
            describe_estimate(arena, baseline), describe_likely(arena, profile));
    } else {
        SAY(&writer, "\n%s", describe_estimate(arena, profile));
    }
    SAY(&writer, "nothing was timed, and no value was checked\n");
    return words_join(arena, writer.lines, "\n");
}
