#include "tools/report/documents.h"

#include "base/text.h"
#include "tools/report/fields.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char byte_order_mark[] = "\xef\xbb\xbf";

char *text_for_display(Arena *arena, const char *bytes, size_t size)
{
    enum { TAB_COLUMNS = 4 };
    size_t room = size + 1;
    for (size_t i = 0; i < size; i++) {
        room += bytes[i] == '\t' ? TAB_COLUMNS : 0;
    }
    char *text = arena_allocate(arena, room);
    char *end = text;
    size_t start = text_starts_with(bytes, byte_order_mark) ? strlen(byte_order_mark) : 0;
    for (size_t i = start; i < size; i++) {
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
    if (!is_result && !is_run && !is_job) {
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

static bool add_value(json_t *documents, json_t *value, Error *error)
{
    bool added = json_is_array(value) || add_document(documents, value, error);
    for (size_t i = 0; added && i < json_array_size(value); i++) {
        added = add_document(documents, json_array_get(value, i), error);
    }
    return added;
}

/* The parser draws one byte at a time, so that it stops at the end of each value. */
typedef struct {
    FILE *file;
    int line;
} Reader;

static size_t read_byte(void *buffer, size_t size, void *context)
{
    (void)size;
    Reader *reader = context;
    int byte = getc_unlocked(reader->file);
    reader->line += byte == '\n';
    *(char *)buffer = (char)byte;
    return byte != EOF;
}

/* Passes over white space, and the byte order marks of files that were joined. */
static bool has_more(Reader *reader)
{
    char byte = 0;
    while (read_byte(&byte, 1, reader)) {
        if (!byte || !(strchr(" \t\r\n", byte) || strchr(byte_order_mark, byte))) {
            ungetc((unsigned char)byte, reader->file);
            return true;
        }
    }
    return false;
}

static bool read_value(json_t *documents, Reader *reader, const char *path, Error *error)
{
    int line = reader->line;
    json_error_t syntax;
    json_t *value =
        json_load_callback(read_byte, reader, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &syntax);
    if (!value) {
        text_sanitize(syntax.text, sizeof syntax.text);
        error_format(error, ERROR_INPUT, "not valid JSON: %s", syntax.text);
    }
    bool added = value && add_value(documents, value, error);
    if (!added) {
        error_prefix(error, "%s:%d: ", path, value ? line : line + syntax.line - 1);
    }
    json_decref(value);
    return added;
}

bool documents_read(json_t *documents, const char *path, Error *error)
{
    Reader reader = {fopen(path, "re"), 1};
    if (!reader.file) {
        return error_set(error, ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    size_t before = json_array_size(documents);
    bool read = true;
    while (read && has_more(&reader)) {
        read = read_value(documents, &reader, path, error);
    }
    if (ferror(reader.file)) {
        read = error_set(error, ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    fclose(reader.file);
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
    return result;
}

json_t *documents_results(const json_t *documents)
{
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(documents); i++) {
        json_t *document = json_array_get(documents, i);
        json_array_append_new(results, document_is_run(document) ? result_of_run(document)
                                                                 : json_incref(document));
    }
    return results;
}
