/* What a compiler needs to know of a source, beyond its text. */
#ifndef KERNVET_PROBLEM_RECIPE_H
#define KERNVET_PROBLEM_RECIPE_H

#include "base/words.h"
#include "tensor/type.h"

/* The body of a generated entry. */
typedef struct {
    const char *text;   /* NULL if the source has an entry of its own */
    const char *origin; /* a problem file, or a flag */
    int line;           /* in that file; 0 for a flag */
} EntryCall;

/* How Python code is called. */
typedef enum {
    USE_KERNEL,    /* through the problem's adapter, if it has one */
    USE_REFERENCE, /* directly, in the problem's own types */
    USE_ORACLE,    /* directly, with floats widened to f64 */
} PythonUse;

/* Its paths are absolute. */
typedef struct {
    EntryCall call;
    const struct Problem *signature; /* whose arguments the call may use */
    Words include;
    Words define; /* NAME or NAME=VALUE */
    Words flags;
    Words sources;
    Words libs;          /* names, as for -l, or paths */
    bool is_candidates;  /* its source is not trusted, even if the problem names it too */
    bool is_discarded;   /* its build is not kept in the cache */
    bool forbid_library; /* a call of cuBLAS or the like is the source's fault */
    PythonUse use;
    bool is_narrowed;      /* a reference's twin, which shows the rounding error of its formula */
    const char *label;     /* what to call the source, if not by its path */
    const TypeInfo *dtype; /* that the macro DTYPE names, or NULL */
    Words hidden;          /* the problem's own files, which no other source may read */
} Recipe;

#endif
