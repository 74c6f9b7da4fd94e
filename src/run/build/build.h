/*
 * A build turns a source into something that a worker can load: a shared library for C and CUDA, a
 * binary for OpenCL, and for Python only a note of how to start it. The compiler runs in the
 * sandbox, since the source is not trusted, and what it makes is cached by the hash of all that it
 * read. A build is started and finished in two steps, so that several can run at once.
 */
#ifndef KERNVET_RUN_BUILD_BUILD_H
#define KERNVET_RUN_BUILD_BUILD_H

#include "base/hash.h"
#include "base/process.h"
#include "problem/recipe.h"
#include "run/build/toolchain.h"
#include "run/sandbox/sandbox.h"

/* Hears, as it happens, why Python code's own build is slow or has failed. */
typedef struct {
    void (*hear)(void *context, const char *notice);
    void *context;
} Listener;

/* Starts as all zeros. Its strings live in its arena. */
typedef struct Build {
    Arena arena;
    const char *source; /* as the user named it */
    const char *real_source;
    Hash source_hash;
    Compiler compiler;
    const char *flags; /* joined by spaces */
    const char *binary;
    const struct PythonCode *python; /* for Python, whose source stands for the binary; else NULL */
    Listener listener;               /* may be set once it has started */
    bool cached;
    struct Build *parts; /* the objects of the recipe's other sources */
    size_t part_count;
    /* While it runs. */
    const char **arguments;
    size_t argument_count;
    size_t flag_count;    /* of the arguments, those before any file */
    const char *entry;    /* the generated text that includes the source, or NULL */
    const char *compiled; /* the file of that text, or else the source */
    Target target;
    bool is_part;
    bool is_lean; /* see lean.h */
    bool awaits_parts;
    bool cacheable;
    Hash key;
    const char *cache;
    const char *store; /* of the binary: the cache, or else the scratch folder */
    Language language;
    const Recipe *recipe; /* NULL for a program, which is the user's own and is not confined */
    Sandbox sandbox;
    struct timespec started;
    Process process;
} Build;

/* The compiler runs in the sandbox. What the recipe points to must outlast the build. */
bool build_start(Build *build, const char *source, const Recipe *recipe, const Target *target,
                 Error *error);

/*
 * Starts on a whole CUDA program for the virtual GPU instead. `extras`, which ends with NULL, has
 * more sources and compiler flags.
 */
bool build_start_program(Build *build, const char *source, const char *const *extras,
                         const Target *target, Error *error);

/* A compile error is ERROR_CANDIDATE, located where the compiler says. */
bool build_finish(Build *build, Error *error);
void build_free(Build *build);

/* Whether a candidate is the reference's own file and call. `warning` then says what that means. */
bool build_is_same_call(const Build *candidate, const Build *reference, Error *warning);

#endif
