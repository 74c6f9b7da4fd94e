/* The jobs of a batch, read one at a time so that memory does not grow with their sources. */
#ifndef KERNVET_TOOLS_BATCH_MANIFEST_H
#define KERNVET_TOOLS_BATCH_MANIFEST_H

#include "tools/batch/job.h"

#include <stdio.h>

/* Starts as all zeros, but for the shard. */
typedef struct {
    size_t shard; /* every shard_count-th job is ours, from this one on */
    size_t shard_count;
    void *mapping; /* of a private copy, which the system pages in and out */
    size_t mapped_size;
    Arena arena;
    const char *text; /* not terminated */
    size_t size;
    size_t offset; /* of the next line */
    size_t line_number;
    size_t job_number;
    json_t *seen; /* ids */
} Manifest;

/* `path` is a file or a pipe; or a KernelBench run folder, whose problems are in `problems`. */
bool manifest_open(Manifest *manifest, const char *path, const char *problems, Error *error);

/* The caller frees the job. NULL at the end. */
Job *manifest_next(Manifest *manifest);
void manifest_rewind(Manifest *manifest);
void manifest_close(Manifest *manifest);

/* Adds an id, with a value, to a set, which is a JSON object. False if it was there. */
bool id_set_add(json_t *set, const json_t *id, json_t *value);

/* The id's value, or NULL if it is not there. */
json_t *id_set_get(const json_t *set, const json_t *id);

/* run_folder.c: writes a manifest's lines for a KernelBench run folder. */
bool run_folder_list(FILE *lines, const char *folder, const char *problems, Error *error);

#endif
