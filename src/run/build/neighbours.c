#include "run/build/neighbours.h"

#include "base/file.h"
#include "base/text.h"
#include "run/sandbox/includes.h"
#include "run/sandbox/status.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 1 << 26, MAX_NEIGHBOURS = 512 };

#define COPY_NAME "candidate"

typedef enum {
    NEIGHBOUR_CODE,    /* is copied */
    NEIGHBOUR_FOLDER,  /* is searched in turn */
    NEIGHBOUR_LIBRARY, /* a package or CUTLASS's headers, which may be read whole, and is linked */
    NEIGHBOUR_DATA,    /* is linked, and can be read only if the user has allowed it */
} NeighbourKind;

typedef struct {
    const char *path;
    NeighbourKind kind;
} Neighbour;

typedef struct {
    Arena *arena;
    const Sandbox *sandbox;
    Neighbour *found; /* the source's folder first, and any folder before what it holds */
    size_t count;
    Words code; /* with each package's __init__.py */
    Words texts;
} Search;

static bool is_code(const char *name)
{
    return path_is_c_code(name) || fnmatch("*.@(py|ptx)", name, FNM_EXTMATCH) == 0;
}

/* What an earlier build has left is for a real GPU. Without it, the candidate builds again. */
static bool is_built(const char *name)
{
    return fnmatch("@(*.@(so|o|a|cubin|fatbin|ninja)|lock)", name, FNM_EXTMATCH) == 0;
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* `after` lists the characters that it may follow; NULL for any that ends a word. */
static bool mentions(const Search *search, const char *word, const char *after)
{
    for (size_t i = 0; *word && i < search->texts.count; i++) {
        const char *text = search->texts.items[i];
        for (const char *at = text; (at = strstr(at, word)); at++) {
            int before = at == text ? ' ' : at[-1];
            bool starts = after ? strchr(after, before) != NULL : !is_in_word((char)before);
            if (starts && !is_in_word(at[strlen(word)])) {
                return true;
            }
        }
    }
    return false;
}

/* A module goes by its stem. "*.cu" and f"{name}.cu" name any such source. */
static bool is_named(const Search *search, const char *name, bool is_beside_source)
{
    if (text_ends_with(name, ".py")) {
        size_t length = strlen(name) - strlen(".py");
        return is_beside_source &&
               mentions(search, arena_copy_text(search->arena, name, length), NULL);
    }
    return mentions(search, name, NULL) ||
           (is_code(name) && mentions(search, strrchr(name, '.'), "*}"));
}

static void read_code(Search *search, const char *path)
{
    const char *text = file_read(search->arena, path, MAX_SOURCE_BYTES, NULL, &(Error){0});
    words_add(search->arena, &search->code, path);
    words_add(search->arena, &search->texts, text ? text : "");
}

static void add(Search *search, const char *path, NeighbourKind kind)
{
    *ARENA_PUSH(search->arena, search->found, search->count) = (Neighbour){path, kind};
    if (kind == NEIGHBOUR_CODE) {
        read_code(search, path);
    }
}

static bool is_known(const Search *search, const char *path)
{
    for (size_t i = 0; i < search->count; i++) {
        if (text_equal(search->found[i].path, path)) {
            return true;
        }
    }
    return false;
}

static void consider_folder(Search *search, const char *path, const char *real)
{
    const char *package = path_join(search->arena, path, "__init__.py");
    if (path_is_file(package) && !sandbox_hides(search->sandbox, package)) {
        add(search, path, NEIGHBOUR_LIBRARY);
        read_code(search, package);
    } else if (path_is_file(path_join(search->arena, path, "cutlass/cutlass.h"))) {
        add(search, path, NEIGHBOUR_LIBRARY);
    } else if (!sandbox_hides_within(search->sandbox, real)) {
        add(search, path, NEIGHBOUR_FOLDER);
    }
}

/* A link may lead anywhere, so it is what it leads to that must be code. */
static void consider(Search *search, const char *path)
{
    char real[PATH_MAX];
    if (is_known(search, path) || !realpath(path, real) || sandbox_hides(search->sandbox, real)) {
        return;
    }
    if (path_is_folder(real)) {
        consider_folder(search, path, real);
    } else if (path_is_file(real) && !is_built(path_name(path))) {
        add(search, path, is_code(path) && is_code(real) ? NEIGHBOUR_CODE : NEIGHBOUR_DATA);
    }
}

static void search_folder(Search *search, size_t index)
{
    const char *folder = search->found[index].path;
    DIR *listing = opendir(folder);
    if (!listing) {
        return;
    }
    for (const struct dirent *entry = NULL;
         search->count < MAX_NEIGHBOURS && (entry = readdir(listing));) {
        if (*entry->d_name != '.' && is_named(search, entry->d_name, index == 0)) {
            consider(search, path_join(search->arena, folder, entry->d_name));
        }
    }
    closedir(listing);
}

static Search search_beside(Arena *arena, const char *source, const Sandbox *sandbox)
{
    Search search = {.arena = arena, .sandbox = sandbox};
    add(&search, path_folder(arena, source), NEIGHBOUR_FOLDER);
    add(&search, source, NEIGHBOUR_CODE);
    for (size_t read = 0; read < search.texts.count;) {
        read = search.texts.count;
        for (size_t i = 0; i < search.count; i++) {
            if (search.found[i].kind == NEIGHBOUR_FOLDER) {
                search_folder(&search, i);
            }
        }
    }
    return search;
}

Words python_files(Arena *arena, const char *source, const Sandbox *sandbox)
{
    return search_beside(arena, source, sandbox).code;
}

const char *neighbour_named(Arena *arena, const char *source, const Sandbox *sandbox,
                            const char *path)
{
    Search search = search_beside(arena, source, sandbox);
    for (size_t i = 0; i < search.code.count; i++) {
        const char *file = search.code.items[i];
        const char *within = file + strlen(search.found[0].path);
        const char *copied = path_join(arena, "/" COPY_NAME, within + strspn(within, "/"));
        if (path_same_file(path, file) || text_ends_with(path, copied)) {
            return file;
        }
    }
    return NULL;
}

static bool copy(Arena *arena, Neighbour neighbour, const char *to)
{
    if (neighbour.kind == NEIGHBOUR_FOLDER) {
        return folder_create(to, &(Error){0});
    }
    if (neighbour.kind != NEIGHBOUR_CODE) {
        return symlink(neighbour.path, to) == 0;
    }
    size_t size = 0;
    const char *bytes = file_read(arena, neighbour.path, MAX_SOURCE_BYTES, &size, &(Error){0});
    return !bytes || file_write(to, bytes, size, &(Error){0});
}

void neighbours_grant(Sandbox *sandbox, const char *source, bool wants_copy)
{
    Arena *arena = sandbox->arena;
    Search search = search_beside(arena, source, sandbox);
    bool copies = wants_copy && !sandbox->disabled && sandbox_probe().landlock;
    for (size_t i = 0; i < search.count; i++) {
        Neighbour neighbour = search.found[i];
        if (neighbour.kind == NEIGHBOUR_CODE || neighbour.kind == NEIGHBOUR_LIBRARY) {
            sandbox_allow(sandbox, neighbour.path);
        }
        const char *within = neighbour.path + strlen(search.found[0].path);
        const char *to = arena_format(arena, "%s/" COPY_NAME "/%s", sandbox->scratch, within);
        if (copies && !copy(arena, neighbour, to)) {
            sandbox->failure = errno;
        }
    }
}
