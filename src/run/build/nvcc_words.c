#include "run/build/nvcc_words.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/entry.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 26 };

/* Without these, a shell can neither run nor redirect anything. */
#define SHELL_SYNTAX "$`;&|<>()\\\n"

typedef struct {
    Arena *arena;
    const char *scratch;
    bool hides_folders; /* all of them or none, so that they keep their order */
    Words plain;
    Error *error;
} Rewrite;

static void add(Rewrite *rewrite, const char *word)
{
    words_add(rewrite->arena, &rewrite->plain, word);
}

/* Returns its path, or NULL. */
static const char *write_aside(Rewrite *rewrite, const char *suffix, const char *text)
{
    const char *path = arena_format(rewrite->arena, "%s/word%zu%s", rewrite->scratch,
                                    rewrite->plain.count, suffix);
    return file_write(path, text, strlen(text), rewrite->error) ? path : NULL;
}

/* `tool` is -Xcompiler or -Xlinker. Without the quotes, nvcc splits at spaces. */
static bool forward(Rewrite *rewrite, const char *tool, const char *word)
{
    Arena *arena = rewrite->arena;
    if (!text_is_plain(word)) {
        const char *path =
            write_aside(rewrite, ".rsp", text_escape(arena, word, " \t\n\v\f\r'\"\\"));
        if (!path) {
            return false;
        }
        word = arena_format(arena, "@%s", path);
    }
    add(rewrite, tool);
    add(rewrite, arena_format(arena, "\"%s\"", word));
    return true;
}

static bool define_aside(Rewrite *rewrite, const char *setting)
{
    const char *path = write_aside(rewrite, ".h", text_of_macro(rewrite->arena, setting));
    add(rewrite, "--pre-include");
    add(rewrite, path);
    return path != NULL;
}

static bool is_source(const char *word)
{
    static const char *const suffixes[] = {".cu", ".c", ".cc", ".cpp", ".cxx"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        found |= text_ends_with(word, suffixes[i]);
    }
    return found;
}

/* For a path that no #include can name. Returns NULL after an error. */
static const char *copy_of_source(Rewrite *rewrite, const char *path)
{
    Arena *arena = rewrite->arena;
    const char *text = file_read_text(arena, path, MAX_SOURCE_BYTES, NULL, rewrite->error);
    if (!text || !forward(rewrite, "-Xcompiler",
                          arena_format(arena, "-iquote%s", path_folder(arena, path)))) {
        return NULL;
    }
    return text_placed_in(arena, text, path);
}

/* nvcc hands on the real path of a source as well. */
static bool add_source(Rewrite *rewrite, const char *path)
{
    char real[PATH_MAX];
    if (text_is_plain(path) && (!realpath(path, real) || text_is_plain(real))) {
        add(rewrite, path);
        return true;
    }
    const char *text = entry_inclusion(rewrite->arena, path);
    text = text ? text : copy_of_source(rewrite, path);
    const char *stand_in = text ? write_aside(rewrite, strrchr(path, '.'), text) : NULL;
    add(rewrite, stand_in);
    return stand_in != NULL;
}

static bool add_word(Rewrite *rewrite, const char *word)
{
    bool is_plain = text_is_plain(word);
    if (*word == '/' && is_source(word)) {
        return add_source(rewrite, word);
    }
    if (text_starts_with(word, "-I") && word[2] && rewrite->hides_folders) {
        return forward(rewrite, "-Xcompiler", word);
    }
    if (!is_plain && text_starts_with(word, "-D")) {
        return define_aside(rewrite, word + 2);
    }
    bool is_linked = text_starts_with(word, "-l") || text_starts_with(word, "-L") ||
                     text_ends_with(word, ".a") || text_ends_with(word, ".o");
    if (!is_plain && is_linked) {
        return forward(rewrite, "-Xlinker", word);
    }
    add(rewrite, word);
    return !strpbrk(word, SHELL_SYNTAX) ||
           error_set(rewrite->error, ERROR_INPUT,
                     "nvcc would let a shell read '%s'; only a source, or a value that is joined "
                     "to -D, -I, -L or -l, may have such characters",
                     word);
}

bool nvcc_make_plain(Arena *arena, const char *scratch, Words *command, Error *error)
{
    Rewrite rewrite = {.arena = arena, .scratch = scratch, .error = error};
    const char *const *words = command->items;
    for (size_t i = 1; i < command->count; i++) {
        rewrite.hides_folders |= text_starts_with(words[i], "-I") && !text_is_plain(words[i]);
    }
    add(&rewrite, words[0]);
    bool rewritten = true;
    for (size_t i = 1; rewritten && i < command->count; i++) {
        if (text_equal(words[i], NVCC_LINKER_WORD) && i + 1 < command->count) {
            rewritten = forward(&rewrite, "-Xlinker", words[++i]);
        } else {
            rewritten = add_word(&rewrite, words[i]);
        }
    }
    *command = rewrite.plain;
    return rewritten;
}
