/* Cases whose failure need not reject: the check that makes one decides what it means. */
#include "judge/cases/judge.h"

void attempt_free(Attempt *attempt)
{
    outcome_free(&attempt->outcome);
}

Comparison attempt_run(Judge *judge, Attempt *attempt, Trial *trial)
{
    Outcome *outcome = &attempt->outcome;
    const Values *given = attempt->given ? attempt->given : &trial->inputs;
    judge_count_case(judge);
    if (!runner_call(attempt->runner, given, &attempt->options, outcome)) {
        attempt->difference =
            (Difference){.finding = outcome->fault.error, .kind = outcome->fault.kind};
        return COMPARED_WRONG;
    }
    Comparison comparison = compare_outputs(&judge->oracle, trial, outcome, &attempt->difference);
    if (comparison == COMPARED_NOTHING) {
        judge_stop(judge, &judge->oracle.error);
    }
    return comparison;
}

bool attempt_blame(Judge *judge, Attempt *attempt, Trial *trial, FindingKind kind, bool rejects)
{
    const Error *finding = &attempt->difference.finding;
    if (attempt->difference.kind == FINDING_UNDECIDED) {
        return judge_stop(judge, finding);
    }
    if (!rejects) {
        judge_warn(judge, judge->check, &trial->shape, kind, finding);
        return true;
    }
    counterexample_keep(judge, NULL, trial, &attempt->outcome, finding);
    return judge_fail(judge, judge->check, &trial->shape, kind, finding);
}
