/*
 * How much of some PTX the virtual GPU can run. It parses each file, links every kernel and
 * function as a launch would, and prints one instruction of each form that would stop a run as
 * unsupported. Nothing is run, so a value that is refused only when an instruction meets it does
 * not show here.
 *
 *     cmake --build build --target decode && build/tests/decode FOLDER/NAME.ptx ...
 */
#include "base/file.h"
#include "base/text.h"
#include "vgpu/link/link.h"

#include <stdio.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 30 };

typedef struct {
    const char *path;
    Arena arena;
    PtxModule module;
    bool *linked; /* by function */
    const char **forms;
    size_t form_count;
    size_t instructions;
} Reading;

/* Prints the first of each spelling. */
static void note_unsupported(Reading *reading, const PtxInstruction *source)
{
    for (size_t i = 0; i < reading->form_count; i++) {
        if (text_equal(reading->forms[i], source->spelling)) {
            return;
        }
    }
    *ARENA_PUSH(&reading->arena, reading->forms, reading->form_count) = source->spelling;
    printf("%s:%d: ", reading->path, source->text_line);
    for (const char *at = source->text.begin; *at != ';' && *at != '\0'; at++) {
        putchar(strchr("\t\r\n", *at) ? ' ' : *at);
    }
    putchar('\n');
}

static bool link_function(Reading *reading, const PtxFunction *function, Error *error)
{
    uint64_t *addresses = ARENA_NEW(&reading->arena, uint64_t, reading->module.variables.count);
    Program *program = program_link(&reading->module, addresses, NULL, function, error);
    if (!program) {
        return false;
    }
    for (size_t i = 0; i < program->routine_count; i++) {
        reading->linked[i] |= program->routines[i] != NULL;
    }
    for (size_t i = 0; i < program->length; i++) {
        if (program->code[i].flags & FLAG_UNSUPPORTED) {
            note_unsupported(reading, program->code[i].source);
        }
    }
    program_free(program);
    return true;
}

/* The kernels, or else the functions that none of them calls. */
static bool link_all(Reading *reading, bool kernels, Error *error)
{
    for (size_t i = 0; i < reading->module.function_count; i++) {
        const PtxFunction *function = reading->module.functions[i];
        if (function->is_kernel != kernels || !function->defined) {
            continue;
        }
        reading->instructions += function->instruction_count;
        if (!reading->linked[i] && !link_function(reading, function, error)) {
            return false;
        }
    }
    return true;
}

static bool read_module(Reading *reading, Error *error)
{
    size_t size = 0;
    const char *text = file_read(&reading->arena, reading->path, MAX_FILE_BYTES, &size, error);
    if (!text || !ptx_parse(&reading->module, text, size, error)) {
        return false;
    }
    reading->linked = ARENA_NEW(&reading->arena, bool, reading->module.function_count);
    return link_all(reading, true, error) && link_all(reading, false, error) &&
           (reading->instructions > 0 || error_set(error, ERROR_UNSUPPORTED, "no instructions"));
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fputs("usage: decode FILE.ptx...\n", stderr);
        return 2;
    }
    int whole = 0;
    size_t instructions = 0;
    for (int i = 1; i < count; i++) {
        Reading reading = {.path = arguments[i]};
        Error error = {0};
        if (read_module(&reading, &error)) {
            whole += reading.form_count == 0;
        } else {
            printf("%s: %s\n", reading.path, error.message);
        }
        instructions += reading.instructions;
        ptx_free(&reading.module);
        arena_free(&reading.arena);
    }
    printf("Every instruction decodes in %d of %d files (%.1f%%), which have %zu in all.\n", whole,
           count - 1, 100.0 * whole / (count - 1), instructions);
    return whole != count - 1;
}
