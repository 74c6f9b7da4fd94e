/*
 * A kernel may be right on every dense tensor of finite values, called alone, and still break its
 * callers. They pass views and empty tensors, work in streams of their own, leave garbage in slots
 * that are unused, and may expect a row's result not to depend on its batch. Each file here tries
 * one such contract, as the last part of the check that it belongs to, and only for a problem and a
 * candidate that it applies to. As in judge.h, false means that the check should stop.
 */
#ifndef KERNVET_JUDGE_CONTRACTS_CONTRACTS_H
#define KERNVET_JUDGE_CONTRACTS_CONTRACTS_H

#include "judge/cases/judge.h"

/* What a contract adds to the summary of its check; empty if it did not apply. */
typedef struct {
    char text[120];
} Remark;

bool contract_batch_invariance(Judge *judge, Remark *remark);
bool contract_empty_tensors(Judge *judge, Remark *remark);
bool contract_garbage(Judge *judge, Remark *remark);
bool contract_views(Judge *judge, Remark *remark);

/* It needs judge->typical. */
bool contract_streams(Judge *judge, Remark *remark);

#endif
