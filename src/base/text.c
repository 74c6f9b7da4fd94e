#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void text_copy(char *buffer, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memmove(buffer, text, length);
    buffer[length] = '\0';
}

void text_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
    size_t used = strnlen(buffer, size - 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

/* NULL if it is not valid, but for an unfinished last character. Two bytes become at most three. */
static char *from_utf16(Arena *arena, const char *bytes, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        return NULL;
    }
    char *unread = (char *)bytes;
    size_t left = *size;
    size_t room = left + left / 2;
    char *text = arena_allocate(arena, room + 1);
    char *end = text;
    bool valid = iconv(converter, &unread, &left, &end, &room) != (size_t)-1 || errno == EINVAL;
    iconv_close(converter);
    if (!valid) {
        return NULL;
    }
    *size = (size_t)(end - text);
    return text;
}

static bool has_mark(const char *bytes, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

char *text_decode(Arena *arena, const char *bytes, size_t *size)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    if (has_mark(bytes, *size, utf8_mark)) {
        *size -= strlen(utf8_mark);
        return (char *)bytes + strlen(utf8_mark);
    }
    bool is_utf16 = has_mark(bytes, *size, "\xff\xfe") || has_mark(bytes, *size, "\xfe\xff");
    char *converted = is_utf16 ? from_utf16(arena, bytes, size) : NULL;
    return converted ? converted : (char *)bytes;
}

/* These reorder or break the line around them, so that a terminal shows other text than there is.
 */
static bool is_layout_control(unsigned code)
{
    return code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable UTF-8 character at `at`, or 0. */
static size_t character_length(const unsigned char *at)
{
    if (at[0] < 0x80) {
        return at[0] == '\n' || (at[0] >= ' ' && at[0] != 0x7f);
    }
    static const unsigned smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    size_t length = 2U + (at[0] >= 0xe0) + (at[0] >= 0xf0);
    unsigned code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    bool leads = at[0] >= 0xc0 && at[0] < 0xf8;
    bool valid = leads && code >= smallest[length] && code <= 0x10ffff && !surrogate;
    return valid && !is_layout_control(code) ? length : 0;
}

void text_sanitize(char *buffer, size_t size)
{
    buffer[size - 1] = '\0';
    while (*buffer) {
        size_t length = character_length((const unsigned char *)buffer);
        if (length == 0) {
            *buffer = *buffer == '\t' ? ' ' : '?';
            length = 1;
        }
        buffer += length;
    }
}

bool text_equal(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

enum { LONGEST_WORD = 63 };

/* Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t columns = strnlen(right, LONGEST_WORD);
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= LONGEST_WORD; j++) {
        row[j] = j;
    }
    for (; *left; left++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            bool differ = tolower((unsigned char)*left) != tolower((unsigned char)right[j - 1]);
            size_t substituted = diagonal + differ;
            diagonal = row[j];
            row[j] = MIN(substituted, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

const char *text_nearest(const char *word, const char *const *names, size_t count)
{
    const char *nearest = NULL;
    size_t least = MIN(strlen(word), 2 + strlen(word) / 4 + (strlen(word) > 2));
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, names[i]);
        if (distance < least) {
            least = distance;
            nearest = names[i];
        }
    }
    return nearest;
}

bool text_is_plain(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x80 && !isalnum(*at) && !strchr("_-+=./ ", *at)) {
            return false;
        }
    }
    return true;
}

const char *text_escape(Arena *arena, const char *text, const char *special)
{
    char *escaped = arena_allocate(arena, 2 * strlen(text) + 1);
    for (char *at = escaped; *text; *at++ = *text++) {
        if (strchr(special, *text)) {
            *at++ = '\\';
        }
    }
    return escaped;
}

/* As with -D, the value ends with its line. The empty line is for a backslash at its end. */
const char *text_of_macro(Arena *arena, const char *setting)
{
    int length = (int)strcspn(setting, "=\r\n");
    const char *value = setting[length] == '=' ? setting + length + 1 : "1";
    return arena_format(arena, "#define %.*s %.*s\n\n", length, setting,
                        (int)strcspn(value, "\r\n"), value);
}

const char *text_placed_in(Arena *arena, const char *text, const char *path)
{
    char *name = arena_format(arena, "%s", text_escape(arena, path, "\"\\"));
    for (char *line_end = name; (line_end = strpbrk(line_end, "\r\n"));) {
        *line_end = '?';
    }
    return arena_format(arena, "#line 1 \"%s\"\n%s\n", name, text);
}

/* The last place up to `offset` that follows a newline or a space, or else starts a character. */
static size_t place_to_cut(const char *text, size_t offset)
{
    size_t near = MIN(offset, 200);
    const char *gap = memrchr(text + offset - near, '\n', near);
    gap = gap ? gap : memrchr(text + offset - near, ' ', near);
    if (gap) {
        return (size_t)(gap + 1 - text);
    }
    while (offset > 0 && (text[offset] & 0xc0) == 0x80) {
        offset--;
    }
    return offset;
}

const char *text_abridge(Arena *arena, const char *text, size_t limit)
{
    size_t length = strlen(text);
    if (length <= limit) {
        return text;
    }
    size_t head = place_to_cut(text, limit / 2);
    size_t tail = place_to_cut(text, length - limit / 2);
    return arena_format(arena, "%.*s\n[%zu bytes are left out here]\n%s", (int)head, text,
                        tail - head, text + tail);
}

const char *shell_quote(Arena *arena, const char *word)
{
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./%@";
    if (*word && !word[strspn(word, safe)]) {
        return word;
    }
    static const char escaped_quote[] = "'\\''";
    char *quoted = arena_allocate(arena, strlen(word) * strlen(escaped_quote) + sizeof "''");
    char *end = stpcpy(quoted, "'");
    for (; *word; word++) {
        end = *word == '\'' ? stpcpy(end, escaped_quote) : mempcpy(end, word, 1);
    }
    *end = '\'';
    return quoted;
}
