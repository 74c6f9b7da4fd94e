#include "problem/document.h"

#include "base/text.h"
#include "contract/signature.h"

#include <string.h>
#include <yaml.h>

enum {
    MAX_DEPTH = 16,
    MAX_ITEMS = 2 * MAX_ARGUMENTS,
    MAX_NODES = 8 * MAX_ARGUMENTS,
    MAX_DIRECTIVES = 256
};

typedef struct {
    const char *name;
    YamlNode *node;
} Anchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    Scanner here; /* at the current event */
    const char *bytes;
    Anchor *anchors;
    size_t anchor_count;
    size_t node_count;
} Reader;

static const char *next_line(const char *line)
{
    line += strcspn(line, "\r\n");
    return line + text_starts_with(line, "\r\n") + (*line != '\0');
}

static bool is_indented_with(const char *line, char blank)
{
    size_t indent = strspn(line, " \t");
    return !strchr("#\r\n", line[indent]) && memchr(line, blank, indent);
}

/*
 * Undoes, with no change to lines or columns, what a web page, a chat or an editor does to YAML:
 * non-breaking spaces, a Markdown fence, and tabs, unless spaces indent too and leave their width
 * in doubt. A file with a NUL is left for the parser to refuse.
 */
static char *tidy(Arena *arena, const char *bytes, size_t *size)
{
    char *text = arena_copy_text(arena, bytes, *size);
    if (strlen(text) < *size) {
        return text;
    }
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool unbreakable = text_starts_with(at, "\xc2\xa0");
        at += unbreakable;
        *out++ = unbreakable ? ' ' : *at;
    }
    *out = '\0';
    *size = (size_t)(out - text);
    bool has_spaces = false;
    for (const char *line = text; *line; line = next_line(line)) {
        has_spaces |= is_indented_with(line, ' ');
    }
    for (char *line = text; *line; line += next_line(line) - line) {
        if (text_starts_with(line, "```")) {
            *line = '#';
        } else if (!has_spaces || !is_indented_with(line, '\t')) {
            memset(line, ' ', strspn(line, " \t"));
        }
    }
    return text;
}

/* The parser's time grows with the square of their number. */
static size_t count_directives(const char *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i + 1 < size; i++) {
        count += bytes[i] == '%' && bytes[i + 1] == 'T';
    }
    return count;
}

static void report_syntax(Reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    Scanner *here = &reader->here;
    if (!parser->problem) {
        error_format(here->error, ERROR_RESOURCES, "out of memory");
        return;
    }
    here->line = (int)parser->problem_mark.line + 1;
    here->column = (int)parser->problem_mark.column + 1;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++) {
        here->column = reader->bytes[i] == '\n' ? 1 : here->column + 1;
        here->line += reader->bytes[i] == '\n';
    }
    const char *line = reader->bytes;
    for (int number = 1; number < here->line && *line; number++) {
        line = next_line(line);
    }
    if (is_indented_with(line, '\t')) {
        scanner_report(here, "this line is indented with a tab and others with spaces; use spaces");
        return;
    }
    scanner_report(here, "not valid YAML: %s%s%s", parser->problem, parser->context ? " " : "",
                   parser->context ? parser->context : "");
}

static bool advance(Reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event)) {
        report_syntax(reader);
        return false;
    }
    reader->here.line = (int)reader->event.start_mark.line + 1;
    reader->here.column = (int)reader->event.start_mark.column + 1;
    return true;
}

static YamlNode *read_node(Reader *reader, int depth);

static bool has_key(const YamlNode *map, const YamlNode *key)
{
    for (size_t i = 0; i < map->count; i += 2) {
        if (text_equal(map->items[i]->scanner.text, key->scanner.text)) {
            return true;
        }
    }
    return false;
}

static bool read_items(Reader *reader, YamlNode *node, int depth)
{
    while (advance(reader)) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT) {
            return true;
        }
        if (depth == MAX_DEPTH || node->count == MAX_ITEMS) {
            return scanner_fail(&reader->here, "beyond the limit of %d levels and %d items each",
                                MAX_DEPTH, MAX_ITEMS);
        }
        if (++reader->node_count > MAX_NODES) {
            return scanner_fail(&reader->here, "beyond the limit of %d items in all", MAX_NODES);
        }
        YamlNode *item = read_node(reader, depth + 1);
        if (!item) {
            return false;
        }
        if (node->kind == NODE_MAP && node->count % 2 == 0 && has_key(node, item)) {
            return scanner_fail(&item->scanner, "'%s' is given twice", item->scanner.text);
        }
        *ARENA_PUSH(reader->here.arena, node->items, node->count) = item;
    }
    return false;
}

