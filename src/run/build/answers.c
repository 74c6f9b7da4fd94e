#include "run/build/answers.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "run/build/cache.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_ENTRY_BYTES = 1 << 24,
    SETTLING_SECONDS = 2 /* some file systems give one time to all changes within this */
};

/* Beside its arguments, Python goes by the current folder and by these variables. */
static const char *entry_path(Arena *arena, Words command)
{
    const char *cache = cache_folder(arena, &(Error){0});
    Words key = {0};
    words_add_all(arena, &key, command);
    words_add(arena, &key, current_folder(arena));
    for (char **setting = environ; *setting; setting++) {
        if (text_starts_with(*setting, "PYTHON") || text_starts_with(*setting, "HOME=")) {
            words_add(arena, &key, *setting);
        }
    }
    const char *text = words_for_shell(arena, key);
    return cache ? arena_format(arena, "%s/%s.answer", cache, hash_bytes(text, strlen(text)).text)
                 : NULL;
}

static const char *next_text(const char *text)
{
    return text + strlen(text) + 1;
}

/* Of a reply and the present state of its paths. No program can set a time of change back. */
static Hash seal(Arena *arena, const char *reply, size_t size, time_t *newest)
{
    Words states = {0};
    Hash of_reply = hash_bytes(reply, size);
    words_add(arena, &states, of_reply.text);
    for (const char *path = next_text(reply); path < reply + size; path = next_text(path)) {
        struct stat status;
        if (stat(path, &status) != 0) {
            status = (struct stat){0};
        }
        *newest = status.st_ctime > *newest ? status.st_ctime : *newest;
        words_add(arena, &states,
                  arena_format(arena, "%ju %jd %jd.%ld", (uintmax_t)status.st_ino,
                               (intmax_t)status.st_size, (intmax_t)status.st_ctime,
                               status.st_ctim.tv_nsec));
    }
    const char *text = words_join(arena, states, "\n");
    return hash_bytes(text, strlen(text));
}

/* An entry is a seal and then the reply. */
const char *answer_recall(Arena *arena, Words command)
{
    const char *path = entry_path(arena, command);
    size_t size = 0;
    const char *entry = path ? file_read(arena, path, MAX_ENTRY_BYTES, &size, &(Error){0}) : NULL;
    if (!entry || size <= sizeof(Hash)) {
        return NULL;
    }
    const char *reply = entry + sizeof(Hash);
    Hash present = seal(arena, reply, size - sizeof(Hash), &(time_t){0});
    return memcmp(entry, &present, sizeof present) == 0 ? reply : NULL;
}

void answer_keep(Arena *arena, Words command, const char *reply, size_t size, time_t asked)
{
    /* A script in Python's place, such as pyenv's, may choose another one next time. */
    const char *interpreter = next_text(reply);
    if (interpreter >= reply + size || !path_same_file(interpreter, command.items[0])) {
        return;
    }
    time_t newest = 0;
    Hash present = seal(arena, reply, size, &newest);
    const char *path = entry_path(arena, command);
    if (path && newest + SETTLING_SECONDS <= asked) {
        char *entry = arena_allocate(arena, sizeof present + size);
        memcpy(entry, &present, sizeof present);
        memcpy(entry + sizeof present, reply, size);
        file_write(path, entry, sizeof present + size, &(Error){0});
    }
}
