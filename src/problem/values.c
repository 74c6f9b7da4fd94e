/* The kinds of value that several keys of a problem file take. */
#include "problem/keys.h"

#include "base/file.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

const Expression *read_expression(YamlNode *node, const AxisNames *axes, Arithmetic arithmetic)
{
    const Expression *expression = NULL;
    if (node_expect(node, NODE_TEXT, axes->count ? "an expression" : "a number")) {
        expression = expression_parse(&node->scanner, axes, arithmetic);
    }
    return expression && scanner_expect_end(&node->scanner) ? expression : NULL;
}

bool read_number(YamlNode *node, Arithmetic arithmetic, double low, double high, double *number)
{
    const Expression *expression = read_expression(node, &(AxisNames){0}, arithmetic);
    if (!expression) {
        return false;
    }
    *number = (double)expression_value(expression, &(Shape){0});
    node->scanner.at = node->scanner.text;
    return (*number >= low && *number <= high) ||
           scanner_fail(&node->scanner, "expected a number from %.0f to %.0f", low, high);
}

bool read_identifier(YamlNode *node, const char **name)
{
    if (!node_expect(node, NODE_TEXT, "a name")) {
        return false;
    }
    *name = scanner_name(&node->scanner);
    return (*name && scanner_at_end(&node->scanner)) ||
           scanner_fail(&node->scanner, "a name has only letters, digits and '_'");
}

bool read_truth(YamlNode *node, bool *truth)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(node->scanner.text, spellings[i]) == 0) {
            *truth = i % 2;
            return true;
        }
    }
    return scanner_fail(&node->scanner, "expected true or false");
}

/* C spells some types in several words. */
static bool take_c_type(Scanner *scanner, Type *type)
{
    static const struct {
        const char *words[3];
        Type type;
    } spellings[] = {
        {{"unsigned", "long", "long"}, TYPE_U64},
        {{"unsigned", "long"}, TYPE_U64},
        {{"unsigned", "int"}, TYPE_U32},
        {{"unsigned", "short"}, TYPE_U16},
        {{"unsigned", "char"}, TYPE_U8},
        {{"signed", "char"}, TYPE_I8},
        {{"long", "long"}, TYPE_I64},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        Scanner ahead = *scanner;
        bool matches = true;
        for (size_t word = 0; matches && word < 3 && spellings[i].words[word]; word++) {
            matches = scanner_take_word(&ahead, spellings[i].words[word]);
        }
        if (matches) {
            *scanner = ahead;
            *type = spellings[i].type;
            return true;
        }
    }
    return false;
}

bool read_type(Scanner *scanner, Type *type)
{
    if (take_c_type(scanner, type)) {
        return true;
    }
    static const char *const packages[] = {"torch.", "np.", "numpy.", "tl.", "std::"};
    for (size_t i = 0; i < COUNT_OF(packages); i++) {
        scanner_take(scanner, packages[i]);
    }
    const char *word = scanner_name(scanner);
    if (!word) {
        return scanner_fail(scanner, "expected a type, as in 'in f32 x[n]' or 'i32 n'");
    }
    if (type_find(word, type)) {
        return true;
    }
    const char *names[TYPE_COUNT];
    for (Type each = 0; each < TYPE_COUNT; each++) {
        names[each] = type_info(each)->name;
    }
    scanner_report_unknown(scanner, "type", word, names, TYPE_COUNT);
    return false;
}

bool find_file(Problem *problem, Scanner *scanner, const char *name, const char **path)
{
    Arena *arena = &problem->arena;
    *path = path_join(arena, path_folder(arena, scanner->file), name);
    words_add(arena, &problem->files, *path);
    return path_is_file(*path) || scanner_fail(scanner, "there is no file %s", *path);
}

void note_declaration(Problem *problem, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_sanitize(text, sizeof text);
    Words *list = &problem->declarations;
    *ARENA_PUSH(&problem->arena, list->items, list->count) =
        arena_format(&problem->arena, "%s", text);
}

void add_to_hash(Problem *problem, const void *bytes, size_t size)
{
    Hash layer = hash_bytes(bytes, size);
    Hash both[2] = {problem->hash, layer};
    problem->hash = problem->hash.text[0] ? hash_bytes(both, sizeof both) : layer;
}
