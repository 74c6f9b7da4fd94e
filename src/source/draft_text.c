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

static const char *name_guesses(Arena *arena, unsigned guessed)
{
    static const char *const names[] = {"type",  "value",          "role",
                                        "sizes", "order of sizes", "range"};
    Words words = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (guessed >> i & 1) {
            words_add(arena, &words, names[i]);
        }
    }
    return words_join(arena, words, ", ");
}

static const char *argument_line(Arena *arena, const DraftArgument *argument)
{
    const char *role =
        argument->role == ROLE_SCALAR ? "" : arena_format(arena, "%s ", role_name(argument->role));
    const char *line =
        arena_format(arena, "  - %s%s %s", role, type_info(argument->type)->name, argument->name);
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

static void add_axis(Page *page, const Draft *draft, size_t axis)
{
    int64_t least = draft->least.size[axis];
    int64_t multiple = draft->multiple.size[axis];
    const char *name = draft->axes.names[axis];
    if (draft->keeps_first_shape || least == draft->largest.size[axis]) {
        add_line(page, "  %s: %" PRId64, name, draft->timed.size[axis]);
        return;
    }
    char limits[80] = "";
    if (least > MAX(multiple, 1)) {
        text_append(limits, sizeof limits, ", min: %" PRId64, least);
    }
    text_append(limits, sizeof limits, ", max: %" PRId64, draft->largest.size[axis]);
    if (multiple > 1) {
        text_append(limits, sizeof limits, ", multiple: %" PRId64, multiple);
    }
    add_guess(page,
              arena_format(page->arena, "  %s: {timed: %" PRId64 "%s}", name,
                           draft->timed.size[axis], limits),
              multiple ? "timed, max" : "sizes");
}

static void add_axes(Page *page, const Draft *draft)
{
    if (draft->keeps_first_shape) {
        add_line(page, "# The reference keeps something of its first call, so it has one shape.");
    }
    if (draft->axes.count > 0) {
        add_line(page, "axes:");
    }
    for (size_t i = 0; i < draft->axes.count; i++) {
        add_axis(page, draft, i);
    }
}

static void add_notes(Page *page, const Draft *draft)
{
    for (size_t i = 0; i < draft->notes.count; i++) {
        char *rest = arena_format(page->arena, "%s", draft->notes.items[i]);
        for (const char *line = NULL; (line = strsep(&rest, "\n"));) {
            add_line(page, "# %s", line);
        }
    }
    if (draft->architecture) {
        add_line(page, "# Verify with --arch sm_%d.", draft->architecture);
    }
}

char *draft_text(Arena *arena, const Draft *draft, const char *name, const char *reference)
{
    Page page = {.arena = arena};
    add_line(&page, "# Drafted by kernvet init. Check each guess: a candidate is only tried on "
                    "what this file says.");
    add_notes(&page, draft);
    add_line(&page, "name: %s", yaml_string(arena, name));
    if (!draft->call && !text_equal(draft->entry, "solve")) {
        add_line(&page, "entry: %s", draft->entry);
    }
    add_axes(&page, draft);
    add_line(&page, "args:");
    for (size_t i = 0; i < draft->argument_count; i++) {
        const DraftArgument *argument = &draft->arguments[i];
        add_guess(&page, argument_line(arena, argument), name_guesses(arena, argument->guessed));
    }
    if (draft->has_float_atomics) {
        add_guess(&page, "deterministic: false", "from float atomics");
    }
    if (draft->knows_only_default_stream) {
        add_guess(&page, "default_stream: warn", "it never asks for the current one");
    }
    add_line(&page, "reference: %s", yaml_string(arena, reference));
    if (draft->call) {
        add_call(&page, draft);
    }
    return arena_format(arena, "%s\n", words_join(arena, page.lines, "\n"));
}
