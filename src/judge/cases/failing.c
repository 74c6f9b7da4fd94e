/* Keeping the first failing case, for judge/counterexample to work on. */
#include "judge/cases/judge.h"

#include <string.h>

void counterexample_keep(Judge *judge, const Runner *runner, Trial *trial, const Outcome *outcome,
                         const Error *finding)
{
    FailingCase *failing = &judge->failing;
    if (judge->result->verdict == VERDICT_REJECTED || outcome->fault.kind == FINDING_UNDECIDED) {
        return;
    }
    Error ignored;
    failing->kept = trial_copy(&failing->trial, trial, &ignored) &&
                    values_copy(&failing->trial.expected, &trial->expected, &ignored) &&
                    values_copy(&failing->outputs, &outcome->outputs, &ignored);
    failing->runner = runner ? runner_like(runner) : (Runner){0};
    failing->options = outcome->options;
    failing->options.lines = NULL;
    failing->variants = outcome->variants;
    failing->fault = outcome->fault.kind;
    failing->finding_length = strlen(finding->message);
    /* A fault, or a difference between two calls, was not found by the trial's last comparison. */
    failing->trial.wrong = runner && failing->fault == FINDING_NONE ? trial->wrong : (WrongMap){0};
    failing->trial.inaccuracy =
        failing->fault == FINDING_NONE ? trial->inaccuracy : (Inaccuracy){0};
}

void counterexample_free(FailingCase *failing)
{
    trial_free(&failing->trial);
    values_free(&failing->outputs);
    failing->kept = false;
}
