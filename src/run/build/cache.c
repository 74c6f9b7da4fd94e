#include "run/build/cache.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MAX_MANIFEST_BYTES = 1 << 24, MAX_BINARY_BYTES = 1 << 30, HASH_LENGTH = sizeof(Hash) - 1 };

/* What is in the folder gets loaded and run, so it must be ours. */
static const char *usable(Arena *arena, const char *folder, Error *error)
{
    struct stat status;
    char real[PATH_MAX];
    if (!folder_create(folder, error)) {
        return NULL;
    }
    if (!realpath(folder, real) || stat(real, &status) != 0 || status.st_uid != geteuid() ||
        access(real, W_OK) != 0) {
        error_format(error, ERROR_RESOURCES,
                     "the cache folder %s is not ours to write; set KERNVET_CACHE", folder);
        return NULL;
    }
    struct statvfs disk;
    if (statvfs(real, &disk) == 0 && (disk.f_flag & ST_NOEXEC)) {
        error_format(error, ERROR_RESOURCES,
                     "the cache folder %s is mounted noexec, so no code can run from it; set "
                     "KERNVET_CACHE",
                     folder);
        return NULL;
    }
    return arena_format(arena, "%s", real);
}

const char *cache_folder(Arena *arena, Error *error)
{
    const char *chosen = getenv("KERNVET_CACHE");
    if (chosen && *chosen) {
        return usable(arena, chosen, error);
    }
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    const char *folder = NULL;
    if (caches && *caches) {
        folder = usable(arena, path_join(arena, caches, "kernvet"), error);
    } else if (home && *home) {
        folder = usable(arena, path_join(arena, home, ".cache/kernvet"), error);
    }
    return folder ? folder
                  : usable(arena, arena_format(arena, "/tmp/kernvet-%u", geteuid()), error);
}

static const char *manifest_path(Arena *arena, const char *folder, const Hash *key)
{
    return arena_format(arena, "%s/%s.manifest", folder, key->text);
}

/* A manifest has a line "HASH PATH" for each file, the binary's first. */
const char *cache_find(Arena *arena, const char *folder, const Hash *key)
{
    Error ignored;
    char *manifest =
        file_read(arena, manifest_path(arena, folder, key), MAX_MANIFEST_BYTES, NULL, &ignored);
    const char *binary = NULL;
    for (char *line = NULL; manifest && *manifest && (line = strsep(&manifest, "\n"));) {
        Hash hash;
        if (strlen(line) <= HASH_LENGTH || !hash_file(line + HASH_LENGTH + 1, &hash, &ignored) ||
            !text_starts_with(line, hash.text)) {
            return NULL;
        }
        binary = binary ? binary : line + HASH_LENGTH + 1;
    }
    return binary;
}

const char **cache_sources(Arena *arena, const char *folder, const Hash *key)
{
    Error ignored;
    char *manifest =
        file_read(arena, manifest_path(arena, folder, key), MAX_MANIFEST_BYTES, NULL, &ignored);
    const char **paths = NULL;
    size_t count = 0;
    strsep(&manifest, "\n");
    for (char *line = NULL; (line = strsep(&manifest, "\n")) && strlen(line) > HASH_LENGTH;) {
        *ARENA_PUSH(arena, paths, count) = line + HASH_LENGTH + 1;
    }
    *ARENA_PUSH(arena, paths, count) = NULL;
    return paths;
}

/* Reads the next word of a make rule, undoing its escapes. False at the end. */
static bool next_word(const char **rule, char word[PATH_MAX])
{
    const char *at = *rule;
    while (isspace((unsigned char)*at) || text_starts_with(at, "\\\n")) {
        at++;
    }
    size_t length = 0;
    for (; *at && !isspace((unsigned char)*at) && length + 1 < PATH_MAX; at++) {
        at += text_starts_with(at, "\\ ") || text_starts_with(at, "\\#") ||
              text_starts_with(at, "$$");
        word[length++] = *at;
    }
    word[length] = '\0';
    *rule = at;
    return length > 0;
}

static bool changed_since(const char *path, struct timespec time)
{
    struct stat status;
    return stat(path, &status) != 0 || status.st_ctim.tv_sec > time.tv_sec ||
           (status.st_ctim.tv_sec == time.tv_sec && status.st_ctim.tv_nsec > time.tv_nsec);
}

static bool list_sources(FILE *manifest, const char *rule, const char *scratch,
                         struct timespec started)
{
    char path[PATH_MAX];
    Error ignored;
    size_t count = 0;
    for (bool in_target = true; next_word(&rule, path);) {
        Hash hash;
        if (in_target || text_ends_with(path, ":")) {
            in_target = !text_ends_with(path, ":");
        } else if (text_starts_with(path, scratch)) {
            continue; /* generated, from what the key holds */
        } else if (hash_file(path, &hash, &ignored) && !changed_since(path, started)) {
            count += fprintf(manifest, "%s %s\n", hash.text, path) > 0;
        } else {
            return false;
        }
    }
    return count > 0;
}

/* For a scratch folder on another file system. */
static bool copy_in(const char *binary, const char *stored)
{
    Arena arena = {0};
    Error ignored;
    size_t size = 0;
    const char *bytes = file_read(&arena, binary, MAX_BINARY_BYTES, &size, &ignored);
    const char *partial = arena_format(&arena, "%s.%d", stored, getpid());
    bool copied = bytes && file_write(partial, bytes, size, &ignored) &&
                  chmod(partial, S_IRWXU) == 0 && rename(partial, stored) == 0;
    arena_free(&arena);
    return copied;
}

/* A sound copy stays: a worker of another run may have been granted that very inode. */
static bool move_in(const char *binary, const char *stored, const Hash *hash)
{
    Hash present;
    return renameat2(AT_FDCWD, binary, AT_FDCWD, stored, RENAME_NOREPLACE) == 0 ||
           (hash_file(stored, &present, &(Error){0}) && text_equal(present.text, hash->text)) ||
           rename(binary, stored) == 0 || (errno == EXDEV && copy_in(binary, stored));
}

const char *cache_store(Arena *arena, const char *folder, const Hash *key, const char *binary,
                        const char *rule, struct timespec started, Error *error)
{
    Hash hash;
    bool hashed = hash_file(binary, &hash, error);
    const char *stored = hashed ? arena_format(arena, "%s/%s.bin", folder, hash.text) : NULL;
    if (!hashed || !move_in(binary, stored, &hash)) {
        error_format(error, ERROR_RESOURCES, "cannot store compiled code in %s: %s", folder,
                     strerror(errno));
        return NULL;
    }
    char *text = NULL;
    size_t size = 0;
    FILE *manifest = open_memstream(&text, &size);
    if (manifest) {
        fprintf(manifest, "%s %s\n", hash.text, stored);
        bool complete =
            list_sources(manifest, rule, path_join(arena, path_folder(arena, binary), ""), started);
        Error ignored; /* without a manifest the next run only compiles again */
        if (fclose(manifest) == 0 && complete) {
            file_write(manifest_path(arena, folder, key), text, size, &ignored);
        }
    }
    free(text);
    return stored;
}
