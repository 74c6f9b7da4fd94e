/*
 * A result is all that a verification found: a status and a finding for each check, the smallest
 * failing case, the speed, and the names of what was not checked. It is plain data that owns no
 * memory, so the checks write into it and the reports read it, and neither knows the other. The
 * list of checks is here too, since their order is the order of a result.
 */
#ifndef KERNVET_JUDGE_RESULT_RESULT_H
#define KERNVET_JUDGE_RESULT_RESULT_H

#include "contract/observations.h"
#include "judge/result/coverage.h"
#include "judge/result/lint.h"
#include "judge/timing/speed.h"
#include "oracle/whole.h"
#include "oracle/wrong_map.h"
#include "problem/problem.h"
#include "run/build/toolchain.h"
#include "run/sandbox/status.h"

/* name, spelling, function, whether acceptance needs it */
#define CHECKS(X)                                                                                  \
    X(CHECK_BUILD, "build", check_build, true)                                                     \
    X(CHECK_SMOKE, "smoke", check_smoke, true)                                                     \
    X(CHECK_SHAPES, "shapes", check_shapes, true)                                                  \
    X(CHECK_ADVERSARIAL, "adversarial", check_adversarial, true)                                   \
    X(CHECK_DETERMINISM, "determinism", check_determinism, true)                                   \
    X(CHECK_EDGES, "edges", check_edges, true)                                                     \
    X(CHECK_FRESH_INPUTS, "fresh_inputs", check_fresh_inputs, true)                                \
    X(CHECK_POISON, "poison", check_poison, true)                                                  \
    X(CHECK_PROVENANCE, "provenance", check_provenance, false)                                     \
    X(CHECK_WORK, "work", check_work, false)                                                       \
    X(CHECK_SENSITIVITY, "sensitivity", check_sensitivity, true)                                   \
    X(CHECK_MEMORY, "memory", check_memory, false)                                                 \
    X(CHECK_RACES, "races", check_races, false)                                                    \
    X(CHECK_SCALE, "scale", check_scale, false)                                                    \
    X(CHECK_BACKWARD, "backward", check_backward, false)                                           \
    X(CHECK_TIMED_OUTPUTS, "timed_outputs", check_timed_outputs, false)

typedef enum {
#define AS_ENUM(name, spelling, function, required) name,
    CHECKS(AS_ENUM)
#undef AS_ENUM
        CHECK_COUNT
} CheckId;

const char *check_name(CheckId check);

typedef enum { CHECK_SKIPPED, CHECK_PASSED, CHECK_WARNED, CHECK_FAILED } CheckStatus;

enum { QUOTED_BYTES = 160 };

typedef struct {
    CheckStatus status;
    unsigned cases;
    unsigned void_cases; /* run, but the reference could not judge them */
    uint64_t elements;   /* of outputs that were found right */
    char summary[256];   /* what it did, or why it was skipped */
    bool cut_short;      /* skipped because the verdict was settled before it could finish */
    bool is_moot;        /* skipped because it has nothing to look at, which needs no telling */
    Error finding;       /* the failure or the first warning */
    char quoted[QUOTED_BYTES]; /* the finding's line of code, or "" */
    FindingKind kind;          /* of the finding */
    bool has_shape;
    Shape shape; /* of the finding */
} CheckResult;

typedef struct {
    CheckStatus status;
    char message[512];
} LintFinding;

enum { MAX_HINTS = MAX_AXES, HINT_BYTES = 256 };

/* What is known of the failing case, beyond the failed check's finding and shape. */
typedef struct {
    bool known;  /* false if the failure was not that of one case */
    bool shrunk; /* and so seen to fail alone, in a new process */
    Shape first_shape;
    /* Of a shrunken case: the message's line on the first one, and what in that is not its shape.
     */
    char first_seen[512];
    char first_context[512];
    WrongMap map;
    WrongMap first_map; /* none unless the case was shrunk */
    Hash inputs;
    Inaccuracy worst; /* of the cases that were tried */
    char shared[384]; /* by the cases that fail */
    char hint[HINT_BYTES];
    char declarations[MAX_HINTS][HINT_BYTES]; /* for --declare, all of which the hint needs */
    size_t declaration_count;
    bool saved;
    Error not_saved;
} Counterexample;

enum { MAX_PLAN_STEPS = 1024 };

/* The one thing in a run that the seed does not settle: which shapes were too slow for the
 * reference. */
