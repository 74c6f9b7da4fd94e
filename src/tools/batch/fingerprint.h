/*
 * One hash of all that a job's verdict depends on: its flags, and the contents of its candidate, of
 * its problem, and of every file that those include, import, extend or name. A line of the results
 * holds it, and stands for a job only while the job still has the same one. No compiler is asked,
 * so a name counts even in a comment: a file too many costs a run, and one too few a wrong verdict.
 */
#ifndef KERNVET_TOOLS_BATCH_FINGERPRINT_H
#define KERNVET_TOOLS_BATCH_FINGERPRINT_H

#include "problem/problem.h"
#include "tools/batch/job.h"

/* The job's flags must be complete. Paths start at the current folder. */
Hash job_fingerprint(const Job *job);

/* The files that go into it. */
Words job_files(Arena *arena, const Job *job);

/* Loads a problem without translating a peer's format. Free it whether or not this succeeds. */
bool job_load_problem(Problem *problem, const Job *job);

#endif
