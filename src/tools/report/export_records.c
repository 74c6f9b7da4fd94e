/* What the exports ask of a result. */
#include "tools/report/export.h"

#include "base/text.h"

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
    return json_pack("{s:O, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?}", "verdict",
                     field(result, "verdict"), "failure", field(result, "failure"), "undecided",
                     field(result, "undecided"), "unchecked", field(result, "unchecked"),
                     "stated_shapes", field(result, "stated_shapes"), "timed_shape_ran",
                     field(result, "timed_shape_ran"), "speed", field(result, "speed.decision"),
                     "device", field(result, "device"), "seed", field(result, "seed"), "arguments",
                     field(result, "replay.arguments"), "version",
                     field(result, "provenance.kernvet"));
}
