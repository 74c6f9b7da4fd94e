/* What each kind of process needs. Lists end with NULL; a last name may have wildcards. */
#ifndef KERNVET_RUN_SANDBOX_PROFILE_H
#define KERNVET_RUN_SANDBOX_PROFILE_H

#include "run/sandbox/landlock.h"

typedef struct Profile {
    const struct Profile *base[2]; /* whose paths and variables it has as well */
    const char *const *readable;
    const char *const *devices;
    const char *const *variables; /* kept from the user's environment; may end with '*' */
    const char *const *settings;  /* NAME=VALUE, whatever the user has */
    const char *const *searched;  /* variables that list folders which it may read */
    unsigned calls;               /* CALLS_ flags */
    Access scratch;               /* ACCESS_READ for no scratch folder */
    bool starts_in_scratch;
    bool reserves_addresses; /* far more than it uses, so that only its use can be limited */
} Profile;

/* Each has what `profile_common` lists as well. */
extern const Profile profile_common;
extern const Profile profile_compiler;
extern const Profile profile_worker; /* for C, and for the virtual GPU */
extern const Profile profile_cuda_worker;
extern const Profile profile_opencl_compiler;
extern const Profile profile_opencl_worker;
extern const Profile profile_python_worker;
extern const Profile profile_python_cuda_worker;
extern const Profile profile_virtual_gpu;

/* More files and folders to read, for a toolchain that is spread out. */
#define SANDBOX_READ_VARIABLE "KERNVET_SANDBOX_READ"

#endif
