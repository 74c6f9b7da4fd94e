/* What the history keeps of a run. Strings live in the caller's arena; results are JSON text. */
#ifndef KERNVET_TOOLS_HISTORY_RECORD_H
#define KERNVET_TOOLS_HISTORY_RECORD_H

#include "base/arena.h"
#include "tools/report/fields.h"

#include <jansson.h>
#include <stdint.h>

typedef enum {
    ATTEMPT_PENDING,    /* proposed, and not judged yet */
    ATTEMPT_KEPT,       /* accepted, and faster than the best before it */
    ATTEMPT_VERIFIED,   /* accepted, and not timed against the best */
    ATTEMPT_NOT_FASTER, /* accepted */
    ATTEMPT_REJECTED,
    ATTEMPT_UNDECIDED,
    ATTEMPT_NO_CODE,
    ATTEMPT_ERROR, /* the agent failed, or no verdict came */
    ATTEMPT_OUTCOME_COUNT
} AttemptOutcome;

typedef struct {
    int round; /* from 1 */
    AttemptOutcome outcome;
    const char *note;   /* what became of it, in words */
    const char *source; /* each of these three may be NULL */
    const char *reply;
    const char *result;
    double speedup; /* over the start, through the attempts kept before it; 0 if unknown */
    int64_t input_tokens;
    int64_t output_tokens;
    bool tokens_estimated;
    double seconds;
} Attempt;

typedef struct {
    int64_t id;          /* 0 until it is saved */
    const char *command; /* "optimize" or "verify" */
    const char *created; /* in UTC */
    const char *folder;
    const char *problem;
    const char *flags;    /* of verify, quoted for a shell */
    const char *proposer; /* a model's name, "agent", or empty */
    const char *identity; /* the same for calls that go on with each other's work */
    const char *start_file;
    const char *start_source;
    const char *start_result; /* or NULL */
    const char *final_result; /* of the last winner against the start, or NULL */
    size_t best;              /* the attempt that this confirmed, counted from 1; 0 for none */
    bool finished;
    Attempt *attempts; /* grown with ARENA_PUSH; only those of the last round can be pending */
    size_t attempt_count;
} RunRecord;

const char *attempt_outcome_name(AttemptOutcome outcome);

/* The source of an attempt counted from 1, or of the start for 0. */
const char *record_source(const RunRecord *run, size_t number);

/* Among the first `count`, the kept attempt with the greatest speedup; 0 for the start. */
size_t run_leader(const RunRecord *run, size_t count);

/*
 * Among the first `count`, the untimed attempt with the best estimate for the start's card, if no
 * attempt has been kept and that is better than the start's, or than its least time if it has no
 * estimate; else 0.
 */
size_t run_favourite(const RunRecord *run, size_t count);

/* The `profile` in the result of an attempt or of the start, or NULL. The caller releases it. */
json_t *record_profile(const RunRecord *run, size_t number);

/* A JSON string in which bytes that are not UTF-8 are replaced; null for NULL. */
json_t *record_text_json(const char *text);

/* The run as docs/reference/history.md describes it, for the caller to free; NULL without memory.
 */
char *record_dump(const RunRecord *run);

/* As field_number, but 0 for what is absent. */
double record_number(const json_t *root, const char *path);

/* A result's verdict, with its failure or its speed. It may name shapes that the gate tried. */
const char *record_summary(Arena *arena, const json_t *result);

#endif
