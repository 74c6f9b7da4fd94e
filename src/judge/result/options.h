/* What a verification is asked to do. */
#ifndef KERNVET_JUDGE_RESULT_OPTIONS_H
#define KERNVET_JUDGE_RESULT_OPTIONS_H

#include "judge/result/result.h"
#include "run/call/nursery.h"

#define DEFAULT_MEMORY_LIMIT (8ULL << 30)

typedef struct {
    void *context;
    /* A check has begun, or run one more case. */
    void (*advanced)(void *context, const Result *result, CheckId check);
    /* A check's result is final. They come in order, each once, but for `build`: that comes
     * again if it fails later, as it may where code is compiled when it is first called. */
    void (*finished)(void *context, const Result *result, CheckId check);
    /* Python code has said why its build is slow, or has failed. */
    void (*noticed)(void *context, const char *notice);
} Progress;

typedef struct {
    const char *candidate;
    const char *baseline; /* NULL for the problem's own */
    Target target;
    uint64_t seed;
    uint32_t only; /* a bit for each check to run; 0 for all */
    bool no_time;
    bool keep_going;
    bool require_sandbox;
    bool thorough;
    bool warm_cache;
    bool no_shrink;
    bool allow_library;      /* PyTorch or cuBLAS may do all of the work */
    bool accepts_unreached;  /* a stated shape that could not be checked at all */
    bool is_forward_only;    /* gradients are left to another verification */
    bool only_stated;        /* the candidate gets no other shapes, though the reference may */
    bool whole_lint;         /* and with no finding let off as a warning */
    const char *save_folder; /* for the failing case's tensors, or NULL */
    const Plan *plan;        /* of the run to repeat, or NULL */
    Nursery *nursery;        /* or NULL */
    struct Runner **tenant; /* of the verification that this one runs inside, or NULL: see Runner */
    double rope;            /* as a fraction */
    double budget;          /* seconds for timing */
    double timeout;         /* seconds for one call; 0 to scale it to the problem */
    unsigned hints_followed; /* by the verifications that this one runs inside */
    size_t memory_limit;
    LineCounts *lines; /* room for MAX_LINES, to have them counted; or NULL */
    Progress progress; /* its functions may be NULL */
} VerifyOptions;

#endif
