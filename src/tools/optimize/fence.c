#include "tools/optimize/fence.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

enum { SHORTEST_FENCE = 3, MOST_EXTRA_INDENT = 3 };

typedef struct {
    char mark;
    size_t length; /* 0 if the line is no fence */
    size_t indent; /* any is allowed, since a block may stand in a list */
    bool bare;     /* nothing follows it on its line */
} Fence;

typedef struct {
    const char *start;
    const char *end;
    size_t indent;
} Block;

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static Fence read_fence(const char *line)
{
    size_t indent = strspn(line, " ");
    char mark = line[indent];
    size_t length = strspn(line + indent, mark == '~' ? "~" : "`");
    const char *rest = line + indent + length;
    bool is_inline_code = mark == '`' && rest[strcspn(rest, "`\n")] == '`';
    rest += strspn(rest, " \t\r");
    return (Fence){mark, length >= SHORTEST_FENCE && !is_inline_code ? length : 0, indent,
                   *rest == '\n' || !*rest};
}

static bool closes(Fence fence, Fence opening)
{
    return fence.mark == opening.mark && fence.length >= opening.length && fence.bare &&
           fence.indent <= opening.indent + MOST_EXTRA_INDENT;
}

static const char *unindent(Arena *arena, Block block)
{
    char *code = arena_allocate(arena, (size_t)(block.end - block.start) + 2);
    char *end = code;
    for (const char *line = block.start; line < block.end; line = next_line(line)) {
        line += MIN(strspn(line, " "), block.indent);
        end = mempcpy(end, line, (size_t)(next_line(line) - line));
    }
    if (end > code && end[-1] != '\n') {
        *end = '\n';
    }
    return code;
}

/* The line that closes the block which `line` opens, or the text's end. */
static const char *end_of_block(const char *line)
{
    Fence opening = read_fence(line);
    do {
        line = next_line(line);
    } while (*line && !closes(read_fence(line), opening));
    return line;
}

/* Where the thinking that begins or ends in this line is over; NULL if there is none. */
static const char *end_of_thinking(const char *line)
{
    static const char *const tags[][2] = {{"<think>", "</think>"},
                                          {"<thinking>", "</thinking>"},
                                          {"<thought>", "</thought>"},
                                          {"[THINK]", "[/THINK]"}};
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        bool begins = text_starts_with(line + strspn(line, " \t"), tags[i][0]);
        size_t searched = begins ? strlen(line) : strcspn(line, "\n");
        const char *closing = memmem(line, searched, tags[i][1], strlen(tags[i][1]));
        if (closing) {
            return closing + strlen(tags[i][1]);
        }
        if (begins) {
            return line + searched;
        }
    }
    return NULL;
}

/* A tag within code is part of that code. */
const char *fence_after_thinking(const char *text)
{
    for (const char *line = text; *line;) {
        const char *end = end_of_thinking(line);
        if (end) {
            text = line = end;
        } else {
            line = next_line(read_fence(line).length > 0 ? end_of_block(line) : line);
        }
    }
    return text;
}

const char *fence_last_block(Arena *arena, const char *text)
{
    text = fence_after_thinking(text_decode(arena, text, &(size_t){strlen(text)}));
    Block last = {0};
    for (const char *line = text; *line; line = next_line(line)) {
        Fence opening = read_fence(line);
        if (opening.length == 0) {
            continue;
        }
        const char *start = next_line(line);
        line = end_of_block(line);
        if (start + strspn(start, " \t\r\n") < line) {
            last = (Block){start, line, opening.indent};
        }
    }
    return last.start ? unindent(arena, last) : NULL;
}

void fence_print(FILE *stream, const char *language, const char *text)
{
    size_t length = SHORTEST_FENCE;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`")) {
        length = MAX(length, strspn(at, "`") + 1);
    }
    Arena arena = {0};
    const char *fence = memset(arena_allocate(&arena, length + 1), '`', length);
    fprintf(stream, "%s%s\n%s%s%s\n", fence, language, text, text_ends_with(text, "\n") ? "" : "\n",
            fence);
    arena_free(&arena);
}
