#include "tools/batch/fingerprint.h"

#include "base/file.h"
#include "base/text.h"
#include "problem/problem.h"
#include "run/build/revision.h"
#include "tools/report/export.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT_BYTES = 1 << 26, MAX_NAME_BYTES = 1024 };

typedef struct {
    Arena arena;
    Hash hash;
    Words folders; /* that are searched for headers */
    Words files;   /* in the order in which they were found */
    json_t *seen;  /* real paths */
} Survey;

static void mix(Survey *survey, const char *text)
{
    Hash pair[] = {survey->hash, hash_bytes(text, strlen(text))};
    survey->hash = hash_bytes(pair, sizeof pair);
}

static bool is_new(Survey *survey, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && !json_object_get(survey->seen, real) &&
           json_object_set_new_nocheck(survey->seen, real, json_null()) == 0;
}

static void add_file(Survey *survey, const char *path)
{
    if (path_is_file(path) && is_new(survey, path)) {
        words_add(&survey->arena, &survey->files, arena_format(&survey->arena, "%s", path));
    }
}

/*
 * Any module of a package can be imported by a name that no text holds whole. A folder that is no
 * package may hold results as well, so there only sources count.
 */
static void add_package(Survey *survey, const char *folder)
{
    static const char *const endings[] = {".py", ".cu", ".cuh", ".cpp", ".cc", ".c", ".h", ".hpp"};
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/__init__.py", folder);
    bool is_package = path_is_file(path);
    struct dirent **entries = NULL;
    int count = path_is_folder(folder) && is_new(survey, folder)
                    ? scandir(folder, &entries, NULL, alphasort)
                    : 0;
    for (int i = 0; i < count; i++) {
        text_format(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        bool counts = is_package;
        for (size_t ending = 0; ending < COUNT_OF(endings); ending++) {
            counts |= text_ends_with(path, endings[ending]);
        }
        if (*entries[i]->d_name != '.' && counts) {
            add_file(survey, path);
        }
        if (*entries[i]->d_name != '.' && is_package) {
            add_package(survey, path);
        }
        free(entries[i]);
    }
    free(entries);
}

static void add_named(Survey *survey, const char *folder, const char *name)
{
    char path[PATH_MAX];
    for (size_t i = 0; i <= survey->folders.count; i++) {
        const char *start = i == 0 ? folder : survey->folders.items[i - 1];
        text_format(path, sizeof path, "%s/%s", *name == '/' ? "" : start, name);
        add_file(survey, path);
    }
}

/* In a.b.c, any of the three may be the module. */
static void add_imported(Survey *survey, const char *folder, char *name)
{
    char path[PATH_MAX];
    text_copy(path, sizeof path, folder);
    for (const char *part = NULL; (part = strsep(&name, ".")) && *part;) {
        text_append(path, sizeof path, "/%s", part);
        add_package(survey, path);
        char module[PATH_MAX];
        text_format(module, sizeof module, "%s.py", path);
        add_file(survey, module);
    }
}

static void follow_quoted(Survey *survey, const char *folder, const char *text)
{
    for (const char *at = text; (at = strpbrk(at, "\"'<"));) {
        char closer = *at == '<' ? '>' : *at;
        size_t length = strcspn(++at, (const char[]){closer, '\n', '\0'});
        if (at[length] == closer && length < MAX_NAME_BYTES) {
            char name[MAX_NAME_BYTES];
            text_copy(name, length + 1, at);
            add_named(survey, folder, name);
        }
    }
}

static bool is_in_name(unsigned char letter)
{
    return isalnum(letter) || letter >= 0x80 || (letter && strchr("_.+/-", letter));
}

static void follow_words(Survey *survey, const char *folder, const char *text, bool is_python)
{
    while (*text) {
        size_t length = 0;
        while (is_in_name((unsigned char)text[length])) {
            length++;
        }
        char name[MAX_NAME_BYTES];
        text_format(name, sizeof name, "%.*s", (int)length, text);
        if (length > 0 && is_python && *name != '/') {
            add_imported(survey, folder, name);
        } else if (length > 0) {
            add_named(survey, folder, name);
        }
        text += length > 0 ? length : 1;
    }
}

static void follow(Survey *survey, const char *path, const char *text)
{
    const char *folder = path_folder(&survey->arena, path);
    bool is_python = text_ends_with(path, ".py");
    follow_quoted(survey, folder, text);
    if (is_python || text_ends_with(path, ".yaml") || text_ends_with(path, ".yml")) {
        follow_words(survey, folder, text, is_python);
    }
}

static void read_file(Survey *survey, const char *path)
{
    Hash contents = {0};
    hash_file(path, &contents, &(Error){0});
    mix(survey, path_name(path));
    mix(survey, contents.text);
    Arena arena = {0};
    const char *text = file_read_text(&arena, path, MAX_TEXT_BYTES, NULL, &(Error){0});
    if (text) {
        follow(survey, path, text);
    }
    arena_free(&arena);
}

static void add_value(Survey *survey, const Job *job, const char *value)
{
    if (text_starts_with(value, REVISION_PREFIX)) {
        mix(survey, revision_commit(&survey->arena, value, job->candidate));
    } else if (path_is_folder(value)) {
        words_add(&survey->arena, &survey->folders, value);
    } else {
        add_file(survey, value);
    }
}

/* As in "-Iheaders", "--baseline=old.cu" and "--declare=build.sources=[a.cu, b.cu]". */
static void add_flag(Survey *survey, const Job *job, const char *flag)
{
    mix(survey, flag);
    add_value(survey, job, text_starts_with(flag, "-I") ? flag + 2 : flag);
    for (const char *at = flag; (at = strchr(at, '='));) {
        add_value(survey, job, ++at);
    }
    char *rest = arena_format(&survey->arena, "%s", flag);
    for (const char *word = NULL; (word = strsep(&rest, "[]{}, \"'"));) {
        if (rest) {
            add_value(survey, job, word);
        }
    }
}

/* A peer's format is taken as it stands: to translate it would need Python, and take seconds. */
static const char *leave_untranslated(Arena *arena, const char *path, const Overrides *overrides,
                                      Error *error)
{
    (void)arena;
    (void)overrides;
    error_format(error, ERROR_UNSUPPORTED, "%s is not translated", path);
    return NULL;
}

bool job_load_problem(Problem *problem, const Job *job)
{
    return problem_load_with(problem, job->problem, &(Overrides){.translate = leave_untranslated},
                             &(Error){0});
}

/* One that does not load has listed the files up to the fault. */
static void add_problem(Survey *survey, const Job *job)
{
    Problem problem;
    job_load_problem(&problem, job);
    const Recipe *recipe = &problem.recipe;
    const Words lists[] = {problem.files, recipe->sources, recipe->libs};
    add_file(survey, problem.path ? problem.path : job->problem);
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            const char *path = lists[list].items[i];
            add_file(survey, path);
            if (text_ends_with(path, ".json")) {
                add_file(survey, export_workloads_of(&survey->arena, path));
            }
        }
    }
    for (size_t i = 0; i < recipe->include.count; i++) {
        words_add(&survey->arena, &survey->folders,
                  arena_format(&survey->arena, "%s", recipe->include.items[i]));
    }
    problem_free(&problem);
}

