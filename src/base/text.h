/*
 * Strings, in an arena or in buffers of a fixed size. What does not fit a buffer is cut off; the
 * terminator always fits.
 */
#ifndef KERNVET_BASE_TEXT_H
#define KERNVET_BASE_TEXT_H

#include "base/arena.h"

#include <stddef.h>

void text_copy(char *buffer, size_t size, const char *text);
void text_format(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);

/*
 * Bytes from a user or another program as UTF-8, with no byte-order mark. A mark that says UTF-16,
 * as PowerShell writes, makes a terminated copy in the arena. Anything else, valid or not, is
 * returned where it lies. `*size` becomes the size of the text.
 */
char *text_decode(Arena *arena, const char *bytes, size_t *size);

/* Terminates the buffer. Invalid UTF-8, bidirectional controls, and other control characters but
 * newline become '?'. */
void text_sanitize(char *buffer, size_t size);

bool text_equal(const char *left, const char *right);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether it has no punctuation that a shell, or a list of values, could take for its own. */
bool text_is_plain(const char *text);

/* With a backslash before each of the `special` characters. */
const char *text_escape(Arena *arena, const char *text, const char *special);

/* For a C compiler: the line that stands for -DNAME or -DNAME=VALUE. */
const char *text_of_macro(Arena *arena, const char *setting);

/* Likewise: a source's text, after a line that makes messages name `path`. */
const char *text_placed_in(Arena *arena, const char *text, const char *path);

/* Beyond `limit` bytes, only its start and its end, and a line that says what is missing. */
const char *text_abridge(Arena *arena, const char *text, size_t limit);

/* As one word for a shell. */
const char *shell_quote(Arena *arena, const char *word);

/* The one of `names` that `word` is probably a misspelling of, or NULL. */
const char *text_nearest(const char *word, const char *const *names, size_t count);

#endif
