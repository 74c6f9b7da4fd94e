#include "tools/batch/manifest.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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

static bool copy_stream(FILE *to, FILE *from)
{
    char piece[PIECE_BYTES];
    for (size_t size = 0; !ferror(to) && (size = fread(piece, 1, sizeof piece, from)) > 0;) {
        fwrite(piece, 1, size, to);
    }
    return !ferror(from);
}

static bool copy_file(FILE *to, const char *path, Error *error)
{
    FILE *from = fopen(path, "re");
    bool copied = (from && copy_stream(to, from)) ||
                  error_set(error, ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (from) {
        fclose(from);
    }
    return copied;
}

static bool map_copy(Manifest *manifest, FILE *copy)
{
    off_t size = fflush(copy) == 0 && !ferror(copy) ? ftello(copy) : -1;
    if (size <= 0) {
        return size == 0;
    }
    void *mapping = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fileno(copy), 0);
    if (mapping == MAP_FAILED) {
        return false;
    }
    manifest->mapping = mapping;
    manifest->size = manifest->mapped_size = (size_t)size;
    manifest->text = text_decode(&manifest->arena, mapping, &manifest->size);
    return true;
}

static bool cannot_copy(Error *error)
{
    return error_set(error, ERROR_RESOURCES, "cannot copy the manifest: %s", strerror(errno));
}

/* We work on a copy: it is read twice, and its owner may go on writing it. */
bool manifest_open(Manifest *manifest, const char *path, const char *problems, Error *error)
{
    bool is_folder = path_is_folder(path);
    if (is_folder != (problems != NULL)) {
        return error_set(error, ERROR_INPUT, "a KernelBench run folder and --problems go together");
    }
    FILE *copy = tmpfile();
    if (!copy) {
        return cannot_copy(error);
    }
    bool copied =
        is_folder ? run_folder_list(copy, path, problems, error) : copy_file(copy, path, error);
    bool opened = copied && (map_copy(manifest, copy) || cannot_copy(error));
    fclose(copy);
    manifest_rewind(manifest);
    return opened;
}

void manifest_rewind(Manifest *manifest)
{
    manifest->offset = manifest->line_number = manifest->job_number = 0;
    json_decref(manifest->seen);
    manifest->seen = json_object();
}

/* Lines may end in CR, LF or both. */
static const char *next_line(Manifest *manifest, Arena *arena, size_t *length)
{
    const char *line = manifest->text + manifest->offset;
    size_t left = manifest->size - manifest->offset;
    *length = 0;
    while (*length < left && line[*length] != '\n' && line[*length] != '\r') {
        ++*length;
    }
    bool has_both = left - *length >= 2 && memcmp(line + *length, "\r\n", 2) == 0;
    manifest->offset += *length + 1 + has_both;
    manifest->line_number++;
    return arena_copy_text(arena, line, *length);
}

static Job *read_job(Manifest *manifest)
{
    Job *job = NULL;
    while (!job && manifest->offset < manifest->size) {
        Arena arena = {0};
        size_t size = 0;
        const char *line = next_line(manifest, &arena, &size);
        line = text_decode(&arena, line, &size); /* files that were joined each bring a mark */
        size_t start = strspn(line, " \t");
        bool is_remark = line[start] == '#' || text_starts_with(line + start, "//") ||
                         text_starts_with(line + start, "```");
        if (start < size && !is_remark) {
            job = job_from_line(line + start, size - start, manifest->line_number);
        }
        arena_free(&arena);
    }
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
    if (manifest->mapping) {
        munmap(manifest->mapping, manifest->mapped_size);
    }
    arena_free(&manifest->arena);
    json_decref(manifest->seen);
}
