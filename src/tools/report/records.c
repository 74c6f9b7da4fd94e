#include "tools/report/records.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)1 << 32)

enum { PIECE_BYTES = 1 << 14 };

typedef struct {
    const char *at; /* terminated */
    size_t left;
    int line;
} Cursor;

static void advance(Cursor *cursor, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        cursor->line += cursor->at[i] == '\n';
    }
    cursor->at += length;
    cursor->left -= length;
}

/* Files that were joined each bring a byte-order mark. */
static bool has_more(Arena *arena, Cursor *cursor)
{
    static const char spaces[] = " \t\r\n";
    advance(cursor, strspn(cursor->at, spaces));
    cursor->at = text_decode(arena, cursor->at, &cursor->left);
    advance(cursor, strspn(cursor->at, spaces));
    return cursor->left > 0;
}

static bool parse(Arena *arena, const char *path, Cursor cursor, Records *records, Error *error)
{
    struct stat status;
    time_t written = stat(path, &status) == 0 ? status.st_mtime : time(NULL);
    while (has_more(arena, &cursor)) {
        json_error_t syntax;
        json_t *json =
            json_loadb(cursor.at, cursor.left, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &syntax);
        if (!json) {
            text_sanitize(syntax.text, sizeof syntax.text);
            return error_set(error, ERROR_INPUT, "%s:%d: not valid JSON: %s", path,
                             cursor.line + syntax.line - 1, syntax.text);
        }
        *ARENA_PUSH(arena, records->items, records->count) =
            (Record){json, arena_format(arena, "%s:%d", path, cursor.line), written, cursor.line};
        advance(&cursor, (size_t)syntax.position);
    }
    return true;
}

bool records_read(Arena *arena, const char *path, Records *records, Error *error)
{
    size_t size = 0;
    const char *text = file_read_text(arena, path, MAX_FILE_BYTES, &size, error);
    return text && parse(arena, path, (Cursor){text, size, 1}, records, error);
}

/* The caller frees `*bytes`, also if this fails. */
static bool drain(FILE *stream, char **bytes, size_t *size)
{
    FILE *copy = open_memstream(bytes, size);
    if (!copy) {
        return false;
    }
    char piece[PIECE_BYTES];
    bool copied = true;
    for (size_t got = 0; copied && (got = fread(piece, 1, sizeof piece, stream)) > 0;) {
        errno = EFBIG;
        copied = (size_t)ftello(copy) < MAX_FILE_BYTES && fwrite(piece, 1, got, copy) == got;
    }
    return fclose(copy) == 0 && copied && !ferror(stream);
}

bool records_read_input(Arena *arena, const char *path, Records *records, Error *error)
{
    if (path_is_file(path)) {
        return records_read(arena, path, records, error);
    }
    FILE *stream = fopen(path, "re");
    char *bytes = NULL;
    size_t size = 0;
    bool read = (stream && drain(stream, &bytes, &size)) ||
                error_set(error, ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    read = read && parse(arena, path, (Cursor){bytes, size, 1}, records, error);
    if (stream) {
        fclose(stream);
    }
    free(bytes);
    return read;
}

void records_free(Records *records)
{
    for (size_t i = 0; i < records->count; i++) {
        json_decref(records->items[i].json);
    }
    *records = (Records){0};
}
