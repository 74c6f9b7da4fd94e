#include "runner/complaint.h"

#include "base/symbols.h"
#include "runner/entry.h"

#include <stdlib.h>
#include <sys/statvfs.h>

/* With less room than this, a complaint of a full disk is believed. */
#define AMPLE_DISK_BYTES (1ULL << 28)

/* `place` is "FILE(LINE)" from nvcc, or "FILE:LINE:COLUMN" from a C compiler. */
static void locate_compile_error(char *place, Error *error)
{
    bool bracketed = text_ends_with(place, ")");
    char *mark = strrchr(place, bracketed ? '(' : ':');
    long column = 0;
    if (mark && !bracketed) {
        column = strtol(mark + 1, NULL, 10);
        *mark = '\0';
        mark = strrchr(place, ':');
    }
    if (mark) {
        *mark = '\0';
        error_locate(error, place, (int)strtol(mark + 1, NULL, 10), (int)column);
    }
}

/* Indented lines only quote the source. */
bool complaint_mentions(const char *log, const char *const *phrases)
{
    for (const char *line = log; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        for (size_t i = 0; *line != ' ' && *line != '\t' && phrases[i]; i++) {
            if (memmem(line, length, phrases[i], strlen(phrases[i]))) {
                return true;
            }
        }
        line += length;
    }
    return false;
}

/* A source can make the compiler print anything, so only what we see ourselves invites a retry. */
bool explain_exhaustion(const Build *build, const char *log, Error *error)
{
    struct statvfs disk;
    bool full = statvfs(build->cache, &disk) == 0 &&
                ((uint64_t)disk.f_bavail * disk.f_frsize < AMPLE_DISK_BYTES ||
                 (disk.f_files > 0 && disk.f_favail < 64));
    return error_set(error, full ? ERROR_RESOURCES : ERROR_LIMIT,
                     "the compiler ran out of disk, memory or time: %.600s", log);
}

bool explain_log(Build *build, const char *log, Error *error)
{
    static const char *const markers[] = {
        ": error: ", ": fatal error: ", ": catastrophic error: ", ": error #"};
    char *rest = arena_format(&build->arena, "%s", log);
    char *symbol = strstr(rest, UNLINKED_MARKER);
    if (symbol) {
        symbol += strlen(UNLINKED_MARKER);
        return explain_missing_symbol(strsep(&symbol, "'"), error);
    }
    for (char *line = NULL; (line = strsep(&rest, "\n"));) {
        for (size_t i = 0; i < COUNT_OF(markers); i++) {
            char *marker = strstr(line, markers[i]);
            if (marker) {
                *marker = '\0';
                error_format(error, ERROR_CANDIDATE, "does not compile: %s",
                             marker + strlen(markers[i]));
                locate_compile_error(line, error);
                if (build->entry && text_equal(error->file, build->compiled)) {
                    entry_blame_call(&build->recipe->call, error);
                }
                return false;
            }
        }
    }
    bool blames_source = strstr(log, "rror") && !strstr(log, "nvcc fatal");
    return error_set(error, blames_source ? ERROR_CANDIDATE : ERROR_TOOLCHAIN, "%s: %.600s",
                     blames_source ? "does not compile" : "the compiler fails", log);
}
