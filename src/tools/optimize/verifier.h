/*
 * Verdicts from `kernvet verify` as a child, so that every kind of problem and candidate that it
 * takes can be optimised. Both sides are copies in a scratch folder, under the start's file name.
 */
#ifndef KERNVET_TOOLS_OPTIMIZE_VERIFIER_H
#define KERNVET_TOOLS_OPTIMIZE_VERIFIER_H

#include "base/arena.h"
#include "base/random.h"
#include "problem/recipe.h"
#include "run/call/nursery.h"
#include "tools/optimize/watch.h"

#include <jansson.h>

typedef struct {
    /* The caller sets these. */
    Arena *arena;
    const char *program;
    const char *problem;
    const char *start_file;
    Words flags;
    Words problem_flags; /* those of them that change the problem */
    Words start_flags;   /* more, for the start, which is held only to the rules for a baseline */
    Random *seeds;       /* NULL for fresh ones */
    Watch watch;
    /* verifier_open sets these. */
    const char *folder;
    const char *start_result;
    const char *problem_text;
    const char *fingerprint; /* of the problem and its reference */
    bool can_time;
    bool can_estimate; /* the code is for an NVIDIA GPU, real or virtual */
    Nursery nursery;   /* shared by all its verifications */
} Verifier;

/* Verifies the start, and fails unless it is accepted. Close the verifier either way. */
bool verifier_open(Verifier *verifier, const char *start_source, Error *error);
void verifier_close(Verifier *verifier);

/* Where nothing can be timed, an accepted result also has a `profile`, if one can be had. */
typedef struct {
    json_t *result;      /* the caller's to release; NULL if no verdict came */
    const char *text;    /* the same as text */
    const char *trouble; /* why none came */
    bool baseline_failed;
} Judgement;

/* False when the run cannot go on. With `fresh`, the seed is new even if the others are derived. */
bool verifier_judge(Verifier *verifier, const char *candidate, const char *baseline, bool fresh,
                    Judgement *judgement, Error *error);

/* By `kernvet profile`. It is NULL if none came, and else the caller's to release. */
bool verifier_profile(Verifier *verifier, const char *source, json_t **profile, Error *error);

/* Of the problem and the reference that a result was judged by. */
const char *verifier_fingerprint(Arena *arena, const json_t *result);

/* Takes the scratch folder out of the paths in a message. */
const char *verifier_shorten(const Verifier *verifier, const char *message);

#endif
