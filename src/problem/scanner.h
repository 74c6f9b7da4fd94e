/* Reads the small languages inside a problem file's strings, and says where they go wrong. */
#ifndef KERNVET_PROBLEM_SCANNER_H
#define KERNVET_PROBLEM_SCANNER_H

#include "base/arena.h"
#include "tensor/type.h"

typedef struct {
    Arena *arena;
    Error *error;
    const char *file;
    const char *text;
    const char *at;
    int line; /* of text[0] in the file */
    int column;
} Scanner;

/* Reports a fault at the current position. */
void scanner_report(Scanner *scanner, const char *format, ...) PRINTF_LIKE(2);
#define scanner_fail(...) (scanner_report(__VA_ARGS__), false)

/* Reports "unknown <what> '<word>'" at the word just read, with a suggestion or the choices. */
void scanner_report_unknown(Scanner *scanner, const char *what, const char *word,
                            const char *const *names, size_t count);

/* All of these skip blanks first, and take nothing when they do not match. */
bool scanner_at_end(Scanner *scanner);
bool scanner_take(Scanner *scanner, const char *symbol);
bool scanner_take_word(Scanner *scanner, const char *word);
bool scanner_number(Scanner *scanner, Number *value);
const char *scanner_name(Scanner *scanner);

/* These report what they expected. */
bool scanner_expect(Scanner *scanner, const char *symbol);
bool scanner_expect_end(Scanner *scanner);

#endif
