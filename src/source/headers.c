/* A source together with the headers that it includes in quotes, where its types often are. */
#include "source/source.h"

#include "base/file.h"
#include "base/text.h"

#include <sys/param.h>

enum { MOST_HEADERS = 64 };

typedef struct {
    Arena *arena;
    Words folders;
    Words seen;
    Words lines;
    int *origins; /* for each of those, the line of the source that has it or includes it */
    size_t origin_count;
} Splicer;

/* The name in `#include "name"`, or NULL. */
static const char *included_name(Arena *arena, const char *line)
{
    line += strspn(line, " \t");
    if (*line++ != '#' || !text_starts_with(line += strspn(line, " \t"), "include")) {
        return NULL;
    }
    line += strlen("include");
    line += strspn(line, " \t");
    return *line++ == '"' ? arena_copy_text(arena, line, strcspn(line, "\"")) : NULL;
}

/* NULL if there is none, or it has been read. */
static const char *find_header(Splicer *splicer, const char *includer, const char *name)
{
    Arena *arena = splicer->arena;
    const char *path = path_join(arena, path_folder(arena, includer), name);
    for (size_t i = 0; !path_is_file(path) && i < splicer->folders.count; i++) {
        path = path_join(arena, splicer->folders.items[i], name);
    }
    bool is_new = path_is_file(path) && splicer->seen.count < MOST_HEADERS;
    for (size_t i = 0; is_new && i < splicer->seen.count; i++) {
        is_new = !path_same_file(path, splicer->seen.items[i]);
    }
    return is_new ? path : NULL;
}

/* `origin` is 0 for the source itself. */
static bool splice(Splicer *splicer, const char *path, int origin, Error *error)
{
    Arena *arena = splicer->arena;
    char *rest = file_read_text(arena, path, MAX_SOURCE_BYTES, NULL, error);
    bool read = rest != NULL;
    words_add(arena, &splicer->seen, path);
    const char *line = NULL;
    for (int number = 1; (line = strsep(&rest, "\n")); number++) {
        const char *name = included_name(arena, line);
        const char *header = name ? find_header(splicer, path, name) : NULL;
        if (!header || !splice(splicer, header, origin ? origin : number, &(Error){0})) {
            words_add(arena, &splicer->lines, line);
            *ARENA_PUSH(arena, splicer->origins, splicer->origin_count) = origin ? origin : number;
        }
    }
    return read;
}

bool source_read_with_headers(Source *source, Arena *arena, const char *path, Words folders,
                              Error *error)
{
    Splicer splicer = {.arena = arena, .folders = folders};
    if (!splice(&splicer, path, 0, error)) {
        return false;
    }
    const char *text = words_join(arena, splicer.lines, "\n");
    if (!source_parse(source, arena, path, text, strlen(text), error)) {
        return source_read(source, arena, path, error); /* a header may be beyond this reader */
    }
    for (Token *at = (Token *)source->lexed.all.begin; at < source->lexed.all.end; at++) {
        at->line = splicer.origins[MIN((size_t)at->line, splicer.origin_count) - 1];
    }
    return true;
}
