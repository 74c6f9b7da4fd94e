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

const char *fence_last_block(Arena *arena, const char *text, bool truncated)
{
    text = text_decode(arena, text, &(size_t){strlen(text)});
    Block last = {0};
    for (const char *line = text; *line; line = next_line(line)) {
        Fence opening = read_fence(line);
        if (opening.length == 0) {
            continue;
        }
        const char *start = line = next_line(line);
        while (*line && !closes(read_fence(line), opening)) {
            line = next_line(line);
        }
        if (!*line && truncated) {
            return NULL;
        }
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
