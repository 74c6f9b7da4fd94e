/* One line of a manifest, on its way to one line of the results. */
#ifndef KERNVET_TOOLS_BATCH_JOB_H
#define KERNVET_TOOLS_BATCH_JOB_H

#include "base/arena.h"
#include "base/hash.h"
#include "problem/recipe.h"

#include <jansson.h>

/* Of the flags that the schedule adds after a job's own. */
#define FIRST_SCHEDULED_FLAG "--discard-build"

typedef enum { STAGE_GATE, STAGE_TIMING_ON_GPU, STAGE_TIMING_ON_HOST } JobStage;

/* Starts as all zeros. Its strings live in its arena, and it owns its JSON. */
typedef struct {
    Arena arena;
    json_t *id;
    const char *fault; /* what is wrong with its line, or NULL */
    const char *problem;
    const char *candidate;
    const char *source; /* in place of a file, which `candidate` then only names */
    Words files;        /* more to send along to a cluster */
    Words flags;
    Hash fingerprint; /* when it began */
    JobStage stage;
    int gpu;
    bool retried;
    json_t *gate_result;
} Job;

/* A line that is no job makes one with a `fault`. */
Job *job_from_line(const char *line, size_t size, size_t number);
void job_free(Job *job);

/* Makes it a faulty job that is named after its line. */
void job_disown_id(Job *job, size_t number, const char *fault);

/* Whether one of its flags is `name`, with or without a value. */
bool job_has_flag(const Job *job, const char *name);

#endif
