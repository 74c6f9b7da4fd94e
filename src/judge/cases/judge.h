/*
 * A case is one call of the candidate: a shape, values drawn for it, and a comparison of the
 * outputs with the oracle's. The Judge holds all that lasts through a verification, and this folder
 * is what every check works with: choosing shapes that can be afforded, running cases, and putting
 * findings in the result. A check knows nothing of devices beyond whether a virtual GPU is there to
 * observe.
 *
 * Functions that return bool return false when the check should stop. By then the result says why.
 */
#ifndef KERNVET_JUDGE_CASES_JUDGE_H
#define KERNVET_JUDGE_CASES_JUDGE_H

#include "judge/result/options.h"
#include "judge/timing/lock.h"
#include "oracle/compare.h"
#include "problem/shape.h"
#include "run/build/build.h"

/* Prices of shapes, as shape_cost gives them. */
#define COST_SMALL 4e3
#define COST_OBSERVED 2e4 /* up to here, every call runs under the checkers */
#define COST_MEDIUM 1e5
#define COST_REPEATED 2e6 /* the most that a shape used many times may have */
#define COST_LARGEST 4e7

/* The case that the candidate was first rejected on. Owns its tensors. */
typedef struct {
    bool kept;
    Trial trial;
    Values outputs;
    Runner runner; /* never started; with no library if one call cannot show the failure */
    CallOptions options;
    FindingKind fault; /* FINDING_NONE for a wrong result */
    Variants variants;
    size_t finding_length; /* of the message, before the check added to it */
} FailingCase;

typedef struct Sweep Sweep;
typedef struct Refusals Refusals;

typedef struct {
    Shape *items;
    size_t count;
} ShapeList;

typedef struct Judge Judge;

struct Judge {
    /* What the layers above offer to those below. */
    bool (*verify)(const Problem *, const VerifyOptions *, Result *, Error *);
    void (*note_call)(Judge *, Runner *, const Trial *, const CallOptions *, const Outcome *);
    FailingCase failing;
    Oracle oracle;
    const Problem *problem;
    const VerifyOptions *options;
    Result *result;
    Error *error; /* of a wrong call or a faulty problem */
    Build candidate_build;
    Build observed_build; /* the candidate for the virtual GPU, when it runs on a real one */
    DeviceLock lock;
    Runner *tenant; /* see Runner */
    Runner candidate;
    Runner second_opinion; /* runs observed_build */
    Runner *observer;      /* whichever of the two is on a virtual GPU, or NULL */
    char no_observer[200]; /* why not */
    Random random;         /* the current check's */
    uint32_t variant;      /* that calls now ask for; see CallOptions */
    CheckId check;
    bool stopped;      /* undecided, or the problem is at fault */
    unsigned fittings; /* of shapes to what can be afforded */
    unsigned searches; /* for a clear excess after a marginal one */
    unsigned calls;
    unsigned checked_calls;  /* those whose every access was checked for bounds */
    unsigned observed_calls; /* and for races too */
    double least_cost;       /* of any shape, where the problem has no cheap one; else 0 */
    Shape timed;             /* shrunk if need be */
    Shape repeated;          /* the same, or smaller if that is too dear to run many times */
    /* One observed call on typical values at `repeated`, which several checks examine. */
    bool has_typical;
    Trial typical;
    Outcome typical_outcome;
    Sweep *sweep;       /* NULL until it is first needed */
    Refusals *refusals; /* NULL unless the problem allows them */
    Arena arena;
    ShapeList ran;
    ShapeList too_large; /* that the code's constants call for; `scale` tries them */
};

static inline CheckResult *judge_current(Judge *judge)
{
    return &judge->result->checks[judge->check];
}

static inline bool judge_runs(const Judge *judge, CheckId check)
{
    return !judge->options->only || check == CHECK_BUILD || (judge->options->only >> check & 1);
}

/* findings.c. `shape` may be NULL. */
bool judge_fail(Judge *judge, CheckId check, const Shape *shape, FindingKind kind,
                const Error *error);
