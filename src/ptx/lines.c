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

typedef enum {
    AUTHOR_USER,
    AUTHOR_TOOLS,     /* the toolkit, the system or a language, as with Triton's tl.sum */
    AUTHOR_TEMPLATES, /* a library that has whole kernels too */
} Author;

static Author author_of(const char *path)
{
    static const struct {
        const char *part;
        Author author;
    } places[] = {
        {"/bin/../", AUTHOR_TOOLS}, /* nvcc reaches its headers from its own folder */
        {"/include/cccl/", AUTHOR_TOOLS},
        {"/triton/language/", AUTHOR_TOOLS},
        {"/triton/experimental/gluon/", AUTHOR_TOOLS},
        {"/torch/_inductor/", AUTHOR_TOOLS},
        {"/helion/runtime/", AUTHOR_TOOLS},
        {"/tl_templates/", AUTHOR_TOOLS},
        {"_packages/cutlass/", AUTHOR_TOOLS},
        {"/include/cutlass/", AUTHOR_TEMPLATES},
        {"/include/cute/", AUTHOR_TEMPLATES},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (strstr(path, places[i].part)) {
            return places[i].author;
        }
    }
    return text_starts_with(path, "/usr/include/") ? AUTHOR_TOOLS : AUTHOR_USER;
}

/* Its file is NULL if the mark names no such place. */
static PtxLocation place_of(const Parser *parser, const LineMark *mark, int which)
{
    for (size_t i = 0; i < parser->file_count && mark->line[which] > 0; i++) {
        if (parser->files[i].number == mark->file[which]) {
            return (PtxLocation){parser->files[i].path, (int)mark->line[which],
                                 (int)mark->column[which], false};
        }
    }
    return (PtxLocation){0};
}

/*
 * The compiler marks inlined calls from the outside in, so the last user's line is the caller. A
 * function of a library of templates has no such caller, and keeps its own lines.
 */
void lines_resolve(Parser *parser)
{
    PtxLocation last = {0};
    bool is_in_template = false;
    for (size_t i = 0; i < parser->mark_count; i++) {
        const LineMark *mark = &parser->marks[i];
        bool is_inlined = mark->line[1] > 0;
        last.is_borrowed = true;
        for (int which = 1; which >= 0; which--) {
            PtxLocation place = place_of(parser, mark, which);
            Author author = place.file ? author_of(place.file) : AUTHOR_TOOLS;
            if (!is_inlined && place.file) {
                is_in_template = author == AUTHOR_TEMPLATES;
            }
            if (author == AUTHOR_USER || (author == AUTHOR_TEMPLATES && is_in_template)) {
                last = place;
            }
        }
        *mark->resolved = last;
    }
}
