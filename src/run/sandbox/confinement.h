/* All that a child does to itself before it runs anyone's code. */
#ifndef KERNVET_RUN_SANDBOX_CONFINEMENT_H
#define KERNVET_RUN_SANDBOX_CONFINEMENT_H

#include "run/sandbox/landlock.h"
#include "run/sandbox/status.h"

#ifdef __SANITIZE_ADDRESS__ /* its shadow memory would count against the limits */
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

typedef struct {
    SandboxStatus status;
    unsigned calls;       /* CALLS_ flags */
    size_t memory_limit;  /* in bytes; 0 for none */
    unsigned cpu_seconds; /* likewise */
    bool reserves_addresses;
    const char *folder; /* to start in, or NULL */
    const Grant *grants;
    size_t grant_count;
} Confinement;

/* For ProcessOptions.confine. The process must have one thread. Sets errno. */
bool confinement_apply(const void *context);

#endif