void judge_warn(Judge *judge, CheckId check, const Shape *shape, FindingKind kind,
                const Error *error);
void judge_warn_of_values(Judge *judge, const Shape *shape, const Difference *difference);
bool judge_fault(Judge *judge, const Shape *shape, const Finding *fault);

/* Ends the verification: as undecided, or for ERROR_INPUT with no verdict at all. */
bool judge_stop(Judge *judge, const Error *error);

/* Replaces the finding that the candidate was rejected for. */
void judge_restate(Judge *judge, const Shape *shape, FindingKind kind, const Error *error);

/* The current check fails. */
bool judge_reject(Judge *judge, const Shape *shape, FindingKind kind, const char *format, ...)
    PRINTF_LIKE(4);

/* The current check ran to its end. */
void judge_pass(Judge *judge, const char *format, ...) PRINTF_LIKE(2);
void judge_skip(Judge *judge, const char *format, ...) PRINTF_LIKE(2);

/* cases.c */
bool judge_draw(Judge *judge, Trial *trial, const Shape *shape, Family family, int argument);

/* Whether a check that goes input by input is to try the next one. The verdict says if not all are.
 */
bool judge_tries_input(Judge *judge);

/*
 * Whether to run a case that a check could do without. Where no shape is cheap, only a secret
 * share runs once a check has judged one, and the verdict says so.
 */
bool judge_tries_case(Judge *judge);

/* For a quiet verification inside this one, with no timing. */
VerifyOptions judge_nested_options(const Judge *judge);

/* Varied from call to call, and observed if the shape is small. */
CallOptions judge_call_options(Judge *judge, const Shape *shape);

/* Counts a case of the current check, and shows that. */
void judge_count_case(Judge *judge);

/* Calls the candidate, and the reference if the trial lacks expected values. Counts a case. */
bool judge_call(Judge *judge, Runner *runner, Trial *trial, const CallOptions *options,
                Outcome *outcome);

/* judge_call and judge_compare, with the usual runner and options. */
bool judge_trial(Judge *judge, Trial *trial, Outcome *outcome);

/* judge_draw and judge_trial. */
bool judge_case(Judge *judge, const Shape *shape, Family family, int argument);

/* The same, unless judge_tries_case leaves it out. */
bool judge_spare_case(Judge *judge, const Shape *shape, Family family, int argument);

/* A case of typical or signed values, on the observer and under its checkers. */
bool judge_observed_case(Judge *judge, const Shape *shape, Family family);

/* Makes judge->typical and its outcome, unless they are there. Skips the check if nothing observes.
 */
bool judge_observe_typical(Judge *judge);

/* Element by element. COMPARED_NOTHING means that the judge has stopped. */
Comparison judge_examine(Judge *judge, Trial *trial, const Outcome *outcome,
                         Difference *difference);

/* Fails the current check for a case that judge_examine found wrong. */
bool judge_fail_case(Judge *judge, Trial *trial, const Outcome *outcome,
                     const Difference *difference);

/* judge_examine, with doubts settled and a wrong result as the current check's failure. */
bool judge_compare(Judge *judge, Trial *trial, const Outcome *outcome);

/* Fails the current check unless two calls gave the same bits; `when` ends the message. */
bool judge_same_bits(Judge *judge, Trial *trial, const Outcome *first, const Outcome *second,
                     const char *when);

/* Adds a line to the finding of the current check, if that has just failed. Returns false. */
bool judge_add_context(Judge *judge, const char *format, ...) PRINTF_LIKE(2);

/* A call that is unlike the others, and whose failure need not reject. Set the first three. */
typedef struct {
    Runner *runner;
    const Values *given; /* the trial's inputs in other layouts, or NULL */
    CallOptions options;
    Outcome outcome;
    Difference difference; /* a fault too, of whatever kind */
} Attempt;

