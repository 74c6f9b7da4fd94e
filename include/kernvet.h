/*
 * libkernvet: is a rewrite of a kernel right, does it do the work, and is it faster?
 *
 *     kernvet_result *result = kernvet_verify("softmax", "fast.cu", NULL);
 *     if (kernvet_verdict_of(result) != KERNVET_ACCEPTED) {
 *         puts(kernvet_report(result));
 *     }
 *     kernvet_free(result);
 *
 * The work is done by the kernvet program that was installed with this library, so no kernel is
 * ever loaded into the caller's process. Any number of threads may call at once.
 */
#ifndef KERNVET_H
#define KERNVET_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef enum {
    KERNVET_ACCEPTED,
    KERNVET_REJECTED,
    KERNVET_WRONG_CALL, /* or a faulty problem */
    KERNVET_UNDECIDED,  /* never a pass */
} kernvet_verdict;

typedef struct kernvet_result kernvet_result;

/*
 * As `kernvet verify PROBLEM CANDIDATE FLAGS...`. `flags` ends with NULL, and may be NULL. Returns
 * NULL only for lack of memory; the functions below take that as undecided.
 */
kernvet_result *kernvet_verify(const char *problem, const char *candidate,
                               const char *const *flags);

kernvet_verdict kernvet_verdict_of(const kernvet_result *result);

/* Baseline time over candidate time if the decision is `faster`; otherwise 0. */
double kernvet_proven_speedup(const kernvet_result *result);

/* What the program would show on a terminal. The text lives as long as the result. */
const char *kernvet_report(const kernvet_result *result);

/*
 * The whole result as JSON, or "" if there is none, as after a wrong call. Its `stated_shapes` and
 * `unchecked` say how far an acceptance goes.
 */
const char *kernvet_json(const kernvet_result *result);

void kernvet_free(kernvet_result *result);

/* Such as "0.1.0". */
const char *kernvet_version(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
