#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(Error *error, ErrorKind kind, const char *format, ...)
{
    Error fresh = {.kind = kind}; /* the arguments may point into *error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_locate(Error *error, const char *file, int line, int column)
{
    text_copy(error->file, sizeof error->file, file);
    error->line = line;
    error->column = column;
}

void error_prefix(Error *error, const char *format, ...)
{
    char joined[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(joined, sizeof joined, format, arguments);
    va_end(arguments);
    text_append(joined, sizeof joined, "%s", error->message);
    text_copy(error->message, sizeof error->message, joined);
}

void error_sanitize(Error *error)
{
    if ((unsigned)error->kind > ERROR_RESOURCES) {
        error->kind = ERROR_CANDIDATE;
    }
    text_sanitize(error->file, sizeof error->file);
    text_sanitize(error->label, sizeof error->label);
    text_sanitize(error->message, sizeof error->message);
}
