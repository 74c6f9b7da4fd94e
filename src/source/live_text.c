#include "source/live_text.h"

#include "base/text.h"
#include "source/tokens.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

static void blank(char *begin, const char *end)
{
    for (; begin < end; begin++) {
        *begin = *begin == '\n' ? '\n' : ' ';
    }
}

static char *end_of_line(char *at)
{
    return at + strcspn(at, "\n");
}

/* What follows the "#" of a directive; an empty text for any other line. */
static const char *directive_of(const char *line)
{
    line += strspn(line, " \t");
    return *line == '#' ? line + 1 + strspn(line + 1, " \t") : "";
}

static bool is_if_zero(const char *directive)
{
    if (!text_starts_with(directive, "if ")) {
        return false;
    }
    const char *condition = directive + 2 + strspn(directive + 2, " \t");
    return *condition == '0' && strchr("\r\n", condition[1 + strspn(condition + 1, " \t")]);
}

static void blank_if_zero(char *line, const char *end)
{
    for (int depth = 0; line < end; line = end_of_line(line) + 1) {
        const char *directive = directive_of(line);
        if (text_starts_with(directive, "if") && (depth > 0 || is_if_zero(directive))) {
            depth++;
        } else if (depth > 0 && (text_starts_with(directive, "endif") ||
                                 (depth == 1 && text_starts_with(directive, "el")))) {
            depth--;
        } else if (depth > 0 && end_of_line(line) <= end) {
            blank(line, end_of_line(line));
        }
    }
}

char *live_text_of_c(Arena *arena, const char *text, size_t size)
{
    char *code = tokens_without_comments(arena, text, size);
    blank_if_zero(code, code + strlen(code));
    return code;
}

/* Where a C comment ends, or NULL. In a Python string a line may end with an escape. */
static char *end_of_comment(char *at, char *end)
{
    if (text_starts_with(at, "/*")) {
        char *close = memmem(at, (size_t)(end - at), "*/", 2);
        return close ? close + 2 : NULL;
    }
    if (!text_starts_with(at, "//")) {
        return NULL;
    }
    while (at < end && *at != '\n' && !text_starts_with(at, "\\n")) {
        at++;
    }
    return at;
}

static void thin_string(char *begin, char *end)
{
    for (char *at = begin; at < end; at++) {
        char *after = end_of_comment(at, end);
        blank(at, after ? after : at);
    }
    blank_if_zero(begin, end);
}

/* Returns what follows the string whose first quote is here. */
static char *pass_string(char *at)
{
    size_t quotes = at[1] == *at && at[2] == *at ? 3 : 1;
    char *end = at + quotes;
    while (*end && strncmp(end, at, quotes) != 0 && (quotes == 3 || *end != '\n')) {
        end += *end == '\\' && end[1] ? 2 : 1;
    }
    bool is_closed = *end == *at;
    thin_string(at + quotes, end);
    return is_closed ? end + quotes : end;
}

/* Returns the end of a line and of those that continue it. `is_bare` says if it has only strings.
 */
static char *pass_statement(char *at, bool *is_bare)
{
    *is_bare = true;
    for (int depth = 0; *at && (*at != '\n' || depth > 0);) {
        if (*at == '#') {
            blank(at, end_of_line(at));
        } else if (*at == '"' || *at == '\'') {
            at = pass_string(at);
        } else {
            bool is_prefix = strchr("rRuU", *at) && (at[1] == '"' || at[1] == '\'');
            *is_bare &= is_prefix || isspace((unsigned char)*at);
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            at += *at == '\\' && at[1] ? 2 : 1;
        }
    }
    return at;
}

/* A candidate is imported, and so is never the main module. */
static bool opens_dead_block(const char *statement)
{
    static const char *const openings[] = {
        "if False:", "if 0:", "if __name__ == \"__main__\":", "if __name__ == '__main__':"};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (text_starts_with(statement, openings[i])) {
            return true;
        }
    }
    return false;
}

char *live_text_of_python(Arena *arena, const char *text, size_t size)
{
    char *code = arena_copy_text(arena, text, size);
    size_t dead_indent = SIZE_MAX; /* of the condition, within a dead block */
    for (char *line = code; *line; line += *line == '\n') {
        size_t indent = strspn(line, " \t");
        bool is_bare = false;
        char *end = pass_statement(line, &is_bare);
        if (!is_bare && indent <= dead_indent) {
            dead_indent = opens_dead_block(line + indent) ? indent : SIZE_MAX;
        }
        if (is_bare || dead_indent != SIZE_MAX) {
            blank(line, end);
        }
        line = end;
    }
    return code;
}
