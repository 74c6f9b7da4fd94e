/* Command-line flags. */
#include "tools/cli/cli.h"

#include "base/text.h"
#include "contract/gpu_model.h"
#include "problem/recipe.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A short flag such as -I may have its value attached. `value` is NULL if it has none. */
static const Flag *find_flag(const Syntax *syntax, const char *argument, const char **value)
{
    for (size_t i = 0; i < syntax->flag_count; i++) {
        const char *name = syntax->flags[i].name;
        const char *after = text_starts_with(argument, name) ? argument + strlen(name) : NULL;
        bool is_short = name[1] != '-';
        if (after && (!*after || *after == '=' || is_short)) {
            *value = *after ? after + !is_short : NULL;
            return &syntax->flags[i];
        }
    }
    return NULL;
}

static bool report_unknown(Arena *arena, const Syntax *syntax, const char *argument, Error *error)
{
    const char **names = ARENA_NEW(arena, const char *, syntax->flag_count);
    for (size_t i = 0; i < syntax->flag_count; i++) {
        names[i] = syntax->flags[i].name;
    }
    const char *name = arena_copy_text(arena, argument, strcspn(argument, "="));
    const char *nearest = text_nearest(name, names, syntax->flag_count);
    return nearest
               ? error_set(error, ERROR_INPUT, "unknown flag %s; did you mean %s?", name, nearest)
               : error_set(error, ERROR_INPUT, "unknown flag %s; --help lists them", name);
}

/* Leaves `at` on the last argument that it used. */
static bool parse_flag(Arena *arena, const Syntax *syntax, char ***at, void *settings, Error *error)
{
    const char *value = NULL;
    const Flag *flag = find_flag(syntax, **at, &value);
    if (!flag) {
        return report_unknown(arena, syntax, **at, error);
    }
    if (flag->value_name && !value && (*at)[1]) {
        value = *++*at;
    }
    if ((flag->value_name != NULL) != (value != NULL)) {
        return error_set(error, ERROR_INPUT, "%s takes %s", flag->name,
                         flag->value_name ? flag->value_name : "no value");
    }
    if (!flag->read) {
        Words *words = (Words *)((char *)settings + flag->offset);
        words_add(arena, words, value);
        return true;
    }
    return flag->read(value, (char *)settings + flag->offset) ||
           error_set(error, ERROR_INPUT, "%s cannot be '%s'; it takes %s: %s", flag->name, value,
                     flag->value_name, flag->help);
}

static void print_help(const Syntax *syntax)
{
    printf("%s\n\n", syntax->usage);
    for (size_t i = 0; i < syntax->flag_count; i++) {
        const Flag *flag = &syntax->flags[i];
        char form[64];
        text_format(form, sizeof form, "%s %s", flag->name,
                    flag->value_name ? flag->value_name : "");
        printf("  %-23s %s\n", form, flag->help);
    }
}

bool flags_parse(Arena *arena, const Syntax *syntax, char **arguments, void *settings,
                 Parsed *parsed)
{
    *parsed = (Parsed){0};
    Error error;
    for (char **at = arguments; *at && !parsed->rest; at++) {
        if (text_equal(*at, "--")) {
            parsed->rest = at + 1;
        } else if (text_equal(*at, "--help") || text_equal(*at, "-h")) {
            print_help(syntax);
            return false;
        } else if ((*at)[0] != '-') {
            *ARENA_PUSH(arena, parsed->words, parsed->word_count) = *at;
        } else if (!parse_flag(arena, syntax, &at, settings, &error)) {
            parsed->exit_code = cli_fail(&error);
            return false;
        }
    }
    return true;
}

bool read_switch(const char *value, void *target)
{
    (void)value;
    *(bool *)target = true;
    return true;
}

bool read_text(const char *value, void *target)
{
    *(const char **)target = value;
    return *value != '\0';
}

bool read_mode(const char *value, void *target)
{
    return read_text(value, target) && (text_equal(value, "train") || text_equal(value, "eval"));
}

bool read_seed(const char *value, void *target)
{
    char *end = NULL;
    errno = 0;
    *(uint64_t *)target = strtoull(value, &end, 10);
    return isdigit((unsigned char)*value) && !*end && errno == 0;
}

bool read_seconds(const char *value, void *target)
{
    char *end = NULL;
    double seconds = *(double *)target = strtod(value, &end);
    return seconds > 0 && isfinite(seconds) && (!*end || text_equal(end, "s"));
}

/* "512M", "2GiB", "1.5 GB": all in powers of 1024. */
bool read_bytes(const char *value, void *target)
{
    static const char prefixes[] = "KMGT";
    char *end = NULL;
    double bytes = strtod(value, &end);
    end += strspn(end, " ");
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
    bytes = prefix ? ldexp(bytes, 10 * (int)(prefix - prefixes + 1)) : bytes;
    end += prefix != NULL;
    bool valid = bytes >= 1 && bytes < 0x1p62 &&
                 (!*end || strcasecmp(end, "B") == 0 || (prefix && strcasecmp(end, "iB") == 0));
    *(size_t *)target = valid ? (size_t)bytes : 0;
    return valid;
}

bool read_architecture(const char *value, void *target)
{
    return (*(int *)target = gpu_architecture_named(value)) != 0;
}
