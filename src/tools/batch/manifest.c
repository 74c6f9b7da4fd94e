#include "tools/batch/manifest.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 1 << 14 };

static Hash hash_id(const json_t *id)
{
    char *text = json_dumps(id, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    Hash hash = hash_bytes(text, strlen(text));
    free(text);
    hash.text[32] = '\0'; /* enough, at half the memory */
    return hash;
}

json_t *id_set_get(const json_t *set, const json_t *id)
{
    return json_object_get(set, hash_id(id).text);
}

bool id_set_add(json_t *set, const json_t *id, json_t *value)
{
    return !id_set_get(set, id) && json_object_set(set, hash_id(id).text, value) == 0;
}

/* As PowerShell saves it. */
static bool copy_utf16(FILE *to, FILE *from)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        return false;
    }
    char piece[PIECE_BYTES];
    char converted[2 * PIECE_BYTES];
    size_t left = 0;
    bool valid = true;
    for (size_t got = 0; valid && (got = fread(piece + left, 1, sizeof piece - left, from)) > 0;) {
        char *in = piece;
        char *out = converted;
        size_t room = sizeof converted;
        left += got;
        valid = iconv(converter, &in, &left, &out, &room) != (size_t)-1 || errno == EINVAL;
        fwrite(converted, 1, sizeof converted - room, to);
        memmove(piece, in, left);
    }
    iconv_close(converter);
    return valid;
}

static bool copy_text(FILE *to, FILE *from)
{
    int first = ungetc(getc(from), from);
    if (first == 0xff || first == 0xfe) {
        return copy_utf16(to, from);
    }
    /* Lines may end in CR, LF or both. */
    for (int byte = 0, last = 0; (byte = getc_unlocked(from)) != EOF; last = byte) {
        if (byte != '\n' || last != '\r') {
            putc_unlocked(byte == '\r' ? '\n' : byte, to);
        }
    }
    return !ferror(from);
}

static bool copy_file(FILE *to, const char *path, Error *error)
{
    FILE *from = fopen(path, "re");
    bool copied = (from && copy_text(to, from)) ||
                  error_set(error, ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (from) {
        fclose(from);
    }
    return copied;
}

/* We work on a copy: it is read twice, and its owner may go on writing it. */
bool manifest_open(Manifest *manifest, const char *path, const char *problems, Error *error)
{
    bool is_folder = path_is_folder(path);
    if (is_folder != (problems != NULL)) {
        return error_set(error, ERROR_INPUT, "a KernelBench run folder and --problems go together");
    }
    FILE *copy = manifest->file = tmpfile();
    if (copy && !(is_folder ? run_folder_list(copy, path, problems, error)
                            : copy_file(copy, path, error))) {
        return false;
    }
    if (!copy || fflush(copy) != 0 || ferror(copy)) {
        return error_set(error, ERROR_RESOURCES, "cannot copy the manifest: %s", strerror(errno));
    }
    manifest_rewind(manifest);
    return true;
}

void manifest_rewind(Manifest *manifest)
{
    rewind(manifest->file);
    manifest->line_number = manifest->job_number = 0;
    json_decref(manifest->seen);
    manifest->seen = json_object();
}

static Job *read_job(Manifest *manifest)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = NULL;
    size_t room = 0;
    Job *job = NULL;
    for (ssize_t size = 0; !job && (size = getline(&line, &room, manifest->file)) >= 0;) {
        manifest->line_number++;
        size_t start = text_starts_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
        start += strspn(line + start, " \t\r\n");
        bool is_remark = line[start] == '#' || text_starts_with(line + start, "//") ||
                         text_starts_with(line + start, "```");
        if (start < (size_t)size && !is_remark) {
            job = job_from_line(line + start, (size_t)size - start, manifest->line_number);
        }
    }
    free(line);
    return job;
}

Job *manifest_next(Manifest *manifest)
{
    for (Job *job = NULL; (job = read_job(manifest)); job_free(job)) {
        if (!id_set_add(manifest->seen, job->id, json_null())) {
            job_disown_id(job, manifest->line_number, "an earlier line has the same \"id\"");
        }
        if (manifest->job_number++ % manifest->shard_count == manifest->shard) {
            return job;
        }
    }
    return NULL;
}

void manifest_close(Manifest *manifest)
{
    if (manifest->file) {
        fclose(manifest->file);
    }
    json_decref(manifest->seen);
}
