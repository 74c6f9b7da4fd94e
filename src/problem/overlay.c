/* `extends` and --declare: layers of keys, of which the upper ones win. */
#include "problem/keys.h"

#include "base/file.h"
#include "base/text.h"
#include "problem/catalogue.h"

#include <ctype.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_LAYERS = 16, MAX_KEY_DEPTH = 3 };

static YamlNode **find_value(const YamlNode *map, const char *key)
{
    for (size_t i = 0; map->kind == NODE_MAP && i + 1 < map->count; i += 2) {
        if (text_equal(map->items[i]->scanner.text, key)) {
            return &map->items[i + 1];
        }
    }
    return NULL;
}

static void add_item(YamlNode *node, YamlNode *item)
{
    *ARENA_PUSH(node->scanner.arena, node->items, node->count) = item;
}

/* An alias may share a node, so none is changed in place. */
static YamlNode *copy_node(const YamlNode *node)
{
    YamlNode *copy = ARENA_NEW(node->scanner.arena, YamlNode, 1);
    *copy = (YamlNode){.kind = node->kind, .scanner = node->scanner};
    for (size_t i = 0; i < node->count; i++) {
        add_item(copy, node->items[i]);
    }
    return copy;
}

/* The name is the last word before the sizes or the values. */
static bool line_declares(const char *line, const char *name)
{
    const char *within = strstr(line, " within");
    size_t end = MIN(strcspn(line, "[=~"), within ? (size_t)(within - line) : SIZE_MAX);
    while (end > 0 && isspace((unsigned char)line[end - 1])) {
        end--;
    }
    size_t length = strlen(name);
    return end > length && isspace((unsigned char)line[end - length - 1]) &&
           strncmp(line + end - length, name, length) == 0;
}

/* Over a list of arguments, a map replaces the lines that it names. */
static YamlNode *replace_arguments(const YamlNode *list, YamlNode *lines)
{
    YamlNode *merged = copy_node(list);
    for (size_t i = 0; i + 1 < lines->count; i += 2) {
        Scanner *name = &lines->items[i]->scanner;
        size_t at = 0;
        while (at < merged->count && !line_declares(merged->items[at]->scanner.text, name->text)) {
            at++;
        }
        if (at == merged->count) {
            scanner_report(name, "no argument is named '%s'", name->text);
            return NULL;
        }
        merged->items[at] = lines->items[i + 1];
    }
    return merged;
}

/* Maps merge key by key, as deep as a problem's keys go. Anything else is replaced. */
static YamlNode *merge(const YamlNode *lower, YamlNode *upper, int depth)
{
    if (lower->kind != NODE_MAP || upper->kind != NODE_MAP || depth == MAX_KEY_DEPTH) {
        return upper;
    }
    YamlNode *merged = copy_node(lower);
    for (size_t i = 0; i + 1 < upper->count; i += 2) {
        const char *key = upper->items[i]->scanner.text;
        YamlNode *value = upper->items[i + 1];
        YamlNode **old = find_value(merged, key);
        if (!old) {
            add_item(merged, upper->items[i]);
            add_item(merged, value);
            continue;
        }
        bool by_name = depth == 0 && text_equal(key, "args") && value->kind == NODE_MAP &&
                       (*old)->kind == NODE_LIST;
        *old = by_name ? replace_arguments(*old, value) : merge(*old, value, depth + 1);
        if (!*old) {
            return NULL;
        }
    }
    return merged;
}

static YamlNode *read_file_layers(Problem *problem, const Overrides *overrides, const char *path,
                                  int layers, Error *error);

