#include "problem/scanner.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void scanner_report(Scanner *scanner, const char *format, ...)
{
    char message[sizeof scanner->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_sanitize(message, sizeof message);
    error_format(scanner->error, ERROR_INPUT, "%s", message);
    error_locate(scanner->error, scanner->file, scanner->line,
                 scanner->column + (int)(scanner->at - scanner->text));
}

void scanner_report_unknown(Scanner *scanner, const char *what, const char *word,
                            const char *const *names, size_t count)
{
    char hint[512] = "";
    const char *nearest = text_nearest(word, names, count);
    if (nearest) {
        text_format(hint, sizeof hint, "; did you mean '%s'?", nearest);
    }
    for (size_t i = 0; !nearest && i < count; i++) {
        text_append(hint, sizeof hint, "%s%s", i ? ", " : "; expected one of: ", names[i]);
    }
    scanner->at -= strlen(word);
    scanner_report(scanner, "unknown %s '%s'%s", what, word, hint);
}

bool scanner_at_end(Scanner *scanner)
{
    scanner->at += strspn(scanner->at, " \t\r\n");
    return *scanner->at == '\0';
}

bool scanner_take(Scanner *scanner, const char *symbol)
{
    if (scanner_at_end(scanner) || !text_starts_with(scanner->at, symbol)) {
        return false;
    }
    scanner->at += strlen(symbol);
    return true;
}

static size_t name_length(const char *at)
{
    size_t length = 0;
    while (isalpha((unsigned char)at[length]) || at[length] == '_' ||
           (length > 0 && isdigit((unsigned char)at[length]))) {
        length++;
    }
    return length;
}

bool scanner_take_word(Scanner *scanner, const char *word)
{
    return !scanner_at_end(scanner) && name_length(scanner->at) == strlen(word) &&
           scanner_take(scanner, word);
}

const char *scanner_name(Scanner *scanner)
{
    size_t length = scanner_at_end(scanner) ? 0 : name_length(scanner->at);
    scanner->at += length;
    return length ? arena_copy_text(scanner->arena, scanner->at - length, length) : NULL;
}

/* As in C, with `_` allowed between digits and `f` after a fraction or an exponent. */
bool scanner_number(Scanner *scanner, Number *value)
{
    if (scanner_at_end(scanner) || !(isdigit((unsigned char)*scanner->at) || *scanner->at == '.')) {
        return false;
    }
    char digits[64];
    const char *sources[sizeof digits]; /* where each of them stands in the text */
    size_t count = 0;
    const char *at = scanner->at;
    for (; *at && count + 1 < sizeof digits; at++) {
        if (*at != '_' || !isdigit((unsigned char)at[1])) {
            sources[count] = at;
            digits[count++] = *at;
        }
    }
    digits[count] = '\0';
    sources[count] = at;
    char *end = NULL;
    *value = strtold(digits, &end);
    if (end == digits) {
        return false;
    }
    scanner->at = sources[end - digits];
    scanner->at += *scanner->at == 'f' && strcspn(digits, ".eE") < (size_t)(end - digits);
    return true;
}

bool scanner_expect(Scanner *scanner, const char *symbol)
{
    return scanner_take(scanner, symbol) || scanner_fail(scanner, "expected '%s'", symbol);
}

bool scanner_expect_end(Scanner *scanner)
{
    return scanner_at_end(scanner) || scanner_fail(scanner, "unexpected '%.40s'", scanner->at);
}
