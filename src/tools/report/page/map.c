/* The map of where an output is wrong. */
#include "tools/report/page/page.h"

#include "base/text.h"
#include "oracle/wrong_map.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 460, MARGIN = 44, TOP = 22, TALLEST = 200, LARGEST_CELL = 28 };

static const struct {
    Cell cell;
    const char *tone;
    const char *meaning;
} kinds[] = {
    {CELL_ALL_WRONG, "bad", "wrong"},
    {CELL_SOME_WRONG, "bad some", "partly wrong"},
    {CELL_ALL_UNWRITTEN, "mark", "never written"},
    {CELL_SOME_UNWRITTEN, "mark some", "partly unwritten"},
};

typedef struct {
    const json_t *rows;
    size_t row_count;
    size_t column_count;
    double cell_width;
    double cell_height;
} Grid;

/* Returns whether there were any. Neighbours in a row are one rectangle. */
static bool add_cells(Markup *page, const Grid *grid, size_t kind)
{
    const char letter[] = {(char)kinds[kind].cell, '\0'};
    bool any = false;
    for (size_t row = 0; row < grid->row_count; row++) {
        const char *cells = field_text(json_array_get(grid->rows, row), "");
        for (const char *at = cells; (at = strchr(at, *letter)); at += strspn(at, letter)) {
            markup_add(page,
                       "<rect class=\"cells %s\" x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" "
                       "height=\"%.2f\"/>\n",
                       kinds[kind].tone, MARGIN + (double)(at - cells) * grid->cell_width,
                       TOP + (double)row * grid->cell_height,
                       (double)strspn(at, letter) * grid->cell_width, grid->cell_height);
            any = true;
        }
    }
    return any;
}

static void add_grid(Markup *page, const Grid *grid, double rows, double columns)
{
    double right = MARGIN + (double)grid->column_count * grid->cell_width;
    double bottom = TOP + (double)grid->row_count * grid->cell_height;
    markup_add(page, "<path class=\"grid\" d=\"");
    for (size_t i = 0; i <= grid->row_count; i++) {
        markup_add(page, "M%d %.2fH%.2f", MARGIN, TOP + (double)i * grid->cell_height, right);
    }
    for (size_t i = 0; i <= grid->column_count; i++) {
        markup_add(page, "M%.2f %dV%.2f", MARGIN + (double)i * grid->cell_width, TOP, bottom);
    }
    markup_add(page, "\" stroke-width=\".6\"/><g class=\"quiet\">");
    markup_add(page, "<text class=\"start\" x=\"%d\" y=\"%d\">0</text>", MARGIN, TOP - 5);
    if (columns > 1) {
        markup_add(page, "<text class=\"end\" x=\"%.1f\" y=\"%d\">%.0f</text>", right, TOP - 5,
                   columns - 1);
    }
    if (rows > 1) {
        markup_add(page,
                   "<text class=\"end\" x=\"%d\" y=\"%d\">0</text>"
                   "<text class=\"end\" x=\"%d\" y=\"%.1f\">%.0f</text>",
                   MARGIN - 5, TOP + 10, MARGIN - 5, bottom - 1, rows - 1);
    }
    markup_add(page, "</g>");
}

static void add_caption(Markup *page, const json_t *map, const bool present[], double elements)
{
    markup_add(page, "<figcaption>");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (present[i]) {
            markup_add(page, "<span><b class=\"%s\">■</b> %s</span> ", kinds[i].tone,
                       kinds[i].meaning);
        }
    }
    markup_add(page, "· %.0f of %.0f elements.", field_number(map, "wrong"), elements);
    if (field_number(map, "cell.0") * field_number(map, "cell.1") > 1) {
        markup_add(page, " A cell is %.0f × %.0f.", field_number(map, "cell.0"),
                   field_number(map, "cell.1"));
    }
    if (json_array_size(field(map, "shape")) > 2) {
        markup_add(page, " The last axis runs across, and all the others down.");
    }
    markup_add(page, "</figcaption></figure>\n");
}

void page_map(Markup *page, const json_t *map, const char *title)
{
    Grid grid = {.rows = field(map, "rows"), .column_count = strlen(field_text(map, "rows.0"))};
    grid.row_count = json_array_size(grid.rows);
    if (grid.row_count == 0 || grid.column_count == 0) {
        return;
    }
    grid.cell_width = fmin(LARGEST_CELL, (WIDTH - MARGIN - 2) / (double)grid.column_count);
    grid.cell_height = fmin(LARGEST_CELL, TALLEST / (double)grid.row_count);
    char sizes[200] = "";
    double elements = 1;
    double columns = 1;
    for (size_t i = 0; i < json_array_size(field(map, "shape")); i++) {
        columns = json_number_value(json_array_get(field(map, "shape"), i));
        elements *= columns;
        text_append(sizes, sizeof sizes, "%s%.0f", i ? ", " : "", columns);
    }
    double height = (double)grid.row_count * grid.cell_height;
    markup_add(page,
               "<figure class=\"map\"><h3>%s: %s[%s]</h3><svg viewBox=\"0 0 %d %.0f\" role=\"img\" "
               "aria-label=\"where the output is wrong\">"
               "<rect class=\"field\" x=\"%d\" y=\"%d\" width=\"%.2f\" height=\"%.2f\"/>\n",
               title, field_text(map, "output"), sizes, WIDTH, TOP + height + 8, MARGIN, TOP,
               (double)grid.column_count * grid.cell_width, height);
    bool present[COUNT_OF(kinds)];
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        present[kind] = add_cells(page, &grid, kind);
    }
    add_grid(page, &grid, elements / columns, columns);
    markup_add(page, "</svg>\n");
    add_caption(page, map, present, elements);
}