static YamlNode *find_anchor(Reader *reader, const char *name)
{
    for (size_t i = reader->anchor_count; i-- > 0;) {
        if (text_equal(reader->anchors[i].name, name)) {
            return reader->anchors[i].node;
        }
    }
    scanner_report(&reader->here, "no anchor is named '%s'", name);
    return NULL;
}

static YamlNode *read_node(Reader *reader, int depth)
{
    const yaml_event_t *event = &reader->event;
    Arena *arena = reader->here.arena;
    if (event->type == YAML_ALIAS_EVENT) {
        return find_anchor(reader, (const char *)event->data.alias.anchor);
    }
    YamlNode *node = ARENA_NEW(arena, YamlNode, 1);
    node->scanner = reader->here;
    /* Every kind of node's event begins with its anchor. */
    const char *anchor = (const char *)event->data.scalar.anchor;
    anchor = anchor ? arena_format(arena, "%s", anchor) : NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        node->scanner.text = node->scanner.at = arena_format(arena, "%s", event->data.scalar.value);
        node->scanner.column += event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
        if (strlen(node->scanner.text) != event->data.scalar.length) {
            scanner_report(&node->scanner, "the text holds a NUL character");
            return NULL;
        }
    } else {
        node->kind = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
        if (!read_items(reader, node, depth)) {
            return NULL;
        }
    }
    if (anchor) {
        *ARENA_PUSH(arena, reader->anchors, reader->anchor_count) = (Anchor){anchor, node};
    }
    return node;
}

/* Skips the marks between documents, and the empty document that a final "---" begins. */
static bool advance_to_content(Reader *reader)
{
    while (advance(reader)) {
        const yaml_event_t *event = &reader->event;
        bool empty = event->type == YAML_SCALAR_EVENT && event->data.scalar.length == 0;
        if (!empty && event->type != YAML_STREAM_START_EVENT &&
            event->type != YAML_DOCUMENT_START_EVENT && event->type != YAML_DOCUMENT_END_EVENT) {
            return true;
        }
    }
    return false;
}

static YamlNode *read_stream(Reader *reader)
{
    if (!advance_to_content(reader)) {
        return NULL;
    }
    if (reader->event.type == YAML_STREAM_END_EVENT) {
        scanner_report(&reader->here, "the file is empty");
        return NULL;
    }
    YamlNode *root = read_node(reader, 0);
    if (!root || !advance_to_content(reader)) {
        return NULL;
    }
    if (reader->event.type != YAML_STREAM_END_EVENT) {
        scanner_report(&reader->here, "the file holds a second YAML document");
        return NULL;
    }
    return root;
}

YamlNode *document_parse(Arena *arena, const char *file, const char *bytes, size_t size,
                         Error *error)
{
    bytes = text_decode(arena, bytes, &size);
    bytes = tidy(arena, bytes, &size);
    Reader reader = {.here = {.arena = arena, .error = error, .file = file, .text = ""},
                     .bytes = bytes};
    reader.here.at = reader.here.text;
    if (count_directives(bytes, size) > MAX_DIRECTIVES) {
        reader.here.line = reader.here.column = 1;
        scanner_report(&reader.here, "beyond the limit of %d %%TAG directives", MAX_DIRECTIVES);
        return NULL;
    }
    if (!yaml_parser_initialize(&reader.parser)) {
        error_format(error, ERROR_RESOURCES, "out of memory");
        return NULL;
    }
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)bytes, size);
    YamlNode *root = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}

bool node_expect(YamlNode *node, NodeKind kind, const char *what)
{
    node->scanner.at = node->scanner.text; /* an alias may bring a node back */
    return (node->kind == kind && (kind != NODE_TEXT || *node->scanner.text)) ||
           scanner_fail(&node->scanner, "expected %s", what);
}

bool node_read_choice(YamlNode *node, const char *what, const char *const *names, size_t count,
                      size_t *choice)
{
    Scanner scanner = node->scanner;
    for (*choice = 0; *choice < count; ++*choice) {
        if (text_equal(scanner.text, names[*choice])) {
            return true;
        }
    }
    scanner.at = scanner.text + strlen(scanner.text);
    scanner_report_unknown(&scanner, what, scanner.text, names, count);
    return false;
}

bool node_read_keys(YamlNode *map, const char *const *keys, size_t count, YamlNode **values)
{
    for (size_t i = 0; i < count; i++) {
        values[i] = NULL;
    }
    for (size_t i = 0; i + 1 < map->count; i += 2) {
        size_t key = 0;
        if (!node_read_choice(map->items[i], "key", keys, count, &key)) {
            return false;
        }
        values[key] = map->items[i + 1];
    }
    return true;
}
