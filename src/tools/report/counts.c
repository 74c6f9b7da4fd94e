/* The table of counts for each source line. */
#include "tools/report/terminal.h"

#include "base/text.h"

#include <inttypes.h>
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

static void print_line(FILE *stream, const LineCounts *line)
{
    char place[96];
    char sectors[32] = "-";
    text_format(place, sizeof place, "%s:%d", line->file, line->line);
    if (line->requests > 0) {
        text_format(sectors, sizeof sectors, "%.1f",
                    (double)line->sectors / (double)line->requests);
    }
    fprintf(stream,
            "  %-22s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 " %11s %11" PRIu64 " %10" PRIu64 "\n",
            place, line->work.flops, line->work.bytes_read, line->work.bytes_written, sectors,
            line->bank_conflicts, line->divergent_branches);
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
        if (line->work.flops || line->requests || line->bank_conflicts ||
            line->divergent_branches) {
            print_line(stream, line);
        }
    }
}