/* Which file plays which part matters as well as what they hold. */
static void mix_part(Survey *survey, const char *path)
{
    Hash contents = {0};
    hash_file(path, &contents, &(Error){0});
    mix(survey, contents.text);
    add_file(survey, path);
}

static void add_job(Survey *survey, const Job *job)
{
    for (size_t i = 0; i < job->flags.count; i++) {
        add_flag(survey, job, job->flags.items[i]);
    }
    add_problem(survey, job);
    for (size_t i = 0; i < job->files.count; i++) {
        mix_part(survey, job->files.items[i]);
    }
    mix(survey, path_name(job->candidate));
    if (job->source) {
        mix(survey, job->source);
        follow_quoted(survey, "/nonexistent", job->source);
    } else {
        mix_part(survey, job->candidate);
    }
    for (size_t i = 0; i < survey->files.count; i++) {
        read_file(survey, survey->files.items[i]);
    }
}

Hash job_fingerprint(const Job *job)
{
    Survey survey = {.seen = json_object()};
    if (job->fault) {
        mix(&survey, job->fault);
    } else {
        add_job(&survey, job);
    }
    json_decref(survey.seen);
    arena_free(&survey.arena);
    return survey.hash;
}

Words job_files(Arena *arena, const Job *job)
{
    Survey survey = {.seen = json_object()};
    add_job(&survey, job);
    Words files = {0};
    for (size_t i = 0; i < survey.files.count; i++) {
        words_add(arena, &files, arena_format(arena, "%s", survey.files.items[i]));
    }
    json_decref(survey.seen);
    arena_free(&survey.arena);
    return files;
}
