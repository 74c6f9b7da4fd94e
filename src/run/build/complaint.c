#include "run/build/complaint.h"

#include "base/file.h"
#include "base/symbols.h"
#include "run/build/entry.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/statvfs.h>

enum { MAX_SOURCE_BYTES = 1 << 26 };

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
    bool full = statvfs(build->sandbox.scratch, &disk) == 0 &&
                ((uint64_t)disk.f_bavail * disk.f_frsize < AMPLE_DISK_BYTES ||
                 (disk.f_files > 0 && disk.f_favail < 64));
    return error_set(error, full ? ERROR_RESOURCES : ERROR_LIMIT,
                     "the compiler ran out of disk, memory or time: %.600s", log);
}

/* In the words of nvcc, of gcc and its linker, of clang, and of the shell between them. */
bool complaint_tells_of_death(const char *log)
{
    return MENTIONS(log, "died due to signal", "signal terminated program",
                    "terminated with signal", "failed due to signal", "internal compiler error",
                    "Killed", "Terminated");
}

static bool read_first_error(Arena *arena, const char *log, Error *error)
{
    static const char *const markers[] = {
        ": error: ", ": fatal error: ", ": catastrophic error: ", ": error #"};
    char *rest = arena_format(arena, "%s", log);
    for (char *line = NULL; (line = strsep(&rest, "\n"));) {
        for (size_t i = 0; i < COUNT_OF(markers); i++) {
            char *marker = strstr(line, markers[i]);
            if (marker) {
                *marker = '\0';
                error_format(error, ERROR_CANDIDATE, "does not compile: %s",
                             marker + strlen(markers[i]));
                locate_compile_error(line, error);
                return true;
            }
        }
    }
    return false;
}

bool complaint_has_place(Arena *arena, const char *log)
{
    Error error;
    return read_first_error(arena, log, &error) && error.line > 0;
}

/* The number of the first line that opens a Markdown code block, or 0. */
static int line_of_fence(const char *text)
{
    for (int number = 1; *text; number++) {
        text += strspn(text, " ");
        if (text_starts_with(text, "```") || text_starts_with(text, "~~~")) {
            return number;
        }
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return 0;
}

/* Of a file that is no plain source, a compiler names only the first character that it trips on. */
static void name_wrapping(Build *build, Error *error)
{
    const char *text =
        file_read_text(&build->arena, build->real_source, MAX_SOURCE_BYTES, NULL, &(Error){0});
    int fence = text ? line_of_fence(text) : 0;
    if (file_is_utf16(build->real_source)) {
        error_format(error, ERROR_CANDIDATE, "does not compile: " UTF16_COMPLAINT);
        error_locate(error, build->source, 0, 0);
    } else if (fence > 0) {
        text_append(error->message, sizeof error->message,
                    "\nline %d is a Markdown code fence; give only the code between the fences",
                    fence);
    }
}

/* The log was made safe to show, so a name in it may no longer open the file. */
static void restore_name(const Build *build, Error *error)
{
    char shown[sizeof error->file];
    text_copy(shown, sizeof shown, build->real_source);
    text_sanitize(shown, sizeof shown);
    if (text_equal(error->file, shown)) {
        error_locate(error, build->real_source, error->line, error->column);
    }
}

/* At such a line, all that can be wrong is that the header is not there. */
static bool is_at_include_of_cutlass(const Error *error)
{
    char line[160];
    return file_line(error->file, error->line, line, sizeof line) &&
           fnmatch("*( )#*( )include*( )[<\"]@(cutlass|cute)/*", line, FNM_EXTMATCH) == 0;
}

bool explain_log(Build *build, const char *log, Error *error)
{
    char *symbol = strstr(arena_format(&build->arena, "%s", log), UNLINKED_MARKER);
    if (symbol) {
        symbol += strlen(UNLINKED_MARKER);
        return explain_missing_symbol(strsep(&symbol, "'"), error);
    }
    if (!read_first_error(&build->arena, log, error)) {
        bool blames_source = strstr(log, "rror") && !strstr(log, "nvcc fatal");
        error_format(error, blames_source ? ERROR_CANDIDATE : ERROR_TOOLCHAIN, "%s: %.600s",
                     blames_source ? "does not compile" : "the compiler fails", log);
    } else if (build->entry && text_equal(error->file, build->compiled)) {
        entry_blame_call(&build->recipe->call, error);
    }
    restore_name(build, error);
    name_wrapping(build, error);
    if (is_at_include_of_cutlass(error)) {
        error->kind = ERROR_TOOLCHAIN;
        text_append(error->message, sizeof error->message,
                    "\nadd CUTLASS with `python3 -m pip install --no-deps nvidia-cutlass`, or set "
                    "CUTLASS_PATH to a checkout");
    }
    return false;
}
