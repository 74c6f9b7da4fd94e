/* seccomp: which system calls a process may make. Whatever is not listed fails with ENOSYS. */
#ifndef KERNVET_RUN_SANDBOX_FILTER_H
#define KERNVET_RUN_SANDBOX_FILTER_H

#include <stdbool.h>

/* What a process may do beyond computing with threads and using the files that it is granted. */
enum {
    CALLS_PROCESSES = 1 << 0, /* start programs, and tidy files */
    CALLS_DRIVER = 1 << 1,    /* control devices, share and pin memory, listen on a local socket */
};

/* Confines the calling process for good. Sets errno. */
bool filter_confine(unsigned calls);

#endif
