/*
 * A libFuzzer target: any problem file may be refused, with a message, but must not crash or hang
 * the parser. The file lies in a folder with the sources that problems usually name.
 */
#include "problem/problem.h"
#include "base/file.h"
#include "problem/shape.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder[] = "/tmp/kernvet-fuzz-XXXXXX";

static void remove_folder(void)
{
    folder_remove(folder);
}

static void write_file(const char *name, const void *bytes, size_t size)
{
    Arena arena = {0};
    Error error;
    if (!file_write(path_join(&arena, folder, name), bytes, size, &error)) {
        abort();
    }
    arena_free(&arena);
}

static void make_folder(void)
{
    if (!mkdtemp(folder) || atexit(remove_folder) != 0) {
        abort();
    }
    write_file("reference.c", "", 0);
    write_file("slow.cu", "", 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!path_is_folder(folder)) {
        make_folder();
    }
    write_file("problem.yaml", data, size);
    Problem problem;
    Error error = {0};
    if (problem_load(&problem, folder, &error)) {
        Shape timed = shape_timed(&problem);
        for (size_t i = 0; i < problem.argument_count; i++) {
            argument_layout(&problem.arguments[i], &timed);
            argument_domain(&problem.arguments[i], &timed);
        }
    } else if (!error.message[0]) {
        abort();
    }
    problem_free(&problem);
    return 0;
}
