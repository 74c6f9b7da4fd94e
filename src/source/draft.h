/* A problem guessed from a function: first as data, then as the text of a problem file. */
#ifndef KERNVET_SOURCE_DRAFT_H
#define KERNVET_SOURCE_DRAFT_H

#include "problem/problem.h"
#include "source/extents.h"

typedef struct {
    const char *name;
    Role role;
    Type type;
    Sizes sizes;
    const char *values; /* "= 1e-5", "within [0, n - 1]", or NULL */
    char guessed[64];   /* "role, sizes" */
} DraftArgument;

/* Its arguments and strings live in the source's arena. */
typedef struct {
    const char *entry;
    AxisNames axes;
    Shape timed;
    Shape largest;
    DraftArgument *arguments;
    size_t argument_count;
    bool has_float_atomics;
    const char *call; /* NULL if the function is an entry as it stands */
    char call_guessed[128];
    Words include;
    Words define;
} Draft;

/* The function of that name; without a name, solve or the only one that is exported. Or NULL. */
const Function *draft_choose_entry(const Source *source, const char *name, Error *error);

/* A kernel will do too. A stream is left out. False if a problem cannot state a parameter. */
bool draft_guess(Draft *draft, const Source *source, const Function *function, Error *error);

/* draft_call.c: the kernel or host function of that name, or NULL. */
const Function *draft_choose_kernel(const Source *source, const char *name, Error *error);

/* Gives a draft the call of its function, with guesses for template arguments and a launch. */
void draft_call(Draft *draft, const Source *source, const Function *function);
bool parameter_is_stream(const Parameter *parameter);

/* Whether its type is one of the function's template parameters. */
bool parameter_is_generic(const Function *function, const Parameter *parameter);

/* The file's text. Further keys may be appended to it. */
char *draft_text(Arena *arena, const Draft *draft, const char *name, const char *reference);

#endif
