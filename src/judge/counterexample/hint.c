/* A hint is given only once a whole verification has passed under it. */
#include "judge/counterexample/counterexample.h"

#include "base/text.h"

#include <stdlib.h>

/* A kernel may need a second declaration, which the verification under the first then finds. */
enum { MOST_NESTED = 2 };

static void adopt_hint(Counterexample *own, const Counterexample *further)
{
    text_append(own->hint, sizeof own->hint, "%s%s", *further->hint ? ", and " : "", further->hint);
    for (size_t i = 0; i < further->declaration_count && own->declaration_count < MAX_HINTS; i++) {
        text_copy(own->declarations[own->declaration_count++], HINT_BYTES,
                  further->declarations[i]);
    }
}

bool hint_confirm(Judge *judge, const Problem *declared)
{
    Counterexample *counterexample = &judge->result->counterexample;
    Problem *problem = allocate_zeroed(sizeof *problem);
    *problem = *declared;
    problem->recipe.signature = problem->recipe.signature ? problem : NULL;
    VerifyOptions options = judge_nested_options(judge);
    options.no_shrink = ++options.hints_followed >= MOST_NESTED;
    Result *result = allocate_zeroed(sizeof *result);
    bool holds = judge->verify(problem, &options, result, &(Error){0}) &&
                 (result->verdict == VERDICT_ACCEPTED ||
                  (result->verdict == VERDICT_UNDECIDED && options.only) ||
                  result->counterexample.declaration_count > 0);
    if (holds) {
        adopt_hint(counterexample, &result->counterexample);
    } else {
        counterexample->hint[0] = '\0';
        counterexample->declaration_count = 0;
    }
    free(result);
    free(problem);
    return holds;
}
