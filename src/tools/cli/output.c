/* The file that --json names. */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool is_standard_output(const char *path)
{
    return path && text_equal(path, "-");
}

bool check_output_path(Arena *arena, const char *path, const Problem *problem,
                       const VerifyOptions *options, Error *error)
{
    if (!path || is_standard_output(path)) {
        return true;
    }
    const char *sides[] = {options->candidate, options->baseline};
    for (size_t i = 0; i < COUNT_OF(sides) + problem->files.count; i++) {
        const char *input =
            i < COUNT_OF(sides) ? sides[i] : problem->files.items[i - COUNT_OF(sides)];
        if (input && path_same_file(path, input)) {
            return error_set(error, ERROR_INPUT, "--json would overwrite %s", input);
        }
    }
    bool writable = access(path, F_OK) == 0 ? !path_is_folder(path) && access(path, W_OK) == 0
                                            : access(path_folder(arena, path), W_OK) == 0;
    return writable || error_set(error, ERROR_INPUT, "--json cannot write to %s", path);
}

bool write_output(const char *path, char *text, Error *error)
{
    bool written = text || error_set(error, ERROR_RESOURCES, "out of memory");
    if (text && is_standard_output(path)) {
        written = (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
                  error_set(error, ERROR_RESOURCES, "cannot write the result");
    } else if (text) {
        written = file_write(path, text, strlen(text), error);
    }
    free(text);
    return written;
}
