#include "tools/session/waivers.h"

#include "base/file.h"
#include "base/text.h"
#include "problem/document.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 1 << 26 };

typedef enum { KEY_KIND, KEY_FILE, KEY_REASON, KEY_LINE, KEY_CODE, KEY_COUNT } Key;

static const char *const keys[KEY_COUNT] = {"kind", "file", "reason", "line", "code"};

static const char *find_file(Arena *arena)
{
    for (const char *folder = current_folder(arena);; folder = path_folder(arena, folder)) {
        const char *path = path_join(arena, folder, WAIVERS_NAME);
        if (path_is_file(path)) {
            return path;
        }
        if (access(path_join(arena, folder, ".git"), F_OK) == 0 ||
            text_equal(folder, path_folder(arena, folder))) {
            return NULL;
        }
    }
}

static bool read_kind(YamlNode *node, FindingKind *kind)
{
    enum { COUNT = FINDING_ASSERTION - FINDING_BOUNDS + 1 };
    const char *names[COUNT];
    for (int i = 0; i < COUNT; i++) {
        names[i] = finding_kind_name((FindingKind)(FINDING_BOUNDS + i));
    }
    size_t choice = 0;
    bool is_known = node_read_choice(node, "kind", names, COUNT, &choice);
    *kind = (FindingKind)(FINDING_BOUNDS + choice);
    return is_known;
}

static bool read_line(YamlNode *node, int *line)
{
    char *end = NULL;
    long number = strtol(node->scanner.text, &end, 10);
    *line = (int)number;
    return (number > 0 && number <= INT_MAX && !*end) ||
           scanner_fail(&node->scanner, "expected the number of a line");
}

/* Unlike a number, this keeps to its statement when the file changes. */
static bool find_line(YamlNode *node, const char *file, int *line)
{
    Scanner *scanner = &node->scanner;
    Arena *arena = scanner->arena;
    const char *path = path_join(arena, path_folder(arena, scanner->file), file);
    const char *text = file_read_text(arena, path, MAX_FILE_BYTES, NULL, &(Error){0});
    if (!text) {
        return scanner_fail(scanner, "cannot read %s, to look for this code", path);
    }
    const char *found = strstr(text, scanner->text);
    if (!found || strstr(found + 1, scanner->text)) {
        return scanner_fail(scanner, "%s has this code %s", file,
                            found ? "more than once" : "nowhere");
    }
    for (*line = 1; text < found; text++) {
        *line += *text == '\n';
    }
    return true;
}

static bool read_waiver(YamlNode *node, ListedWaiver *listed)
{
    YamlNode *values[KEY_COUNT];
    if (!node_expect(node, NODE_MAP, "a waiver with a kind, a file, a line and a reason") ||
        !node_read_keys(node, keys, KEY_COUNT, values)) {
        return false;
    }
    for (Key key = 0; key < KEY_COUNT; key++) {
        if (values[key] && !node_expect(values[key], NODE_TEXT, "text")) {
            return false;
        }
        if (values[key] ? scanner_at_end(&values[key]->scanner) : key <= KEY_REASON) {
            return scanner_fail(&node->scanner, "this waiver needs a %s", keys[key]);
        }
    }
    if (!values[KEY_LINE] == !values[KEY_CODE]) {
        return scanner_fail(&node->scanner, "a waiver needs either a line or its code");
    }
    Waiver *waiver = &listed->waiver;
    const char *file = values[KEY_FILE]->scanner.text;
    text_copy(waiver->file, sizeof waiver->file, text_starts_with(file, "./") ? file + 2 : file);
    listed->reason = values[KEY_REASON]->scanner.text;
    return read_kind(values[KEY_KIND], &waiver->kind) &&
           (values[KEY_LINE] ? read_line(values[KEY_LINE], &waiver->line)
                             : find_line(values[KEY_CODE], file, &waiver->line));
}

/* As when the last waiver has been taken out. */
static bool has_only_comments(const char *text)
{
    while (*(text += strspn(text, " \t\r\n")) == '#') {
        text += strcspn(text, "\n");
    }
    return !*text;
}

bool waivers_read(Arena *arena, const char *path, WaiverList *list, Error *error)
{
    path = path ? path : find_file(arena);
    size_t size = 0;
    const char *text = path ? file_read_text(arena, path, MAX_FILE_BYTES, &size, error) : "";
    if (!text || has_only_comments(text)) {
        return text != NULL;
    }
    YamlNode *root = document_parse(arena, path, text, size, error);
    if (!root || !node_expect(root, NODE_LIST, "a list of waivers")) {
        return false;
    }
    if (root->count > MAX_WAIVERS) {
        return scanner_fail(&root->scanner, "there may be at most %d waivers", MAX_WAIVERS);
    }
    *list = (WaiverList){ARENA_NEW(arena, ListedWaiver, root->count), root->count};
    for (size_t i = 0; i < root->count; i++) {
        if (!read_waiver(root->items[i], &list->items[i])) {
            return false;
        }
    }
    return true;
}

ListedWaiver *waivers_find(const WaiverList *list, const Finding *finding)
{
    const Error *error = &finding->error;
    for (size_t i = 0; i < list->count; i++) {
        if (waiver_covers(&list->items[i].waiver, finding->kind, error->file, error->line)) {
            return &list->items[i];
        }
    }
    return NULL;
}