static YamlNode *read_extended(Problem *problem, const Overrides *overrides, YamlNode *node,
                               int layers, Error *error)
{
    Arena *arena = &problem->arena;
    Scanner *scanner = &node->scanner;
    if (!node_expect(node, NODE_TEXT, "a problem's file, folder or name")) {
        return NULL;
    }
    const char *beside = path_join(arena, path_folder(arena, scanner->file), scanner->text);
    const char *path = find_problem_file(arena, beside);
    const char *built_in = path_is_file(path) ? NULL : catalogue_find(arena, scanner->text, error);
    path = built_in ? find_problem_file(arena, built_in) : path;
    if (!path_is_file(path)) {
        scanner_report(scanner, "there is no problem %s", beside);
        return NULL;
    }
    if (layers == MAX_LAYERS) {
        scanner_report(scanner, "'extends' goes round in a circle, or over %d files deep",
                       MAX_LAYERS);
        return NULL;
    }
    return read_file_layers(problem, overrides, path, layers + 1, error);
}

static YamlNode *read_file_layers(Problem *problem, const Overrides *overrides, const char *path,
                                  int layers, Error *error)
{
    Arena *arena = &problem->arena;
    if (overrides->translate && is_peer_format(arena, path)) {
        words_add(arena, &problem->files, path);
        path = problem->document = overrides->translate(arena, path, overrides, error);
    }
    size_t size = 0;
    const char *bytes = path ? file_read(arena, path, MAX_FILE_BYTES, &size, error) : NULL;
    YamlNode *root = bytes ? document_parse(arena, path, bytes, size, error) : NULL;
    if (!root || !node_expect(root, NODE_MAP, "keys such as 'axes:', 'args:' and 'reference:'")) {
        return NULL;
    }
    add_to_hash(problem, bytes, size);
    words_add(arena, &problem->files, path);
    YamlNode **extended = find_value(root, "extends");
    if (!extended) {
        return root;
    }
    YamlNode *lower = read_extended(problem, overrides, *extended, layers, error);
    return lower ? merge(lower, root, 0) : NULL;
}

static YamlNode *new_text(const Scanner *place, const char *text, size_t length)
{
    YamlNode *node = ARENA_NEW(place->arena, YamlNode, 1);
    node->scanner = *place;
    node->scanner.text = node->scanner.at = arena_copy_text(place->arena, text, length);
    return node;
}

/* "axes.n.multiple" and a value become {axes: {n: {multiple: value}}}. */
static YamlNode *nest(const Scanner *place, const char *key, size_t length, YamlNode *value)
{
    for (;;) {
        const char *dot = memrchr(key, '.', length);
        const char *last = dot ? dot + 1 : key;
        YamlNode *map = new_text(place, "", 0);
        map->kind = NODE_MAP;
        add_item(map, new_text(place, last, length - (size_t)(last - key)));
        add_item(map, value);
        if (!dot) {
            return map;
        }
        value = map;
        length = (size_t)(dot - key);
    }
}

/* A value in brackets or braces is YAML. Any other is taken as it is, and needs no quotes. */
static YamlNode *read_declared(Problem *problem, const char *declared, Error *error)
{
    Scanner place = {
        .arena = &problem->arena, .error = error, .file = "--declare", .text = "", .at = ""};
    size_t length = strcspn(declared, "=");
    if (!declared[length] || text_starts_with(declared, "extends=")) {
        error_format(error, ERROR_INPUT,
                     "--declare takes KEY=VALUE for any key but 'extends', as in precision=tf32");
        return NULL;
    }
    add_to_hash(problem, declared, strlen(declared));
    const char *text = declared + length + 1;
    YamlNode *value = *text == '[' || *text == '{'
                          ? document_parse(place.arena, place.file, text, strlen(text), error)
                          : new_text(&place, text, strlen(text));
    return value ? nest(&place, declared, length, value) : NULL;
}

YamlNode *read_layers(Problem *problem, const Overrides *overrides, Error *error)
{
    const Words *declared = &overrides->declared;
    YamlNode *root = read_file_layers(problem, overrides, problem->path, 1, error);
    for (size_t i = 0; root && i < declared->count; i++) {
        YamlNode *layer = read_declared(problem, declared->items[i], error);
        root = layer ? merge(root, layer, 0) : NULL;
    }
    return root;
}
