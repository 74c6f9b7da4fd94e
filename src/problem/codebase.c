#include "problem/codebase.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Each of these takes one word of `build`. The scanner says where that was written. */
typedef bool AddWord(Recipe *recipe, Scanner *place, const char *word);

static bool add_word(Words *words, const Scanner *place, const char *word)
{
    words_add(place->arena, words, word);
    return true;
}

/* A link keeps its own name and folder, as it does for a compiler. */
static bool add_file(Words *words, Scanner *place, const char *name)
{
    Arena *arena = place->arena;
    const char *path = path_join(arena, path_folder(arena, place->file), name);
    char folder[PATH_MAX];
    return path_is_file(path) && realpath(path_folder(arena, path), folder)
               ? add_word(words, place, path_join(arena, folder, path_name(path)))
               : scanner_fail(place, "there is no file %s", path);
}

static bool add_include(Recipe *recipe, Scanner *place, const char *name)
{
    Arena *arena = place->arena;
    const char *path = path_join(arena, path_folder(arena, place->file), name);
    char real[PATH_MAX];
    return *name && path_is_folder(path) && realpath(path, real)
               ? add_word(&recipe->include, place, arena_format(arena, "%s", real))
               : scanner_fail(place, "there is no folder %s", path);
}

static bool add_define(Recipe *recipe, Scanner *place, const char *word)
{
    return (isalpha((unsigned char)*word) || *word == '_') && !strchr(word, '\n')
               ? add_word(&recipe->define, place, word)
               : scanner_fail(place, "expected NAME or NAME=VALUE, not '%s'", word);
}

static bool add_source(Recipe *recipe, Scanner *place, const char *name)
{
    static const char *const suffixes[] = {".cu", ".c", ".cpp", ".cc", ".cxx"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (text_ends_with(name, suffixes[i])) {
            return add_file(&recipe->sources, place, name);
        }
    }
    return scanner_fail(place, "expected a .cu, .c or .cpp file, not '%s'", name);
}

static bool add_library(Recipe *recipe, Scanner *place, const char *word)
{
    bool is_path = strchr(word, '/') || text_ends_with(word, ".a") || text_ends_with(word, ".o") ||
                   strstr(word, ".so");
    return is_path ? add_file(&recipe->libs, place, word)
                   : add_word(&recipe->libs, place, word + (text_starts_with(word, "-l") ? 2 : 0));
}

static bool is_flag(const char *word, const char *const *names)
{
    size_t length = strcspn(word, "=");
    while (*names && (strlen(*names) != length || !text_starts_with(word, *names))) {
        names++;
    }
    return *names != NULL;
}

#define IS_FLAG(word, ...) is_flag(word, (const char *const[]){__VA_ARGS__, NULL})

/* As they stand in a makefile: several to a string, with -I, -D and -l among them. */
static bool add_flags(Recipe *recipe, Scanner *place, const char *text)
{
    char *rest = arena_format(place->arena, "%s", text);
    bool added = true;
    for (const char *word = NULL; added && (word = strsep(&rest, " \t\n"));) {
        if (IS_FLAG(word, "-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode",
                    "--generate-code", "-o", "-c", "-cudart", "--cudart")) {
            return scanner_fail(place, "leave out %s: kernvet chooses the target and the output",
                                word);
        }
        if (IS_FLAG(word, "-I", "-D", "-l")) {
            return scanner_fail(place, "write %s and its value as one word", word);
        }
        bool is_library = text_starts_with(word, "-l") && !IS_FLAG(word, "-lineinfo");
        if (text_starts_with(word, "-I")) {
            added = add_include(recipe, place, word + 2);
        } else if (text_starts_with(word, "-D")) {
            added = add_define(recipe, place, word + 2);
        } else if (is_library) {
            added = add_library(recipe, place, word);
        } else {
            added = !*word || add_word(&recipe->flags, place, word);
        }
    }
    return added;
}