/* attempt.c: the trial has its expected values. Puts nothing in the result but the case's count. */
Comparison attempt_run(Judge *judge, Attempt *attempt, Trial *trial);

/* Fails the check or warns, for an attempt that went wrong. Its case is not shrunk. */
bool attempt_blame(Judge *judge, Attempt *attempt, Trial *trial, FindingKind kind, bool rejects);
void attempt_free(Attempt *attempt);

/* doubts.c: looks for a clear excess over the bound, in cases like one with a marginal excess. */
bool doubts_search(Judge *judge, Trial *marginal);

/* Judges each output as a whole, where its type is narrow: see whole.h. */
bool doubts_weigh_whole(Judge *judge, Trial *trial, const Outcome *outcome);

/* Fills in the result's `accuracy`, if this is the case for it. */
bool accuracy_record(Judge *judge, Trial *trial, const Outcome *outcome);

/* flow.c: says what is odd about how an output was computed in a traced call. False if nothing is.
 */
bool flow_describe(const Judge *judge, const Outcome *outcome, size_t output, Error *remark);

/* The narrowest type that the outputs were computed through, where the problem has none. */
typedef enum { THROUGH_UNKNOWN, THROUGH_NOTHING, THROUGH_F16, THROUGH_OTHER } Through;

/* Runs a trial that went wrong again, traced, and adds what that shows to the finding. */
Through flow_explain(Judge *judge, const Trial *trial, size_t output, Error *finding);

/* attribution.c: the part of `work` for a candidate with a library, once the counts are in. */
bool attribution_check(Judge *judge, uint64_t output_bytes);

/* Fails `work`, or a later check, for a call that breaks --forbid-library. */
bool attribution_allows_call(Judge *judge, const Shape *shape, const LibraryWork *library);

/* Likewise for a call at a large shape; the timed one must also launch a kernel of its own. */
bool attribution_allows_sample(Judge *judge, const Shape *shape, const DeviceReport *report);

/* "its own kernels do 12% of the FLOP and 40% of the traffic; the library runs mm" */
void attribution_describe(const Work *work, char *text, size_t size);

/* shapes_ran.c */
bool shapes_have(const ShapeList *list, const Shape *shape);
void shapes_add(Arena *arena, ShapeList *list, const Shape *shape); /* unless it is there */
bool shape_is_stated(const Problem *problem, const Shape *shape);

/* Lists the stated shapes in the result, as whole if they have run. Returns whether the first has.
 */
bool shapes_note_stated(Judge *judge);

/* Fills in the result's `shapes_ran`. */
void shapes_summarize(Judge *judge);

/* failing.c: keeps a case just before it fails a check, unless one has failed already. */
void counterexample_keep(Judge *judge, const Runner *runner, Trial *trial, const Outcome *outcome,
                         const Error *finding);

void counterexample_free(FailingCase *failing);

/* variants.c: runs every configuration of the autotuners that the calls so far have met. */
bool variants_verify(Judge *judge);

/* Appends how many ran, if there are any. */
void variants_describe(const Judge *judge, char *text, size_t size);

/* plan.c: these give valid shapes that the reference and the device can afford. */
bool plan_begin(Judge *judge);

/* One of the COST_ limits, raised where the problem has no cheap shape. */
double plan_limit(const Judge *judge, double max_cost);

/* Each axis at a random size from `low` to `high`, as far as the problem and the cost allow. */
Shape plan_random(Judge *judge, int64_t low, int64_t high, double max_cost);

/* The nearest that can be had with axis `kept` as it is. False if there is none. */
bool plan_fit(Judge *judge, Shape *shape, int kept, double max_cost);

/*
 * The clock's guard, for a shape that is valid in `problem` and was chosen by its counted cost. If
 * the reference would take far too long there, the result lists that as unchecked.
 */
bool plan_affords(Judge *judge, const Problem *problem, const Shape *shape);

/* One axis at `size`, and the others small. */
bool plan_along(Judge *judge, int axis, int64_t size, Shape *shape);

#endif
