/* Which of the sandbox's protections this system can give. */
#ifndef KERNVET_RUN_SANDBOX_STATUS_H
#define KERNVET_RUN_SANDBOX_STATUS_H

#include "base/error.h"

#include <stddef.h>

typedef struct {
    int landlock; /* the version of its interface; 0 without it */
    bool seccomp;
    bool disabled; /* by the user */
} SandboxStatus;

typedef struct {
    const char *name;
    bool needs_landlock;
    bool needs_seccomp;
} Protection;

enum { PROTECTION_COUNT = 6 };

extern const Protection protections[PROTECTION_COUNT];

/* Asks the kernel; two system calls. */
SandboxStatus sandbox_probe(void);

bool protection_holds(const Protection *protection, SandboxStatus status);

/* Fails with ERROR_TOOLCHAIN, and a line that names them, if any protections are missing. */
bool sandbox_is_whole(SandboxStatus status, Error *error);

#endif
