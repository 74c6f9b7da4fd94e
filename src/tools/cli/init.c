/* kernvet init: drafts a problem file from a source, which becomes its reference. */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/entry.h"
#include "run/sandbox/includes.h"
#include "tools/init/learn.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *entry;
    const char *kernel;
    Words include;
    Words define;
    const char *out;
    bool force;
    bool no_run;
    int architecture;
} Settings;

static const Flag flags[] = {
    {"--entry", "NAME", "the function to call (default: solve, or the only one)", read_text,
     offsetof(Settings, entry)},
    {"--kernel", "NAME", "a kernel, launcher or template, to be reached by a drafted call",
     read_text, offsetof(Settings, kernel)},
    {"-I", "FOLDER", "a folder of headers that it needs", NULL, offsetof(Settings, include)},
    {"-D", "NAME[=VALUE]", "a macro that it needs", NULL, offsetof(Settings, define)},
    {"--arch", "NAME", "the virtual GPU to run it on (default: sm_80, or else sm_90)",
     read_architecture, offsetof(Settings, architecture)},
    {"--no-run", NULL, "only read the source", read_switch, offsetof(Settings, no_run)},
    {"--out", "FILE", "where to write (default: problem.yaml; - for standard output)", read_text,
     offsetof(Settings, out)},
    {"--force", NULL, "replace that file if it exists", read_switch, offsetof(Settings, force)},
};

static const Syntax syntax = {"usage: kernvet init SOURCE [KERNEL] [flags]", flags,
                              COUNT_OF(flags)};

/* The folder of a path with its links resolved, ending in a slash; or NULL. */
static const char *real_folder(Arena *arena, const char *path, Error *error)
{
    char folder[PATH_MAX];
    if (!realpath(path_folder(arena, path), folder)) {
        error_format(error, ERROR_INPUT, "cannot use the folder of %s: %s", path, strerror(errno));
        return NULL;
    }
    return arena_format(arena, "%s%s", folder, text_equal(folder, "/") ? "" : "/");
}

/* The way to `path` from the folder of the file `origin`, or NULL. */
static const char *relative_path(Arena *arena, const char *origin, const char *path, Error *error)
{
    const char *from = real_folder(arena, origin, error);
    const char *to = from ? real_folder(arena, path, error) : NULL;
    if (!to) {
        return NULL;
    }
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++) {
        shared = from[i] == '/' ? i + 1 : shared;
    }
    const char *way = arena_format(arena, "%s%s", to + shared, path_name(path));
    for (const char *at = from + shared; *at; at++) {
        way = *at == '/' ? arena_format(arena, "../%s", way) : way;
    }
    char *shown = arena_format(arena, "%s", way);
    text_sanitize(shown, strlen(shown) + 1);
    if (!text_equal(shown, way)) {
        error_format(error, ERROR_INPUT, "a problem file cannot name %s: it is not UTF-8 text",
                     shown);
        return NULL;
    }
    return way;
}

/* A draft that is run lies elsewhere, and so has its folders by their whole paths until then. */
static bool place_folders(Draft *draft, Arena *arena, const Settings *settings, bool is_whole,
                          Error *error)
{
    draft->include = (Words){0};
    for (size_t i = 0; i < settings->include.count; i++) {
        const char *inside = path_join(arena, settings->include.items[i], ".");
        const char *way = is_whole ? path_join(arena, current_folder(arena), inside)
                                   : relative_path(arena, settings->out, inside, error);
        if (!way) {
            return false;
        }
        words_add(arena, &draft->include, path_folder(arena, way));
    }
    return true;
}

static bool needs_call(const Draft *draft, const Settings *settings, const Source *source,
                       const Function *function)
{
    if (settings->include.count + settings->define.count > 0) {
        return true;
    }
    if (draft->takes_tensors) {
        return draft->result_count == 0;
    }
    bool takes_stream = draft->argument_count < function->parameter_count;
    return settings->kernel || takes_stream || !source_exports(source, function);
}

static void print_notice(void *context, const char *notice)
{
    (void)context;
    fprintf(stderr, "note: %s\n", notice);
}

static bool make_draft(Draft *draft, const Settings *settings, const Source *source, Error *error)
{
    const Function *function = settings->kernel
                                   ? draft_choose_kernel(source, settings->kernel, error)
                                   : draft_choose_entry(source, settings->entry, error);
    if (!function || !draft_guess(draft, source, function, error)) {
        return false;
    }
    if (needs_call(draft, settings, source, function)) {
        draft_call(draft, source, function);
        draft->define = settings->define;
    }
    bool is_cuda = text_ends_with(source->path, ".cu") || header_is_cuda(source->path);
    if (is_cuda && !settings->no_run &&
        place_folders(draft, source->arena, settings, true, error)) {
        draft_learn(draft, source->arena, source->path, settings->architecture,
                    (Listener){print_notice, NULL});
    }
    draft_guess_scratch(draft);
    return place_folders(draft, source->arena, settings, false, error);
}

static const char *make_text(Arena *arena, const Settings *settings, const char *path, Error *error)
{
    Source source;
    Draft draft;
    const char *reference = source_read_with_headers(&source, arena, path, settings->include, error)
                                ? relative_path(arena, settings->out, path, error)
                                : NULL;
    if (!reference || !make_draft(&draft, settings, &source, error)) {
        return NULL;
    }
    const char *file = path_name(path);
    const char *name = text_equal(draft.entry, "solve") && *file != '.'
                           ? arena_copy_text(arena, file, strcspn(file, "."))
                           : draft.entry;
    return draft_text(arena, &draft, name, reference);
}

/* This comes first, since running a source takes a while. */
static int check_destination(const Settings *settings, const char *source)
{
    struct stat status;
    if (path_same_file(settings->out, source)) {
        return cli_wrong_call("--out names the source itself");
    }
    if (!settings->force && lstat(settings->out, &status) == 0) {
        return cli_wrong_call("%s exists; give --force to replace it, or --out FILE",
                              settings->out);
    }
    return EXIT_SUCCESS;
}

static int save(const Settings *settings, const char *text)
{
    Error error;
    if (!file_write(settings->out, text, strlen(text), &error)) {
        return cli_fail(&error);
    }
    printf("%s\nWrote %s. Check its guesses, then: kernvet verify %s CANDIDATE\n", text,
           settings->out, settings->out);
    return EXIT_SUCCESS;
}

int command_init(Arena *arena, char **arguments)
{
    Settings settings = {.out = "problem.yaml"};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    bool names_kernel = parsed.word_count == 2;
    const char *source =
        (parsed.word_count == 1 || names_kernel) && !parsed.rest ? parsed.words[0] : "";
    if (!text_ends_with(source, ".cu") && !text_ends_with(source, ".c") &&
        !path_is_header(source)) {
        return cli_wrong_call("expected one .cu or .c file, or a header: kernvet init slow.cu");
    }
    if (names_kernel + (settings.kernel != NULL) + (settings.entry != NULL) > 1) {
        return cli_wrong_call("name one function: after the file, with --kernel or with --entry");
    }
    settings.kernel = names_kernel ? parsed.words[1] : settings.kernel;
    bool prints = text_equal(settings.out, "-");
    int status = prints ? EXIT_SUCCESS : check_destination(&settings, source);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    Error error;
    const char *text = make_text(arena, &settings, source, &error);
    if (!text) {
        return cli_fail(&error);
    }
    if (!prints) {
        return save(&settings, text);
    }
    return fputs(text, stdout) >= 0 && fflush(stdout) == 0
               ? EXIT_SUCCESS
               : cli_wrong_call("cannot write the draft: %s", strerror(errno));
}