bool read_build(Problem *problem, YamlNode *node)
{
    static const char *const keys[] = {"include", "define", "flags", "sources", "libs"};
    static AddWord *const add[] = {add_include, add_define, add_flags, add_source, add_library};
    YamlNode *values[COUNT_OF(keys)];
    bool read = node_expect(node, NODE_MAP, "{include: [...], define: [...], flags: [...]}") &&
                node_read_keys(node, keys, COUNT_OF(keys), values);
    for (size_t key = 0; read && key < COUNT_OF(keys); key++) {
        for (size_t i = 0; read && values[key] && i < list_length(values[key]); i++) {
            YamlNode *item = list_item(values[key], i);
            read = node_expect(item, NODE_TEXT, "a word") &&
                   add[key](&problem->recipe, &item->scanner, item->scanner.text);
        }
    }
    return read;
}

static bool read_text_of_call(YamlNode *node, EntryCall *call)
{
    const Scanner *place = &node->scanner;
    *call = (EntryCall){place->text, place->file, path_is_file(place->file) ? place->line : 0};
    return node_expect(node, NODE_TEXT, "a call in quotes, such as \"scale<<<n, 1>>>(x, y)\"");
}

bool read_call(Problem *problem, YamlNode *node)
{
    return read_text_of_call(node, &problem->recipe.call);
}

bool read_baseline_call(Problem *problem, YamlNode *node)
{
    problem->has_baseline_call = true;
    return read_text_of_call(node, &problem->baseline_recipe.call);
}

bool read_reference_call(Problem *problem, YamlNode *node)
{
    return read_text_of_call(node, &problem->reference_recipe.call);
}

static bool add_each(Problem *problem, const char *flag, const Words *words, AddWord *add,
                     Error *error)
{
    Scanner place = {.arena = &problem->arena, .error = error, .file = flag, .text = "", .at = ""};
    bool added = true;
    for (size_t i = 0; added && i < words->count; i++) {
        added = add(&problem->recipe, &place, words->items[i]);
    }
    return added;
}

static Recipe with_call(Recipe recipe, EntryCall call)
{
    recipe.call = call;
    return recipe;
}

bool complete_recipes(Problem *problem, const Overrides *overrides, Error *error)
{
    Recipe *recipe = &problem->recipe;
    recipe->signature = problem;
    recipe->hidden = problem->files;
    if (!add_each(problem, "-I", &overrides->include, add_include, error) ||
        !add_each(problem, "-D", &overrides->define, add_define, error)) {
        return false;
    }
    EntryCall flagged = {overrides->call, "--call", 0};
    EntryCall baseline = recipe->call.text ? recipe->call : flagged;
    if (overrides->baseline_call) {
        baseline = (EntryCall){overrides->baseline_call, "--baseline-call", 0};
    } else if (problem->has_baseline_call) {
        baseline = problem->baseline_recipe.call;
    }
    problem->has_baseline_call |= overrides->baseline_call != NULL;
    problem->baseline_recipe = with_call(*recipe, baseline);
    problem->reference_recipe = problem->reference_recipe.call.text
                                    ? with_call(*recipe, problem->reference_recipe.call)
                                    : problem_plain_recipe(problem);
    problem->reference_recipe.use = USE_REFERENCE;
    recipe->call = flagged.text ? flagged : recipe->call;
    recipe->forbid_library = overrides->forbid_library;
    recipe->is_discarded = overrides->discard_build;
    recipe->is_candidates = true;
    return true;
}

static void drop_source(Arena *arena, Recipe *recipe, const char *source)
{
    Words kept = {0};
    for (size_t i = 0; i < recipe->sources.count; i++) {
        if (!path_same_file(recipe->sources.items[i], source)) {
            words_add(arena, &kept, recipe->sources.items[i]);
        }
    }
    recipe->sources = kept;
}

void keep_candidate_apart(Problem *problem, const char *candidate)
{
    drop_source(&problem->arena, &problem->reference_recipe, candidate);
    drop_source(&problem->arena, &problem->baseline_recipe, candidate);
}
