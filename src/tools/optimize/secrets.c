#include "tools/optimize/secrets.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Shorter ones are placeholders, such as "none", and may occur in honest code. */
enum { SHORTEST_KEY = 8 };

static bool is_named_like_a_key(const char *name)
{
    static const char *const endings[] = {"API_KEY", "_ACCESS_KEY", "_SECRET_KEY",
                                          "_TOKEN",  "_SECRET",     "_PASSWORD"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        found |= text_ends_with(name, endings[i]);
    }
    return found;
}

static const char *name_of(Arena *arena, const char *setting)
{
    return arena_copy_text(arena, setting, strcspn(setting, "="));
}

static const char *value_of(Arena *arena, const char *setting)
{
    const char *value = strchr(setting, '=') + 1;
    value += strspn(value, " \t\r\n");
    size_t length = strlen(value);
    while (length > 0 && isspace((unsigned char)value[length - 1])) {
        length--;
    }
    return arena_copy_text(arena, value, length);
}

Secrets secrets_take(Arena *arena, const char *also)
{
    Secrets secrets = {0};
    for (char **setting = environ; *setting; setting++) {
        const char *name = name_of(arena, *setting);
        if (strchr(*setting, '=') &&
            (is_named_like_a_key(name) || (also && text_equal(name, also)))) {
            *ARENA_PUSH(arena, secrets.settings, secrets.count) =
                arena_format(arena, "%s", *setting);
            /* unsetenv leaves the bytes, and /proc goes on showing them. */
            char *value = strchr(*setting, '=') + 1;
            explicit_bzero(value, strlen(value));
        }
    }
    for (size_t i = 0; i < secrets.count; i++) {
        unsetenv(name_of(arena, secrets.settings[i]));
    }
    return secrets;
}

const char *secrets_find(Arena *arena, const Secrets *secrets, const char *name)
{
    for (size_t i = 0; i < secrets->count; i++) {
        if (text_equal(name_of(arena, secrets->settings[i]), name)) {
            const char *value = value_of(arena, secrets->settings[i]);
            return *value ? value : NULL;
        }
    }
    return NULL;
}

const char *replace_every(Arena *arena, const char *text, const char *part, const char *by)
{
    size_t length = strlen(part);
    size_t count = 0;
    for (const char *at = text; (at = strstr(at, part)); at += length) {
        count++;
    }
    if (count == 0) {
        return text;
    }
    char *replaced = arena_allocate(arena, strlen(text) + count * strlen(by) + 1);
    char *end = replaced;
    for (const char *at = NULL; (at = strstr(text, part)); text = at + length) {
        end = stpcpy(mempcpy(end, text, (size_t)(at - text)), by);
    }
    memcpy(end, text, strlen(text) + 1);
    return replaced;
}

const char *secrets_hide(Arena *arena, const Secrets *secrets, const char *text)
{
    for (size_t i = 0; i < secrets->count; i++) {
        const char *value = value_of(arena, secrets->settings[i]);
        if (strlen(value) >= SHORTEST_KEY) {
            text = replace_every(arena, text, value, "[key removed]");
        }
    }
    return text;
}
