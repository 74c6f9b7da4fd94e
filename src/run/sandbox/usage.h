/* What a running process holds, including the kinds of memory that no resource limit counts. */
#ifndef KERNVET_RUN_SANDBOX_USAGE_H
#define KERNVET_RUN_SANDBOX_USAGE_H

#include "base/process.h"

#include <stdint.h>

typedef struct {
    uint64_t bytes; /* of memory, shared files, output and scratch files */
    uint64_t threads;
} Usage;

/* `shared` has the descriptors of the files that it shares with us; -1 is passed over. */
Usage usage_measure(const Process *process, const char *scratch, const int *shared, size_t count);

/* For a process that may start others, and write to a second folder. */
void usage_add_descendants(Usage *usage, pid_t leader);
void usage_add_folder(Usage *usage, const char *folder);

#endif
