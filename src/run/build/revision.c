#include "run/build/revision.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { GIT_SECONDS = 300, MAX_ANSWER_BYTES = PATH_MAX, MAX_GIT_ARGUMENTS = 12 };

/* Runs git in a folder, with an index of our own. Returns what it printed, or NULL. */
static const char *run_git(Revision *revision, const char *folder, const char *const *words,
                           Error *error)
{
    Arena *arena = &revision->arena;
    const char *arguments[MAX_GIT_ARGUMENTS] = {path_find_program(arena, "git"), "-C", folder, "-c",
                                                "core.fsmonitor=false"};
    if (!arguments[0]) {
        error_format(error, ERROR_TOOLCHAIN, "git was not found");
        return NULL;
    }
    for (size_t i = 0; words[i]; i++) {
        arguments[5 + i] = words[i];
    }
    const char *index = arena_format(arena, "GIT_INDEX_FILE=%s/index", revision->folder);
    ProcessOptions options = {.arguments = arguments,
                              .environment =
                                  (const char *const[]){index, "GIT_LFS_SKIP_SMUDGE=1", NULL}};
    Process process;
    if (!process_start(&process, &options, error)) {
        return NULL;
    }
    process_wait(&process, clock_seconds() + GIT_SECONDS);
    char *answer = arena_allocate(arena, MAX_ANSWER_BYTES);
    process_output(&process, false, answer, MAX_ANSWER_BYTES);
    answer[strcspn(answer, "\n")] = '\0';
    bool succeeded =
        process_succeeded(&process) || error_set(error, ERROR_INPUT, "git says: %.600s", answer);
    process_stop(&process);
    return succeeded ? answer : NULL;
}

#define GIT(revision, folder, error, ...)                                                          \
    run_git(revision, folder, (const char *const[]){__VA_ARGS__, NULL}, error)

/* Where an absolute path would lie in the revision; NULL if it is outside the repository. */
static const char *path_then(Revision *revision, const char *path)
{
    size_t length = strlen(revision->repository);
    return text_starts_with(path, revision->repository) && (path[length] == '/' || !path[length])
               ? arena_format(&revision->arena, "%s%s", revision->tree, path + length)
               : NULL;
}

static bool make_folder(Revision *revision, Error *error)
{
    const char *parent = getenv("TMPDIR");
    char real[PATH_MAX];
    char *pattern = arena_format(&revision->arena, "%s/kernvet-revision-XXXXXX",
                                 parent && realpath(parent, real) ? real : "/tmp");
    revision->folder = mkdtemp(pattern);
    revision->tree = path_join(&revision->arena, pattern, "tree");
    return revision->folder ||
           error_set(error, ERROR_RESOURCES, "cannot make a temporary folder: %s", strerror(errno));
}

static bool check_out(Revision *revision, const char *commit, const char *source, Error *error)
{
    Arena *arena = &revision->arena;
    char real[PATH_MAX];
    if (!realpath(source, real)) {
        return error_set(error, ERROR_INPUT, "cannot read %s: %s", source, strerror(errno));
    }
    if (!*commit || *commit == '-') {
        return error_set(error, ERROR_INPUT, "expected a commit, as in " REVISION_PREFIX "HEAD");
    }
    const char *top = make_folder(revision, error) ? GIT(revision, path_folder(arena, real), error,
                                                         "rev-parse", "--show-toplevel")
                                                   : NULL;
    revision->repository = top;
    if (!top || !GIT(revision, top, error, "read-tree", "--no-sparse-checkout", commit) ||
        !GIT(revision, top, error, "checkout-index", "--all",
             arena_format(arena, "--prefix=%s/", revision->tree))) {
        return false;
    }
    revision->source = path_then(revision, real);
    revision->todays_folder = path_folder(arena, real);
    return (revision->source && path_is_file(revision->source)) ||
           error_set(error, ERROR_INPUT, "that commit does not have %s", source);
}

bool revision_open(Revision *revision, const char *name, const char *source, Error *error)
{
    if (check_out(revision, name + strlen(REVISION_PREFIX), source, error)) {
        return true;
    }
    error_prefix(error, "--baseline %s: ", name);
    return false;
}

const char *revision_commit(Arena *arena, const char *name, const char *source)
{
    Revision revision = {.folder = "/nonexistent"};
    const char *commit = GIT(&revision, path_folder(arena, source), &(Error){0}, "rev-parse",
                             "--verify", "--end-of-options", name + strlen(REVISION_PREFIX));
    commit = arena_format(arena, "%s", commit ? commit : "");
    arena_free(&revision.arena);
    return commit;
}

/* Today's folders are searched last, for what git does not hold: submodules, generated headers. */
static void move_recipe(Revision *revision, const char *name, Recipe *recipe)
{
    Words include = {0};
    Words sources = {0};
    for (size_t i = 0; i < recipe->include.count; i++) {
        const char *then = path_then(revision, recipe->include.items[i]);
        if (then && path_is_folder(then)) {
            words_add(&revision->arena, &include, then);
        }
    }
    for (size_t i = 0; i < recipe->include.count; i++) {
        words_add(&revision->arena, &include, recipe->include.items[i]);
    }
    words_add(&revision->arena, &include, revision->todays_folder);
    for (size_t i = 0; i < recipe->sources.count; i++) {
        const char *then = path_then(revision, recipe->sources.items[i]);
        if (!then || path_is_file(then)) {
            words_add(&revision->arena, &sources, then ? then : recipe->sources.items[i]);
        }
    }
    recipe->include = include;
    recipe->sources = sources;
    recipe->label = name;
}

void revision_apply(Revision *revision, const char *name, const char *candidate, Problem *problem)
{
    move_recipe(revision, name, &problem->baseline_recipe);
    if (path_same_file(problem->reference, candidate)) {
        problem->reference = revision->source;
        move_recipe(revision, name, &problem->reference_recipe);
    }
}

void revision_close(Revision *revision)
{
    if (revision->folder) {
        folder_remove(revision->folder);
    }
    arena_free(&revision->arena);
}
