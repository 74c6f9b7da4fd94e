/* What the sweep reached, and what it did not. Plain data, part of the result. */
#ifndef KERNVET_JUDGE_RESULT_COVERAGE_H
#define KERNVET_JUDGE_RESULT_COVERAGE_H

#include <stdbool.h>
#include <stddef.h>

/* Lines of which some part never ran. */
typedef struct {
    bool whole_kernel;
    char function[67];
    char file[256];
    int first_line;
    int last_line;
} Gap;

enum { MAX_GAPS = 32 };

typedef struct {
    unsigned statements; /* of device code; 0 unless a virtual GPU ran it */
    unsigned statements_run;
    unsigned statements_observed; /* run under the race checkers */
    size_t gap_count;             /* the first MAX_GAPS are kept, kernels before lines */
    Gap gaps[MAX_GAPS];
    unsigned constants;
    unsigned untried;          /* those for which the budget refused some case */
    unsigned untried_compared; /* those for which it refused a case that a comparison calls for */
    bool host_code_read;       /* as compiled, and not only as written */
} Coverage;

/* "never run: kernel slow, fast.cu:17-19". False if everything ran. */
bool coverage_describe_gaps(const Coverage *coverage, char *text, size_t size);

#endif
