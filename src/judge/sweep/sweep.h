/*
 * A sweep that reads the kernel: its constants suggest sizes and values, and the coverage of its
 * device code says where to look further. Cases count for the current check, and as in judge.h,
 * false means that the check should stop.
 */
#ifndef KERNVET_JUDGE_SWEEP_SWEEP_H
#define KERNVET_JUDGE_SWEEP_SWEEP_H

#include "judge/cases/judge.h"

/* What budgets and numbers of random draws are multiplied by. */
static inline int sweep_effort(const Judge *judge)
{
    return judge->options->thorough ? 4 : 1;
}

/* For a shape that cannot be given every family. */
static const Family telling_families[] = {FAMILY_OFFSET_NEGATIVE, FAMILY_HUGE, FAMILY_SPIKE_LAST,
                                          FAMILY_SMALL,           FAMILY_TIES, FAMILY_WIDE,
                                          FAMILY_NEEDLES};

/* After a call that returned: notes which device code it ran. */
void sweep_note_call(Judge *judge, Runner *runner, const Trial *trial, const CallOptions *options,
                     const Outcome *outcome);

/* Ways are those of forks: see Reached. The coverage that users are told leaves them out. */
typedef enum { CODE_STATEMENTS, CODE_WAYS, CODE_KIND_COUNT } CodeKind;

/* Pieces of device code of one kind. Their names last for the verification, and are in order. */
typedef struct {
    uint64_t *names;
    size_t count;
} CodeSet;

bool code_set_has(const CodeSet *set, uint64_t name);

/* What the runner's latest call ran, and no call with compared values has. */
CodeSet sweep_find_unseen(Judge *judge, Runner *runner, const Outcome *outcome, CodeKind kind,
                          Arena *arena);

/* Drops from such a set what has run in a call with compared values since. */
void sweep_drop_seen(Judge *judge, CodeKind kind, CodeSet *set);

/* The shapes that the constants suggest, but for those that have been run. */
bool sweep_sizes(Judge *judge);

/* The constants, as values of the inputs. */
bool sweep_values(Judge *judge);

/* Searches for code that has not run, then tries rare paths under the checkers and other values. */
bool sweep_paths(Judge *judge);

/* If the candidate has asked for the number of multiprocessors, runs it on the other cards. */
bool sweep_cards(Judge *judge);

/* Adds those cards, if any ran, to the summary of the current check. */
void sweep_describe_cards(Judge *judge);

/* Adds what is still unreached or untried to the summary of the current check. */
void sweep_add_remarks(Judge *judge);

/* Fills in the result's coverage and what it leaves unchecked, and frees the sweep. */
void sweep_finish(Judge *judge);

#endif
