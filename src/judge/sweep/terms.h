/* The constants of a kernel, each with the use that the code makes of it. */
#ifndef KERNVET_JUDGE_SWEEP_TERMS_H
#define KERNVET_JUDGE_SWEEP_TERMS_H

#include "problem/problem.h"
#include "run/build/build.h"

/* From the most telling to the least. */
typedef enum { USE_EQUAL, USE_ORDERED, USE_PLAIN } Use;

typedef struct {
    Number value;
    int64_t modulus; /* what is compared is a remainder by this; or 0 */
    bool is_float;
    bool compiled; /* it survived the compiler, so it is not in dead code */
    Use use;
    int axis;       /* the one whose name it is compared with, or NO_AXIS */
    unsigned place; /* terms with near places may be parts of one condition */
} Term;

/* Starts as all zeros, and owns its arena. Terms are in the order of the code, with repeats. */
typedef struct {
    Arena arena;
    Term *items;
    size_t count;
    unsigned place; /* the reader's */
} Terms;

/* What a reader adds to the place between functions or files. */
enum { FAR_APART = 100 };

static inline void terms_add(Terms *terms, Term term)
{
    term.place = terms->place;
    *ARENA_PUSH(&terms->arena, terms->items, terms->count) = term;
}

/* source.c. `texts` are C or C++, the main file first; each sees the others' definitions. */
void terms_from_source(Terms *terms, const char *const *texts, size_t count, const AxisNames *axes);

/* See assembly.h. A listing is objdump's, in Intel syntax, of the ELF file `image`. */
void terms_from_ptx(Terms *terms, const char *ptx);
void terms_from_listing(Terms *terms, const char *listing, const char *image, size_t size);

/* gather.c: all of the above that apply to a finished build. */
void terms_from_files(Terms *terms, const Build *build, const Problem *problem);
void terms_from_device_code(Terms *terms, const Build *build);
bool terms_from_host_code(Terms *terms, const Build *build);

/* specified.c: what the reference compares with, and the values of fixed scalars. */
void terms_from_problem(Terms *terms, const Build *reference, const Problem *problem);

#endif
