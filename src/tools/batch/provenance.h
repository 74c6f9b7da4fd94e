/*
 * A stored line may have no fingerprint. Like any result, it still records its flags, its seed, and
 * the hashes of its candidate, problem and reference. It stands for a job if all of these match and
 * the job depends on no other file, such as a header, of which the line knows nothing.
 */
#ifndef KERNVET_TOOLS_BATCH_PROVENANCE_H
#define KERNVET_TOOLS_BATCH_PROVENANCE_H

#include "tools/batch/job.h"

/* A new object, with the few fields of a line that provenance_matches reads. */
json_t *provenance_of(const json_t *line);

/* The job's flags must be complete. */
bool provenance_matches(const json_t *provenance, const Job *job);

#endif
