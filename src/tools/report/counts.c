/* The counts of each source line, as a table and as JSON. */
#include "tools/report/terminal.h"

#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_lines(const void *left, const void *right)
{
    const LineCounts *first = left;
    const LineCounts *second = right;
    int order = strcmp(first->kernel, second->kernel);
    order = order ? order : strcmp(first->file, second->file);
    return order ? order : (first->line > second->line) - (first->line < second->line);
}

static const struct {
    const char *space;
    const char *kind;
    const char *words;
} classes[ACCESS_CLASS_COUNT] = {
    {"global", "load", "global load"},     {"global", "store", "global store"},
    {"global", "atomic", "global atomic"}, {"shared", "load", "shared load"},
    {"shared", "store", "shared store"},   {"shared", "atomic", "shared atomic"},
    {"local", "access", "local access"}};

const char *access_class_words(AccessClass which)
{
    return classes[which].words;
}

json_t *count_json(double count)
{
    return json_integer((json_int_t)fmin(round(count), 0x1p62));
}

static json_t *accesses_json(const Activity *activity)
{
    json_t *list = json_array();
    for (AccessClass which = 0; which < ACCESS_CLASS_COUNT; which++) {
        const AccessCounts *access = &activity->accesses[which];
        if (access->requests > 0) {
            json_array_append_new(list,
                                  json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "space",
                                            classes[which].space, "kind", classes[which].kind,
                                            "requests", count_json(fmax(access->requests, 1)),
                                            "sectors", count_json(access->sectors), "least_sectors",
                                            count_json(access->least_sectors), "wavefronts",
                                            count_json(access->wavefronts), "least_wavefronts",
                                            count_json(access->least_wavefronts)));
        }
    }
    return list;
}

void activity_add_json(json_t *object, const Activity *activity)
{
    AccessCounts global = activity_sum(activity, GLOBAL_LOAD);
    json_object_update_new(
        object, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:f, s:o}", "instructions",
                          count_json(activity->instructions), "flops", count_json(activity->flops),
                          "bytes_read", count_json(activity->bytes_read), "bytes_written",
                          count_json(activity->bytes_written), "requests",
                          count_json(global.requests), "sectors", count_json(global.sectors),
                          "bank_conflicts", count_json(activity_bank_conflicts(activity)),
                          "divergent_branches", count_json(activity->divergent_branches),
                          "active_threads", activity->threads / fmax(activity->instructions, 1),
                          "accesses", accesses_json(activity)));
}

json_t *line_counts_json(const LineCounts *line)
{
    json_t *object = json_pack("{s:o, s:o, s:i}", "kernel", text_json(line->kernel), "file",
                               text_json(line->file), "line", line->line);
    activity_add_json(object, &line->activity);
    return object;
}

/* A load and a store on one line are shown apart where they differ: "4.0,32.0". */
static void describe_sectors(const Activity *activity, char *text, size_t size)
{
    double shown = 0;
    text_copy(text, size, "");
    for (AccessClass which = GLOBAL_LOAD; which <= GLOBAL_ATOMIC; which++) {
        const AccessCounts *access = &activity->accesses[which];
        double each = access->requests > 0 ? access->sectors / access->requests : shown;
        if (fabs(each - shown) >= 0.05) {
            text_append(text, size, "%s%.1f", *text ? "," : "", each);
            shown = each;
        }
    }
}

/* Nothing for a line that has only zeros. */
static void print_line(FILE *stream, const LineCounts *line)
{
    const Activity *activity = &line->activity;
    double conflicts = activity_bank_conflicts(activity);
    char place[96];
    char sectors[32];
    text_format(place, sizeof place, "%s:%d", line->file, line->line);
    describe_sectors(activity, sectors, sizeof sectors);
    if (*sectors || activity->flops + conflicts + activity->divergent_branches > 0) {
        fprintf(stream, "  %-22s %12.0f %12.0f %12.0f %11s %11.0f %10.0f\n", place, activity->flops,
                activity->bytes_read, activity->bytes_written, *sectors ? sectors : "-", conflicts,
                activity->divergent_branches);
    }
}

void terminal_counts(FILE *stream, LineCounts *lines, size_t count)
{
    if (count == 0) {
        return;
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < count; i++) {
        const LineCounts *line = &lines[i];
        if (i == 0 || !text_equal(line->kernel, line[-1].kernel)) {
            fprintf(stream, "\n%-24s %12s %12s %12s %11s %11s %10s\n", line->kernel, "FLOP",
                    "bytes read", "written", "sectors/req", "conflicts", "divergent");
        }
        print_line(stream, line);
    }
}
