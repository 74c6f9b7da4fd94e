/* Results as other benchmarks record theirs. docs/reference/reports.md says what each field
 * becomes. */
#ifndef KERNVET_TOOLS_REPORT_EXPORT_H
#define KERNVET_TOOLS_REPORT_EXPORT_H

#include "tools/report/fields.h"
#include "tools/report/records.h"

/* Fails unless each is a result of `verify` or a line of `batch`. */
bool records_check(const Records *records, Error *error);

bool result_has_verdict(const json_t *result, const char *verdict);
bool result_passed_check(const json_t *result, const char *name);

/* The shapes at which an accepted candidate was timed on the problem as stated, or NULL. */
const json_t *result_timings(const json_t *result);

/* A new reference to what a peer's format has no field for: the verdict, and what it rests on. */
json_t *result_summary(const json_t *result);

typedef struct {
    char *text; /* the caller frees it */
    size_t entries;
    size_t untimed;   /* results that were accepted, but have no time that the format can take */
    size_t undecided; /* results with no verdict on the candidate */
} Export;

/* KernelBench's eval_results.json. */
bool export_kernelbench(Arena *arena, const Records *results, Export *export, Error *error);

/* FlashInfer-Bench's traces, a line each. `workloads` is a file of them, or NULL to look. */
bool export_flashinfer(Arena *arena, const Records *results, const char *workloads, Export *export,
                       Error *error);

/* Where the workloads of a FlashInfer-Bench definition should be. */
const char *export_workloads_of(Arena *arena, const char *definition);

#endif
