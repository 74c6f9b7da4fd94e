#include "tools/report/markup.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

bool markup_open(Markup *markup)
{
    *markup = (Markup){0};
    markup->stream = open_memstream(&markup->text, &markup->size);
    return markup->stream != NULL;
}

/* The character at `at`, if it is one that XML forbids; otherwise 0. The text is valid UTF-8. */
static unsigned forbidden_character(const unsigned char *at)
{
    if ((at[0] & 0xf0) != 0xe0) {
        return 0;
    }
    unsigned code = (at[0] & 0x0fU) << 12 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
    return code >= 0xfffe ? code : 0;
}

static void add_text(FILE *stream, const char *text)
{
    size_t size = strlen(text) + 1;
    char *safe = memcpy(allocate_zeroed(size), text, size);
    text_sanitize(safe, size);
    for (const char *at = safe; *at; at++) {
        unsigned forbidden = forbidden_character((const unsigned char *)at);
        if (forbidden) {
            fprintf(stream, "[U+%04X]", forbidden);
            at += 2;
        } else if (strchr("<>&\"'", *at)) {
            fprintf(stream, "&#%d;", *at);
        } else {
            fputc(*at, stream);
        }
    }
    free(safe);
}

void markup_add(Markup *markup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%' || *++at == '%') {
            fputc(*at, markup->stream);
            continue;
        }
        char *end = (char *)at;
        int precision = *at == '.' ? (int)strtol(at + 1, &end, 10) : 6;
        at = end + (*end == 'z');
        switch (*at) {
        case 's': add_text(markup->stream, va_arg(arguments, const char *)); break;
        case 'd': fprintf(markup->stream, "%d", va_arg(arguments, int)); break;
        case 'u': fprintf(markup->stream, "%zu", va_arg(arguments, size_t)); break;
        case 'f': fprintf(markup->stream, "%.*f", precision, va_arg(arguments, double)); break;
        default: fprintf(markup->stream, "%.*g", precision, va_arg(arguments, double)); break;
        }
    }
    va_end(arguments);
}

char *markup_close(Markup *markup)
{
    bool failed = ferror(markup->stream) != 0;
    failed |= fclose(markup->stream) != 0;
    arena_free(&markup->arena);
    if (failed) {
        free(markup->text);
    }
    return failed ? NULL : markup->text;
}