typedef struct {
    bool known; /* false if there were more steps than fit */
    struct {
        unsigned fitting; /* how many shapes had been fitted before it */
        unsigned halvings;
    } steps[MAX_PLAN_STEPS];
    size_t count;
} Plan;

typedef enum { VERDICT_ACCEPTED, VERDICT_REJECTED, VERDICT_UNDECIDED } Verdict;

typedef struct {
    bool measured;
    Shape shape;
    Counts counts;
    uint64_t min_flops;
    uint64_t min_bytes;
    LineCounts *lines; /* VerifyOptions.lines */
    size_t line_count;
    bool has_library; /* at hand, as Python code has; it need not have used it */
    Counts kernels;   /* the part of `counts` that is not copies, memsets or the library's */
    LibraryWork library;
} Work;

/* The kernels' share, from 0 to 1, of what they and the library did. */
double work_own_flops(const Work *work);
double work_own_bytes(const Work *work);

enum { MAX_LISTED_SHAPES = 100 };

/* The distinct shapes at which the candidate returned outputs to be judged. */
typedef struct {
    size_t count;
    Shape first[MAX_LISTED_SHAPES];
    Shape largest; /* in elements */
    Shape least;   /* along each axis */
    Shape greatest;
} ShapesRan;

/* How far a shape was checked: not at all, in its launches and addresses, in some values, in all.
 */
typedef enum { REACHED_NONE, REACHED_PATHS, REACHED_SAMPLED, REACHED_WHOLE } ShapeReach;

const char *reach_name(ShapeReach reach);

typedef struct {
    Shape shape;
    ShapeReach how;
    char obstacle[400]; /* that kept it from being checked further, or "" */
} StatedShape;

/* Under `refusals: warn`. */
typedef struct {
    Error error; /* the first; of kind ERROR_NONE if no shape was refused */
    Shape shape;
    char limits[MAX_AXES][160]; /* that the checks then kept to */
    size_t limit_count;
} Refusal;

/* The error on one case of typical values, in the output where it is largest. */
typedef struct {
    bool measured;
    size_t output;
    Shape shape;
    WholeError error;
} Accuracy;

/* A real GPU's outputs beside the virtual one's, on the same inputs. */
typedef struct {
    size_t elements; /* 0 unless both ran */
    size_t identical;
} Agreement;

typedef struct {
    Hash problem;
    Hash reference;
    Hash source;
    char compiler[256];
    char flags[1024];
} Provenance;

/* Of the second verification, which the check `backward` runs. */
typedef struct {
    bool ran;
    char inputs[160]; /* whose gradients it is about, for people */
    CheckResult checks[CHECK_COUNT];
    ShapeReach reach; /* of the stated shape that was checked least */
    Coverage coverage;
    Speed speed; /* of a forward and a backward pass together */
} Backward;

typedef struct {
    Verdict verdict;
    uint64_t seed;
    Target target;
    CheckResult checks[CHECK_COUNT];
    CheckId failed; /* the first, when rejected */
    Counterexample counterexample;
    LintFinding lints[LINT_COUNT];
    Plan plan;
    Error undecided;
    char undecided_quoted[QUOTED_BYTES];
    bool baseline_rejected; /* by its own checks, which makes the call a wrong one */
    StatedShape stated[MAX_TIMED_SHAPES];
    size_t stated_count;
    bool has_other_dtypes;   /* the problem allows types that this run did not try */
    bool has_unrun_variants; /* autotune configurations that are pruned or do not fit */
    unsigned shrunk_shapes;  /* allowed by the problem, but too large to run */
    UncheckedSet unchecked;
    ShapesRan shapes_ran;
    Refusal refusal;
    Accuracy accuracy;
    Work work;
    Coverage coverage;
    Speed speed;
    Backward backward;
    Agreement agreement;
    Provenance provenance;
    SandboxStatus sandbox;
} Result;

bool result_has_lint(const Result *result, CheckStatus status);

/* Of the stated shape that was checked least. */
ShapeReach result_least_reach(const Result *result);

static inline bool result_ran_timed_shape(const Result *result)
{
    return result->stated[0].how == REACHED_WHOLE;
}

enum { MAX_UNCHECKED = CHECK_COUNT + 7 + UNCHECKED_COUNT };

/* The names of what an acceptance does not cover. Returns how many. */
size_t result_unchecked(const Result *result, const char *names[MAX_UNCHECKED]);

#endif
