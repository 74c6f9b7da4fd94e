/* A draft as YAML. */
#include "source/draft.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { COMMENT_COLUMN = 44 };

/* Quoted, unless it is plainly safe without. */
static const char *yaml_string(Arena *arena, const char *text)
{
    bool plain = *text && *text != '-';
    const char *escaped = "";
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (text_starts_with(at, "\xc2\xa0")) { /* unescaped, it would be read as a space */
            plain = false;
            escaped = arena_format(arena, "%s\\_", escaped);
            at++;
            continue;
        }
        plain &= isalnum(byte) || strchr("_-./", byte);
        escaped = arena_format(arena, iscntrl(byte) || strchr("\"\\", byte) ? "%s\\x%02x" : "%s%c",
                               escaped, byte);
    }
    return plain ? text : arena_format(arena, "\"%s\"", escaped);
}

static char *add_line(Arena *arena, const char *text, const char *line, const char *guessed)
{
    return *guessed
               ? arena_format(arena, "%s%-*s  # guessed: %s\n", text, COMMENT_COLUMN, line, guessed)
               : arena_format(arena, "%s%s\n", text, line);
}

static const char *argument_line(Arena *arena, const DraftArgument *argument)
{
    const char *role = argument->role == ROLE_SCALAR   ? ""
                       : argument->role == ROLE_IN     ? "in "
                       : argument->role == ROLE_OUT    ? "out "
                       : argument->role == ROLE_ZEROED ? "zeroed "
                                                       : "inout ";
    const char *line =
        arena_format(arena, "  - %s%s %s", role, type_info(argument->type)->name, argument->name);
    for (int i = 0; i < argument->sizes.count; i++) {
        line = arena_format(arena, "%s%s%s%s", line, i ? ", " : "[", argument->sizes.items[i],
                            i + 1 == argument->sizes.count ? "]" : "");
    }
    return argument->values ? arena_format(arena, "%s %s", line, argument->values) : line;
}

static const char *add_list(Arena *arena, const char *text, const char *key, const Words *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *start = i > 0 ? ", " : arena_format(arena, "  %s: [", key);
        text = arena_format(arena, "%s%s%s%s", text, start, yaml_string(arena, words->items[i]),
                            i + 1 == words->count ? "]\n" : "");
    }
    return text;
}

static char *add_call(Arena *arena, const char *text, const Draft *draft)
{
    const char *call = yaml_string(arena, draft->call);
    text =
        add_line(arena, text, arena_format(arena, "reference_call: %s", call), draft->call_guessed);
    text = add_line(arena, text, arena_format(arena, "call: %s", call), draft->call_guessed);
    const char *build =
        add_list(arena, add_list(arena, "", "include", &draft->include), "define", &draft->define);
    return arena_format(arena, "%s%s%s", text, *build ? "build:\n" : "", build);
}

char *draft_text(Arena *arena, const Draft *draft, const char *name, const char *reference)
{
    char *text = arena_format(arena,
                              "# Drafted by kernvet init. Check each guess: a candidate is only "
                              "tried on what this file says.\nname: %s\n",
                              yaml_string(arena, name));
    if (!draft->call && !text_equal(draft->entry, "solve")) {
        text = arena_format(arena, "%sentry: %s\n", text, draft->entry);
    }
    for (size_t i = 0; i < draft->axes.count; i++) {
        const char *line =
            arena_format(arena, "  %s: {timed: %" PRId64 ", max: %" PRId64 "}",
                         draft->axes.names[i], draft->timed.size[i], draft->largest.size[i]);
        text = add_line(arena, i ? text : add_line(arena, text, "axes:", ""), line, "sizes");
    }
    text = add_line(arena, text, "args:", "");
    for (size_t i = 0; i < draft->argument_count; i++) {
        const DraftArgument *argument = &draft->arguments[i];
        text = add_line(arena, text, argument_line(arena, argument), argument->guessed);
    }
    if (draft->has_float_atomics) {
        text = add_line(arena, text, "deterministic: false", "from float atomics");
    }
    text = arena_format(arena, "%sreference: %s\n", text, yaml_string(arena, reference));
    return draft->call ? add_call(arena, text, draft) : text;
}
