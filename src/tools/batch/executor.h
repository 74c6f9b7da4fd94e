/* What runs `kernvet verify` for a batch: this machine's cores, or a Ray cluster. */
#ifndef KERNVET_TOOLS_BATCH_EXECUTOR_H
#define KERNVET_TOOLS_BATCH_EXECUTOR_H

#include "tools/batch/job.h"

typedef struct Executor Executor;

struct Executor {
    size_t slots; /* how many jobs it takes at once */
    int gpus;
    int architecture; /* of all the GPUs; 0 if they differ, or it is not known */
    bool schedules;   /* it keeps timing apart from other work by itself */
    /* The job and the flags outlast the run. */
    bool (*start)(Executor *executor, size_t slot, const Job *job, const Words *flags,
                  Error *error);
    /* Waits a moment for a run to end. `result` is the caller's, or NULL if none has. */
    bool (*collect)(Executor *executor, size_t *slot, json_t **result, Error *error);
    void (*close)(Executor *executor);
};

/* `slots` is 0 for as many as suits. NULL after an error. */
Executor *executor_open_local(size_t slots, Error *error);
Executor *executor_open_ray(const char *address, size_t slots, Error *error);

#endif
