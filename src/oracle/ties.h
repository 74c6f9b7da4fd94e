/*
 * Among equal values, PyTorch's topk, sort and their like may choose any. So a PyTorch reference
 * has many right answers, and is asked for the one nearest the candidate's before that fails.
 * python/kernvet/ties.py is the other side.
 */
#ifndef KERNVET_ORACLE_TIES_H
#define KERNVET_ORACLE_TIES_H

#include "oracle/bound.h"

/* Whether the reference makes such choices at all. */
bool ties_may_arise(Oracle *oracle);

/*
 * Replaces the trial's expected values by those that come of the candidate's own choices, as far
 * as its outputs show them and they are right. Returns whether anything changed.
 */
bool ties_follow(Oracle *oracle, Trial *trial, const Values *actual);

/* Leaves unjudged the suspects that depend on a choice which no output shows. */
void ties_void(Oracle *oracle, const Trial *trial, const Values *actual, Suspects *suspects);

#endif
