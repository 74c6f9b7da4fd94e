/*
 * `kernvet optimize` asks for rewrites of a kernel, and keeps only those that are verified and
 * faster. In each round, prompt.h describes the best kernel so far and the latest attempts, a
 * proposer (a model or a shell command, proposer.h) answers with code, and the verifier
 * (verifier.h) judges that against the best. The model hears why it failed, but no seed or shape
 * that it could fit its code to (feedback.h). The best of many noisy times flatters itself, so at
 * the end the winner is timed again against the start, and only that figure is claimed.
 * Where nothing can be timed, the right proposal with the best estimate stands in for the best, and
 * nothing is claimed.
 *
 * This header is the loop. A reply is saved before it is judged and a verdict before it is shown,
 * so a kill loses neither.
 */
#ifndef KERNVET_TOOLS_OPTIMIZE_SEARCH_H
#define KERNVET_TOOLS_OPTIMIZE_SEARCH_H

#include "tools/history/history.h"
#include "tools/optimize/proposer.h"
#include "tools/optimize/verifier.h"

/* For the whole run, with what it used before it was resumed. */
typedef struct {
    int64_t rounds;
    int64_t proposals; /* in each round */
    double seconds;    /* 0 for no limit */
    int64_t tokens;    /* 0 for no limit */
} SearchBudget;

typedef struct {
    Arena *arena;
    History *history;
    RunRecord *run; /* saved already */
    Verifier *verifier;
    const Proposer *proposer; /* NULL to finish what the run has, and ask nothing */
    const Secrets *secrets;
    SearchBudget budget;
    const char *advice; /* or NULL */
    Watch watch;
    /* An attempt has an outcome, or a new one. It gets the watch's context, and may be NULL. */
    void (*judged)(void *context, const RunRecord *run, size_t number);
} Search;

typedef enum {
    SEARCH_OUT_OF_ROUNDS,
    SEARCH_OUT_OF_TIME,
    SEARCH_OUT_OF_TOKENS,
    SEARCH_PROPOSER_FAILED, /* with an error; what has been found can still be confirmed */
    SEARCH_BROKEN,          /* with an error */
} SearchEnd;

/* First judges what an earlier process left unjudged or untimed. */
SearchEnd search_rounds(Search *search, Error *error);

/* Sets and saves the run's `best` and `final_result`. */
bool search_confirm(Search *search, Error *error);

typedef struct {
    int64_t tokens;
    bool estimated;
    double seconds;
} SearchCost;

SearchCost search_cost(const RunRecord *run);

#endif
