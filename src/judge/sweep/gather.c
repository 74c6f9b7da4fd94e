/* Finding the texts that hold a build's constants. */
#include "judge/sweep/terms.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "judge/sweep/files.h"
#include "run/build/rights.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MAX_SOURCE_BYTES = 1 << 22, /* of all the files together */
    MAX_BINARY_BYTES = 1 << 28,
    LISTING_SECONDS = 60,
    LISTING_MEMORY = 1 << 30,
};

/* The first is all of the sources and the call; the others are headers. */
typedef struct {
    Arena *arena;
    const char **items;
    size_t count;
    size_t room;
} Texts;

static const char *read_within_room(Texts *texts, const char *path)
{
    size_t size = 0;
    const char *text = file_read_text(texts->arena, path, texts->room, &size, &(Error){0});
    texts->room -= text ? size : 0;
    return text ? text : "";
}

void terms_from_files(Terms *terms, const Build *build, const Problem *problem)
{
    Arena arena = {0};
    Texts texts = {.arena = &arena, .room = MAX_SOURCE_BYTES};
    *ARENA_PUSH(&arena, texts.items, texts.count) = "";
    Words files = files_of(&arena, build);
    for (size_t i = 0; i < files.count; i++) {
        const char *text = read_within_room(&texts, files.items[i]);
        if (i <= build->part_count) {
            texts.items[0] = arena_format(&arena, "%s%s\n;\n", texts.items[0], text);
        } else {
            *ARENA_PUSH(&arena, texts.items, texts.count) = text;
        }
    }
    if (build->recipe->call.text) {
        texts.items[0] = arena_format(&arena, "%s%s;\n", texts.items[0], build->recipe->call.text);
    }
    for (size_t i = 0; i < build->recipe->define.count; i++) {
        *ARENA_PUSH(&arena, texts.items, texts.count) =
            text_of_macro(&arena, build->recipe->define.items[i]);
    }
    terms_from_source(terms, texts.items, texts.count, &problem->axis_names);
    arena_free(&arena);
}

/* A build for the virtual GPU holds each module's PTX as plain text. */
void terms_from_device_code(Terms *terms, const Build *build)
{
    static const char start[] = "\n.target sm_";
    Arena arena = {0};
    Error ignored;
    size_t size = 0;
    const char *image = file_read(&arena, build->binary, MAX_BINARY_BYTES, &size, &ignored);
    for (const char *at = image;
         at && (at = memmem(at, size - (size_t)(at - image), start, sizeof start - 1));
         at += strlen(at)) {
        terms_from_ptx(terms, at);
    }
    arena_free(&arena);
}

static const char *disassemble(Arena *arena, const Build *build)
{
    const char *binary = build->binary;
    const char *program = path_find_program(arena, "objdump");
    ProcessOptions options = {
        .arguments =
            (const char *const[]){program, "--disassemble", "--section=.text", "-Mintel",
                                  "--no-show-raw-insn", "--target=elf64-x86-64", binary, NULL},
        .environment = (const char *const[]){"LC_ALL=C", "DEBUGINFOD_URLS=", NULL}};
    /* The binary is the candidate's, and may be made to trip objdump. */
    Sandbox sandbox = {.arena = arena,
                       .profile = &profile_compiler,
                       .disabled = build->target.unconfined,
                       .memory_limit = LISTING_MEMORY,
                       .cpu_seconds = LISTING_SECONDS};
    rights_to_run(&sandbox, LANGUAGE_C);
    sandbox_allow(&sandbox, program ? program : binary);
    sandbox_allow_own(&sandbox, binary);
    Process process = {0};
    Error ignored;
    struct stat log;
    char *listing = NULL;
    if (program && sandbox_start(&sandbox, &process, &options, &ignored) &&
        process_wait(&process, clock_seconds() + LISTING_SECONDS) && process_succeeded(&process) &&
        fstat(process.log, &log) == 0 && log.st_size < MAX_BINARY_BYTES) {
        listing = arena_allocate(arena, (size_t)log.st_size + 1);
        listing = file_read_at(process.log, listing, (size_t)log.st_size, 0) ? listing : NULL;
    }
    process_stop(&process);
    return listing;
}

/* binutils is there wherever a compiler links. False on any processor but x86-64. */
bool terms_from_host_code(Terms *terms, const Build *build)
{
    Arena arena = {0};
    Error ignored;
    size_t size = 0;
    const char *image = file_read(&arena, build->binary, MAX_BINARY_BYTES, &size, &ignored);
    const char *listing = image ? disassemble(&arena, build) : NULL;
    if (listing) {
        terms_from_listing(terms, listing, image, size);
    }
    arena_free(&arena);
    return listing != NULL;
}
