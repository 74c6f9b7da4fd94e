#include "judge/sweep/files.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/cache.h"
#include "run/build/python_build.h"
#include "run/sandbox/includes.h"
#include "source/live_text.h"

#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 26 };

/*
 * The toolkit's folder of headers, or NULL. nvcc reads cuda_runtime.h before any source. Where the
 * program itself lies says nothing, since it may be a script that calls the real one.
 */
static const char *toolkit_headers(Arena *arena, const char **paths)
{
    char real[PATH_MAX];
    for (; *paths; paths++) {
        if (text_equal(path_name(*paths), "cuda_runtime.h") && realpath(*paths, real)) {
            return path_join(arena, path_folder(arena, real), "");
        }
    }
    return NULL;
}

static bool is_library(const char *path, const char *toolkit)
{
    char real[PATH_MAX];
    return realpath(path, real) &&
           (text_starts_with(real, "/usr/include/") || text_starts_with(real, "/usr/lib/") ||
            (toolkit && text_starts_with(real, toolkit)));
}

/* Only files that the compiler itself read, so that an #include in dead code opens nothing. */
static void add_headers(Arena *arena, Words *files, const Build *build)
{
    const char **paths = cache_sources(arena, build->store, &build->key);
    const char *toolkit = toolkit_headers(arena, paths);
    for (; *paths; paths++) {
        if (!is_library(*paths, toolkit) && !path_same_file(*paths, build->real_source)) {
            words_add(arena, files, *paths);
        }
    }
}

Words files_of(Arena *arena, const Build *build)
{
    Words files = {0};
    for (size_t i = 0; build->real_source && i <= build->part_count; i++) {
        words_add(arena, &files, (i == 0 ? build : &build->parts[i - 1])->real_source);
    }
    for (size_t i = 0; build->store && !build->python && i <= build->part_count; i++) {
        add_headers(arena, &files, i == 0 ? build : &build->parts[i - 1]);
    }
    return files;
}

/* Blanks each match of a pattern that never matches nothing. Returns whether there is one. */
static bool blank_matches(char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED) != 0) {
        return false;
    }
    bool found = false;
    for (regmatch_t match; regexec(&compiled, text, 1, &match, 0) == 0; text += match.rm_eo) {
        memset(text + match.rm_so, ' ', (size_t)(match.rm_eo - match.rm_so));
        found = true;
    }
    regfree(&compiled);
    return found;
}

/* A file's text without what never runs, or NULL. */
static char *read_code(Arena *arena, const char *path, bool is_python)
{
    size_t size = 0;
    char *text = file_read_text(arena, path, MAX_FILE_BYTES, &size, &(Error){0});
    if (!text) {
        return NULL;
    }
    return is_python ? live_text_of_python(arena, text, size) : live_text_of_c(arena, text, size);
}

/* It goes by the text and not by tokens, since Python keeps its CUDA in strings. */
static bool asks_for_architecture(char *text)
{
    static const char question[] = "__CUDA_ARCH(_|_FEAT_|_HAS_|_SPECIFIC_|_FAMILY_)|"
                                   "NV_(PROVIDES|IS_EXACTLY|HAS_FEATURE)_SM|"
                                   "ComputeCapabilityM|COMPUTE_CAPABILITY_M|(\\.|->)major\\b|"
                                   "get_device_capability|get_current_target|cuda_capability_geq";
    /* Whether it is defined only tells device code from the host's. */
    blank_matches(text, "(ifdef|ifndef|defined)[ \t(]*__CUDA_ARCH__");
    return blank_matches(text, question);
}

/* With the modules beside a Python file that it may import, or the headers that another names. */
static Words named_files(Arena *arena, const char *source, const Recipe *recipe)
{
    Sandbox sandbox = sandbox_hiding(arena, recipe->hidden);
    /* A library's headers have code for every GPU, so the folders of -I are left out. */
    return path_is_python(source) ? python_files(arena, source, &sandbox)
                                  : includes_find(&sandbox, source, false, &(Recipe){0});
}

Words files_code_of_source(Arena *arena, const char *source, const Recipe *recipe)
{
    Words files = named_files(arena, source, recipe);
    words_add_all(arena, &files, recipe->sources);
    Words texts = {0};
    for (size_t i = 0; i < files.count; i++) {
        char *text = read_code(arena, files.items[i], path_is_python(files.items[i]));
        if (text) {
            words_add(arena, &texts, text);
        }
    }
    return texts;
}

static Words files_and_modules(Arena *arena, const Build *build)
{
    return build->python ? named_files(arena, build->real_source, build->recipe)
                         : files_of(arena, build);
}

bool files_ask_for_architecture(const Build *build)
{
    Arena arena = {0};
    Words files = files_and_modules(&arena, build);
    bool asks = false;
    for (size_t i = 0; !asks && i < files.count; i++) {
        char *text = read_code(&arena, files.items[i], build->python != NULL);
        asks = text && asks_for_architecture(text);
    }
    arena_free(&arena);
    return asks;
}

bool files_are_shared(const Build *candidate, const Build *reference, Error *warning)
{
    Arena arena = {0};
    Words ours = files_and_modules(&arena, candidate);
    Words theirs = files_and_modules(&arena, reference);
    bool shared = false;
    for (size_t i = 0; !shared && i < ours.count; i++) {
        for (size_t j = 0; !shared && j < theirs.count; j++) {
            shared = path_same_file(ours.items[i], theirs.items[j]);
        }
        if (shared) {
            error_format(warning, ERROR_CANDIDATE,
                         "the reference is built from %s too, so a fault in that file can be in "
                         "both results and not show",
                         path_name(ours.items[i]));
            text_sanitize(warning->message, sizeof warning->message);
        }
    }
    arena_free(&arena);
    return shared;
}
