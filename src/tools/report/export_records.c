/* Reading results back, for export. */
#include "tools/report/export.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 1 << 30 };

static int count_lines(const char *text, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++) {
        count += text[i] == '\n';
    }
    return count;
}

static bool report_syntax(const char *path, int line, json_error_t *syntax, Error *error)
{
    text_sanitize(syntax->text, sizeof syntax->text);
    return error_set(error, ERROR_INPUT, "%s:%d is not valid JSON: %s", path, line, syntax->text);
}

bool records_read(Arena *arena, const char *path, Records *records, Error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    static const char spaces[] = " \t\r\n";
    size_t size = 0;
    const char *text = file_read(arena, path, MAX_FILE_BYTES, &size, error);
    if (!text) {
        return false;
    }
    struct stat status;
    time_t written = stat(path, &status) == 0 ? status.st_mtime : time(NULL);
    size_t at = text_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    for (int line = 1;;) {
        size_t gap = strspn(text + at, spaces);
        line += count_lines(text + at, gap);
        at += gap;
        if (at == size) {
            return true;
        }
        json_error_t syntax;
        json_t *json = json_loadb(text + at, size - at, JSON_DISABLE_EOF_CHECK, &syntax);
        if (!json) {
            return report_syntax(path, line, &syntax, error);
        }
        *ARENA_PUSH(arena, records->items, records->count) =
            (Record){json, arena_format(arena, "%s:%d", path, line), written};
        line += count_lines(text + at, (size_t)syntax.position);
        at += (size_t)syntax.position;
    }
}

void records_free(Records *records)
{
    for (size_t i = 0; i < records->count; i++) {
        json_decref(records->items[i].json);
    }
    *records = (Records){0};
}

bool records_check(const Records *records, Error *error)
{
    for (size_t i = 0; i < records->count; i++) {
        const Record *record = &records->items[i];
        json_int_t schema = json_integer_value(field(record->json, "schema"));
        bool is_lint = field(record->json, "lint") && !field(record->json, "checks");
        if (schema != 1 || is_lint || !*field_text(record->json, "verdict")) {
            return error_set(error, ERROR_INPUT, "%s %s", record->place,
                             schema > 1 ? "was written by a later kernvet"
                                        : "is not a result of 'kernvet verify' or 'kernvet batch'");
        }
    }
    return records->count > 0 || error_set(error, ERROR_INPUT, "there are no results to export");
}

bool result_has_verdict(const json_t *result, const char *verdict)
{
    return text_equal(field_text(result, "verdict"), verdict);
}

bool result_passed_check(const json_t *result, const char *name)
{
    const json_t *checks = field(result, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (text_equal(field_text(check, "name"), name)) {
            const char *status = field_text(check, "status");
            return text_equal(status, "pass") || text_equal(status, "warn");
        }
    }
    return false;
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

const json_t *result_timings(const json_t *result)
{
    const json_t *shapes = field(result, "speed.shapes");
    bool counts = result_has_verdict(result, "accepted") && !result_has_flag(result, "--set") &&
                  json_array_size(shapes) > 0;
    for (size_t i = 0; counts && i < json_array_size(shapes); i++) {
        counts = json_number_value(field(json_array_get(shapes, i), "candidate_seconds")) > 0;
    }
    return counts ? shapes : NULL;
}

json_t *result_summary(const json_t *result)
{
    return json_pack("{s:O, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?}", "verdict",
                     field(result, "verdict"), "failure", field(result, "failure"), "undecided",
                     field(result, "undecided"), "unchecked", field(result, "unchecked"),
                     "timed_shape_ran", field(result, "timed_shape_ran"), "speed",
                     field(result, "speed.decision"), "device", field(result, "device"), "seed",
                     field(result, "seed"), "arguments", field(result, "replay.arguments"),
                     "version", field(result, "provenance.kernvet"));
}
