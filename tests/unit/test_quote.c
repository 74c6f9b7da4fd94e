/* Which files a finding may quote, and what they are called. */
#include "base/file.h"
#include "base/text.h"
#include "run/build/python_build.h"
#include "run/build/quote.h"
#include "testing.h"

#include <stdlib.h>

static void write_second_line(Arena *arena, const char *folder, const char *name, const char *line)
{
    const char *text = arena_format(arena, "\n%s\n", line);
    assert_true(file_write(path_join(arena, folder, name), text, strlen(text), &(Error){0}));
}

TEST(a_candidates_own_files_are_quoted_and_no_others)
{
    static const struct {
        const char *named;
        const char *shown;
        const char *quoted;
    } cases[] = {
        {"part.cu", "part.cu", "int part;"},
        {"gone/candidate/part.cu", "part.cu", "int part;"},
        {"work/cuda.cu", "work/cuda.cu", "int generated;"},
        {"work/../other.cu", "work/../other.cu", ""},
        {"reference.cu", "reference.cu", ""},
    };
    Arena arena = {0};
    char folder[] = "/tmp/kernvet-quote-XXXXXX";
    assert_non_null(mkdtemp(folder));
    Recipe recipe = {0};
    PythonCode python = {0};
    Build build = {0};
    build.source = build.real_source = path_join(&arena, folder, "a.py");
    build.python = &python;
    build.recipe = &recipe;
    build.sandbox.scratch = path_join(&arena, folder, "work");
    words_add(&arena, &recipe.hidden, path_join(&arena, folder, "reference.cu"));
    assert_true(folder_create(build.sandbox.scratch, &(Error){0}));
    write_second_line(&arena, folder, "a.py", "open('part.cu'), open('reference.cu')");
    write_second_line(&arena, folder, "part.cu", "int part;");
    write_second_line(&arena, folder, "work/cuda.cu", "int generated;");
    write_second_line(&arena, folder, "other.cu", "int other;");
    write_second_line(&arena, folder, "reference.cu", "int secret;");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error = {0};
        char line[80];
        error_locate(&error, path_join(&arena, folder, cases[i].named), 2, 0);
        quote_place(&build, &error, line, sizeof line);
        assert_string_equal(error.file, path_join(&arena, folder, cases[i].shown));
        assert_string_equal(line, cases[i].quoted);
    }
    folder_remove(folder);
    arena_free(&arena);
}

RUN_TESTS(T(a_candidates_own_files_are_quoted_and_no_others))
