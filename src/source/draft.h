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

/* Its strings live in the source's arena. */
typedef struct {
    const char *entry;
    AxisNames axes;
    Shape timed;
    Shape largest;
    DraftArgument arguments[MAX_ARGUMENTS];
    size_t argument_count;
    bool has_float_atomics;
} Draft;

/* The function of that name; without a name, solve or the only one that is exported. Or NULL. */
const Function *draft_choose_entry(const Source *source, const char *name, Error *error);

/* Any definition will do, a kernel's too. False if a problem cannot state its parameters. */
bool draft_guess(Draft *draft, const Source *source, const Function *function, Error *error);

/* The file's text. Further keys may be appended to it. */
char *draft_text(Arena *arena, const Draft *draft, const char *name, const char *reference);

#endif
