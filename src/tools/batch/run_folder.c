/* The jobs of a KernelBench run folder, in its old layout and its new one. */
#include "tools/batch/manifest.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

/* The number after `word` and an optional underscore; 0 if there is none. */
static long number_after(const char *text, const char *word)
{
    const char *at = strstr(text, word);
    return at ? strtol(at + strlen(word) + (at[strlen(word)] == '_'), NULL, 10) : 0;
}

static const char *find_numbered(Arena *arena, const char *folder, long number)
{
    const char *start = arena_format(arena, "%ld_", number);
    const char *found = NULL;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry = NULL; listing && !found && (entry = readdir(listing));) {
        if (text_starts_with(entry->d_name, start) && text_ends_with(entry->d_name, ".py")) {
            found = path_join(arena, folder, entry->d_name);
        }
    }
    if (listing) {
        closedir(listing);
    }
    return found;
}

/* `problems` is a checkout, its KernelBench folder, or one level's. A miss fails its own job. */
static const char *find_problem(Arena *arena, const char *problems, long level, long number)
{
    long own_level = number_after(path_name(problems), "level");
    const char *folders[] = {arena_format(arena, "%s/KernelBench/level%ld", problems, level),
                             arena_format(arena, "%s/level%ld", problems, level),
                             level && own_level && level != own_level ? "" : problems};
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(folders); i++) {
        found = find_numbered(arena, folders[i], number);
    }
    if (found) {
        return found;
    }
    return arena_format(arena, "%s/%ld_*.py", folders[level ? 1 : 2], number);
}

static void list_one(FILE *lines, const char *folder, const char *name, const char *problems)
{
    Arena arena = {0};
    long level = number_after(name, "level");
    level = level ? level : number_after(folder, "level"); /* the old names do not say */
    json_t *job =
        json_pack("{s:s#, s:s, s:s}", "id", name, (int)(strlen(name) - strlen("_kernel.py")),
                  "problem", find_problem(&arena, problems, level, number_after(name, "problem")),
                  "candidate", path_join(&arena, folder, name));
    if (!job || json_dumpf(job, lines, 0) != 0) {
        fputs("\"a path is not UTF-8\"", lines);
    }
    fputc('\n', lines);
    json_decref(job);
    arena_free(&arena);
}

static int is_kernel(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, "_kernel.py") &&
           number_after(entry->d_name, "problem") > 0;
}

bool run_folder_list(FILE *lines, const char *folder, const char *problems, Error *error)
{
    if (!path_is_folder(problems)) {
        return error_set(error, ERROR_INPUT, "--problems: there is no folder %s", problems);
    }
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_kernel, versionsort);
    for (int i = 0; i < count; i++) {
        list_one(lines, folder, entries[i]->d_name, problems);
        free(entries[i]);
    }
    free(entries);
    return count > 0 ||
           error_set(error, ERROR_INPUT,
                     "%s has no file named like level_1_problem_2_sample_0_kernel.py or "
                     "problem_2_kernel.py",
                     folder);
}
