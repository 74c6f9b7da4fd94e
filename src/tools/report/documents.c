#include "tools/report/documents.h"

#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/records.h"

#include <string.h>

char *text_for_display(Arena *arena, const char *bytes, size_t size)
{
    enum { TAB_COLUMNS = 4 };
    bytes = text_decode(arena, bytes, &size);
    size_t room = size + 1;
    for (size_t i = 0; i < size; i++) {
        room += bytes[i] == '\t' ? TAB_COLUMNS : 0;
    }
    char *text = arena_allocate(arena, room);
    char *end = text;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\t') {
            end = (char *)memset(end, ' ', TAB_COLUMNS) + TAB_COLUMNS;
        } else if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n') {
            *end++ = bytes[i] ? bytes[i] : '?';
        }
    }
    text_sanitize(text, room);
    return text;
}

/* The parser bounds the depth. */
static void clean(Arena *arena, json_t *value)
{
    if (json_is_string(value)) {
        json_string_set(
            value, text_for_display(arena, json_string_value(value), json_string_length(value)));
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        clean(arena, json_array_get(value, i));
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        clean(arena, json_object_iter_value(at));
    }
}

bool document_is_run(const json_t *document)
{
    return field_is(document, "kind", "run");
}

bool document_is_profile(const json_t *document)
{
    return field_is(document, "kind", "profile") && json_is_array(field(document, "kernels"));
}

/* A job of a batch may have ended without a verdict. It is shown as that, and not left out. */
static bool add_document(json_t *documents, json_t *document, Error *error)
{
    double schema = field_number(document, "schema");
    bool is_result =
        schema == 1 && *field_text(document, "verdict") && json_is_array(field(document, "checks"));
    bool is_run =
        schema == 1 && document_is_run(document) && json_is_array(field(document, "attempts"));
    bool is_job = field(document, "id") && (field(document, "error") || field(document, "verdict"));
    if (schema > 1) {
        return error_set(error, ERROR_INPUT, "this was written by a later kernvet");
    }
    if (!is_result && !is_run && !is_job && !document_is_profile(document)) {
        return error_set(
            error, ERROR_INPUT,
            "this is neither a result, as 'kernvet verify --json' writes it, nor a run");
    }
    Arena arena = {0};
    clean(&arena, document);
    arena_free(&arena);
    /* The history keeps a plain verification as a run of one attempt, which has no final. */
    const json_t *only = field(document, "attempts.0.result");
    bool is_wrapped = is_run && field_is(document, "command", "verify") && json_is_object(only);
    json_array_append(documents, is_wrapped ? (json_t *)only : document);
    return true;
}

static bool add_record(json_t *documents, const char *path, const Record *record, Error *error)
{
    json_t *value = record->json;
    size_t first = json_array_size(documents);
    bool added = json_is_array(value) || add_document(documents, value, error);
    for (size_t i = 0; added && i < json_array_size(value); i++) {
        added = add_document(documents, json_array_get(value, i), error);
    }
    for (size_t i = first; i < json_array_size(documents); i++) {
        json_object_set_new(json_array_get(documents, i), DOCUMENT_ORIGIN,
                            json_pack("{s:o, s:i}", "file", text_json(path), "line", record->line));
    }
    return added;
}

bool documents_read(json_t *documents, const char *path, Error *error)
{
    Arena arena = {0};
    Records records = {0};
    size_t before = json_array_size(documents);
    bool read = records_read_input(&arena, path, &records, error);
    for (size_t i = 0; read && i < records.count; i++) {
        read = add_record(documents, path, &records.items[i], error);
        if (!read) {
            error_prefix(error, "%s: ", records.items[i].place);
        }
    }
    records_free(&records);
    arena_free(&arena);
    return read && (json_array_size(documents) > before ||
                    error_set(error, ERROR_INPUT, "%s holds no result", path));
}

/* A run that has no final result has proved nothing, and must not count as a pass. */
static json_t *result_of_run(const json_t *run)
{
    const json_t *final = field(run, "final");
    json_t *result = json_is_object(final)
                         ? json_copy((json_t *) final)
                         : json_pack("{s:s, s:s, s:s}", "problem", field_text(run, "problem"),
                                     "candidate", field_text(run, "start.file"), "error",
                                     "the run has no final verification");
    json_object_set_new(result, "id", json_sprintf("run %.0f", field_number(run, "id")));
    json_object_set(result, DOCUMENT_ORIGIN, json_object_get(run, DOCUMENT_ORIGIN));
    return result;
}

json_t *documents_results(const json_t *documents)
{
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(documents); i++) {
        json_t *document = json_array_get(documents, i);
        json_t *result = document_is_run(document) ? result_of_run(document) : json_copy(document);
        if (document_is_profile(document)) { /* which must not count as a pass */
            json_object_set_new(result, "error", json_string("a profile is no verdict"));
        }
        json_array_append_new(results, result);
    }
    return results;
}
