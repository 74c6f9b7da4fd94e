/* A draft as YAML. */
#include "source/draft.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { COMMENT_COLUMN = 44 };

typedef struct {
    Arena *arena;
    Words lines;
} Page;

#define add_line(page, ...)                                                                        \
    words_add((page)->arena, &(page)->lines, arena_format((page)->arena, __VA_ARGS__))

/* Quoted, unless it is plainly safe without. */
static const char *yaml_string(Arena *arena, const char *text)
{
    bool plain = *text && *text != '-';
    Words escaped = {0};
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        plain &= isalnum(byte) || strchr("_-./", byte);
        if (text_starts_with(at, "\xc2\xa0")) { /* unescaped, it would be read as a space */
            words_add(arena, &escaped, "\\_");
            at++;
        } else if (iscntrl(byte) || strchr("\"\\", byte)) {
            words_add(arena, &escaped, arena_format(arena, "\\x%02x", byte));
        } else {
            words_add(arena, &escaped, arena_copy_text(arena, at, 1));
        }
    }
    return plain ? text : arena_format(arena, "\"%s\"", words_join(arena, escaped, ""));
}

static void add_guess(Page *page, const char *line, const char *guessed)
{
    if (*guessed) {
        add_line(page, "%-*s  # guessed: %s", COMMENT_COLUMN, line, guessed);
    } else {
        add_line(page, "%s", line);
    }
}

static const char *role_prefix(Role role)
{
    switch (role) {
    case ROLE_SCALAR: return "";
    case ROLE_IN: return "in ";
    case ROLE_OUT: return "out ";
    case ROLE_ZEROED: return "zeroed ";
    default: return "inout ";
    }
}

static const char *argument_line(Arena *arena, const DraftArgument *argument)
{
    const char *line = arena_format(arena, "  - %s%s %s", role_prefix(argument->role),
                                    type_info(argument->type)->name, argument->name);
    Sizes sizes = argument->sizes;
    if (sizes.count > 0) {
        line = arena_format(arena, "%s[%s]", line,
                            words_join(arena, (Words){sizes.items, (size_t)sizes.count}, ", "));
    }
    return argument->values ? arena_format(arena, "%s %s", line, argument->values) : line;
}

static void add_list(Page *page, const char *key, const Words *words)
{
    Words items = {0};
    for (size_t i = 0; i < words->count; i++) {
        words_add(page->arena, &items, yaml_string(page->arena, words->items[i]));
    }
    if (items.count > 0) {
        add_line(page, "  %s: [%s]", key, words_join(page->arena, items, ", "));
    }
}

static void add_call(Page *page, const Draft *draft)
{
    const char *call = yaml_string(page->arena, draft->call);
    add_guess(page, arena_format(page->arena, "reference_call: %s", call), draft->call_guessed);
    add_guess(page, arena_format(page->arena, "call: %s", call), draft->call_guessed);
    if (draft->include.count + draft->define.count > 0) {
        add_line(page, "build:");
    }
    add_list(page, "include", &draft->include);
    add_list(page, "define", &draft->define);
}

static void add_axes(Page *page, const Draft *draft)
{
    if (draft->axes.count > 0) {
        add_line(page, "axes:");
    }
    for (size_t i = 0; i < draft->axes.count; i++) {
        const char *line =
            arena_format(page->arena, "  %s: {timed: %" PRId64 ", max: %" PRId64 "}",
                         draft->axes.names[i], draft->timed.size[i], draft->largest.size[i]);
        add_guess(page, line, "sizes");
    }
}

char *draft_text(Arena *arena, const Draft *draft, const char *name, const char *reference)
{
    Page page = {.arena = arena};
    add_line(&page, "# Drafted by kernvet init. Check each guess: a candidate is only tried on "
                    "what this file says.");
    add_line(&page, "name: %s", yaml_string(arena, name));
    if (!draft->call && !text_equal(draft->entry, "solve")) {
        add_line(&page, "entry: %s", draft->entry);
    }
    add_axes(&page, draft);
    add_line(&page, "args:");
    for (size_t i = 0; i < draft->argument_count; i++) {
        add_guess(&page, argument_line(arena, &draft->arguments[i]), draft->arguments[i].guessed);
    }
    if (draft->has_float_atomics) {
        add_guess(&page, "deterministic: false", "from float atomics");
    }
    add_line(&page, "reference: %s", yaml_string(arena, reference));
    if (draft->call) {
        add_call(&page, draft);
    }
    return arena_format(arena, "%s\n", words_join(arena, page.lines, "\n"));
}
