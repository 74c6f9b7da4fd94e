/* A libFuzzer target: no source crashes its readers, and every draft is a problem that loads. */
#include "memory_file.h"
#include "source/draft.h"
#include "source/prototype.h"

#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_draft(Arena *arena, const Draft *draft, const char *source)
{
    const char *text = draft_text(arena, draft, "name", source);
    MemoryFile file = memory_file_open(text, strlen(text));
    Problem problem;
    Error error;
    if (!problem_load(&problem, file.path, &error)) {
        fprintf(stderr, "%s%s\n", text, error.message);
        abort();
    }
    prototype_check(&problem, source, &error);
    prototype_check_order(&problem, source, &error);
    problem_free(&problem);
    close(file.descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MemoryFile file = memory_file_open(data, size);
    Arena arena = {0};
    Source source;
    Draft draft;
    Error error;
    const Function *entry = source_read(&source, &arena, file.path, &error)
                                ? draft_choose_entry(&source, NULL, &error)
                                : NULL;
    if (entry && draft_guess(&draft, &source, entry, &error)) {
        check_draft(&arena, &draft, file.path);
    }
    arena_free(&arena);
    close(file.descriptor);
    return 0;
}
