/* Source lines. The table of files comes at a module's end, so marks are resolved after parsing. */
#include "ptx/parser.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Bytes outside ASCII come as octal escapes. */
static const char *unquote(Parser *parser, const char *quoted)
{
    char *text = arena_allocate(parser->arena, strlen(quoted));
    char *out = text;
    for (const char *at = quoted + 1; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        if (at[-1] == '\\' && strspn(at, "01234567") >= 3) {
            *out++ = (char)((at[0] - '0') << 6 | (at[1] - '0') << 3 | (at[2] - '0'));
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    return text;
}

/* file: number string ["," time "," size] */
bool parse_file_directive(Parser *parser)
{
    SourceFile file = {0};
    if (!parse_integer(parser, &file.number)) {
        return false;
    }
    if (parser->lexer.kind != TOKEN_STRING) {
        return parser_fail(parser, "a file's name");
    }
    file.path = unquote(parser, parser_take_text(parser));
    *ARENA_PUSH(parser->arena, parser->files, parser->file_count) = file;
    while (lexer_take(&parser->lexer, ",")) {
        lexer_advance(&parser->lexer);
    }
    return true;
}

static bool parse_place(Parser *parser, LineMark *mark, int which)
{
    return parse_integer(parser, &mark->file[which]) && parse_integer(parser, &mark->line[which]) &&
           parse_integer(parser, &mark->column[which]);
}

/* loc: place ["," "function_name" operand "," "inlined_at" place] */
bool parse_line_directive(Parser *parser)
{
    LineMark *mark = ARENA_PUSH(parser->arena, parser->marks, parser->mark_count);
    mark->resolved = ARENA_NEW(parser->arena, PtxLocation, 1);
    PtxOperand ignored = {0};
    return parse_place(parser, mark, 0) &&
           (!lexer_take(&parser->lexer, ",") ||
            (parser_expect(parser, "function_name") && parse_operand(parser, false, &ignored) &&
             parser_expect(parser, ",") && parser_expect(parser, "inlined_at") &&
             parse_place(parser, mark, 1)));
}

/*
 * NULL for a header of the toolkit, which nvcc reaches from its own folder, or of the system; and
 * for Triton's own functions, such as tl.sum.
 */
static const char *user_file(const Parser *parser, uint64_t number)
{
    for (size_t i = 0; i < parser->file_count; i++) {
        const char *path = parser->files[i].path;
        if (parser->files[i].number == number) {
            bool is_library = strstr(path, "/bin/../") || strstr(path, "/include/cccl/") ||
                              text_starts_with(path, "/usr/include/") ||
                              strstr(path, "/triton/language/");
            return is_library ? NULL : path;
        }
    }
    return NULL;
}

/* The compiler marks inlined calls from the outside in, so the last user's line is the caller. */
void lines_resolve(Parser *parser)
{
    PtxLocation last = {0};
    for (size_t i = 0; i < parser->mark_count; i++) {
        const LineMark *mark = &parser->marks[i];
        last.is_borrowed = true;
        for (int which = 1; which >= 0; which--) {
            const char *file = user_file(parser, mark->file[which]);
            if (file && mark->line[which] > 0) {
                last = (PtxLocation){file, (int)mark->line[which], (int)mark->column[which], false};
            }
        }
        *mark->resolved = last;
    }
}
