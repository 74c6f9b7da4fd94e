#include "tools/report/failure_json.h"

#include "base/file.h"
#include "base/text.h"

enum { CONTEXT_LINES = 4 };

static void add_map(json_t *failure, const char *key, const WrongMap *map)
{
    if (map->wrong == 0) {
        return;
    }
    json_t *shape = json_array();
    for (int i = 0; i < map->rank; i++) {
        json_array_append_new(shape, json_integer((json_int_t)map->extent[i]));
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < MAP_ROWS && *map->cells[i]; i++) {
        json_array_append_new(rows, json_string(map->cells[i]));
    }
    json_object_set_new(failure, key,
                        json_pack("{s:s, s:o, s:I, s:[I, I], s:o}", "output", map->output, "shape",
                                  shape, "wrong", (json_int_t)map->wrong, "cell",
                                  (json_int_t)map->cell_height, (json_int_t)map->cell_width, "rows",
                                  rows));
}

/* Of any file but the candidate, no more is shown than on the terminal. */
static void add_excerpt(json_t *failure, const char *candidate, const CheckResult *check)
{
    const Error *finding = &check->finding;
    if (!*check->quoted) {
        return;
    }
    int context = path_same_file(finding->file, candidate) ? CONTEXT_LINES : 0;
    int first = MAX(1, finding->line - context);
    json_t *lines = json_array();
    for (int number = first; number - context <= finding->line; number++) {
        char line[QUOTED_BYTES];
        if (number == finding->line) {
            json_array_append_new(lines, json_string(check->quoted));
        } else if (file_line(finding->file, number, line, sizeof line)) {
            json_array_append_new(lines, json_string(line));
        }
    }
    char label[sizeof finding->label];
    text_copy(label, sizeof label, finding->label);
    text_sanitize(label, sizeof label);
    json_object_set_new(
        failure, "excerpt",
        json_pack("{s:s, s:i, s:o}", "label", label, "first_line", first, "lines", lines));
}

void failure_json_illustrate(json_t *failure, const char *candidate, const Result *result)
{
    if (result->verdict == VERDICT_REJECTED) {
        add_excerpt(failure, candidate, &result->checks[result->failed]);
        add_map(failure, "map", &result->counterexample.map);
        add_map(failure, "first_map", &result->counterexample.first_map);
    }
}
