/* Two sources as one listing of what was removed and added, by their longest common subsequence. */
#include "tools/report/page/page.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* Beyond MOST_CELLS, the part that differs is shown as replaced whole. The shorter side then has at
 * most 4096 lines, so a length fits 16 bits. */
enum { CONTEXT_LINES = 3, MOST_CELLS = 1 << 24 };

typedef struct {
    const char **items;
    size_t count;
} Lines;

typedef struct {
    char sign;     /* ' ', '-' or '+' */
    size_t before; /* how many lines of each side precede it */
    size_t after;
} Edit;

typedef struct {
    Arena arena;
    Lines before;
    Lines after;
    Edit *edits;
    size_t count;
    Edit next;
} Diff;

static Lines split(Arena *arena, const char *text)
{
    Lines lines = {0};
    while (*text) {
        size_t length = strcspn(text, "\n");
        *ARENA_PUSH(arena, lines.items, lines.count) = arena_copy_text(arena, text, length);
        text += length + (text[length] == '\n');
    }
    return lines;
}

static bool same(const Diff *diff, size_t before, size_t after)
{
    return before < diff->before.count && after < diff->after.count &&
           text_equal(diff->before.items[before], diff->after.items[after]);
}

static void take(Diff *diff, char sign)
{
    diff->next.sign = sign;
    *ARENA_PUSH(&diff->arena, diff->edits, diff->count) = diff->next;
    diff->next.before += sign != '+';
    diff->next.after += sign != '-';
}

/* For each pair of places in the middle part, how many lines are common from there on. */
static uint16_t *tabulate(Diff *diff, size_t start, size_t rows, size_t columns)
{
    size_t width = columns + 1;
    if ((rows + 1) * width > MOST_CELLS) {
        return NULL;
    }
    uint16_t *common = ARENA_NEW(&diff->arena, uint16_t, (rows + 1) * width);
    for (size_t row = rows; row-- > 0;) {
        for (size_t column = columns; column-- > 0;) {
            uint16_t *cell = &common[row * width + column];
            *cell = same(diff, start + row, start + column) ? cell[width + 1] + 1
                                                            : MAX(cell[width], cell[1]);
        }
    }
    return common;
}

static void find_edits(Diff *diff)
{
    while (same(diff, diff->next.before, diff->next.after)) {
        take(diff, ' ');
    }
    size_t start = diff->count;
    size_t rows = diff->before.count - start;
    size_t columns = diff->after.count - start;
    while (rows > 0 && columns > 0 && same(diff, start + rows - 1, start + columns - 1)) {
        rows--;
        columns--;
    }
    const uint16_t *common = tabulate(diff, start, rows, columns);
    for (size_t row = 0, column = 0; row < rows || column < columns;) {
        char sign = row < rows ? '-' : '+';
        if (common && row < rows && column < columns) {
            const uint16_t *cell = &common[row * (columns + 1) + column];
            if (same(diff, start + row, start + column)) {
                sign = ' ';
            } else if (cell[columns + 1] < cell[1]) {
                sign = '+';
            }
        }
        take(diff, sign);
        row += sign != '+';
        column += sign != '-';
    }
    while (diff->next.before < diff->before.count) {
        take(diff, ' ');
    }
}

static bool is_near_change(const Diff *diff, size_t index)
{
    bool near = false;
    size_t end = MIN(index + CONTEXT_LINES + 1, diff->count);
    for (size_t i = index - MIN(index, CONTEXT_LINES); i < end; i++) {
        near |= diff->edits[i].sign != ' ';
    }
    return near;
}

static void add_edit(Markup *page, const Diff *diff, const Edit *edit)
{
    if (edit->sign == '-') {
        markup_add(page, "<tr class=\"removed\"><td>%zu<td><td>−<td>%s\n", edit->before + 1,
                   diff->before.items[edit->before]);
    } else if (edit->sign == '+') {
        markup_add(page, "<tr class=\"added\"><td><td>%zu<td>+<td>%s\n", edit->after + 1,
                   diff->after.items[edit->after]);
    } else {
        markup_add(page, "<tr><td>%zu<td>%zu<td><td>%s\n", edit->before + 1, edit->after + 1,
                   diff->after.items[edit->after]);
    }
}

void page_diff(Markup *page, const char *before, const char *after)
{
    Diff diff = {0};
    diff.before = split(&diff.arena, before);
    diff.after = split(&diff.arena, after);
    find_edits(&diff);
    if (diff.count == diff.before.count && diff.count == diff.after.count) {
        markup_add(page, "<p class=\"quiet\">No line differs.</p>\n");
    } else {
        markup_add(page, "<table class=\"code diff\">\n");
        for (size_t i = 0; i < diff.count; i++) {
            if (is_near_change(&diff, i)) {
                add_edit(page, &diff, &diff.edits[i]);
            } else if (i == 0 || is_near_change(&diff, i - 1)) {
                markup_add(page, "<tr class=\"quiet\"><td><td><td><td>⋯\n");
            }
        }
        markup_add(page, "</table>\n");
    }
    arena_free(&diff.arena);
}
