#include "run/sandbox/limits.h"

#include <sys/param.h>
#include <sys/resource.h>

enum { FEWEST_DESCRIPTORS = 128, USUAL_DESCRIPTORS = 1024 };

bool limits_suffice(Error *error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, USUAL_DESCRIPTORS));
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < FEWEST_DESCRIPTORS) {
        return error_set(error, ERROR_RESOURCES,
                         "the limit on open files is %llu, and %d are needed (see ulimit -n)",
                         (unsigned long long)limit.rlim_cur, FEWEST_DESCRIPTORS);
    }
    getrlimit(RLIMIT_FSIZE, &limit);
    return limit.rlim_cur >= SANDBOX_FILE_BYTES ||
           error_set(error, ERROR_RESOURCES,
                     "the limit on a file's size is %llu bytes, and %llu MiB are needed (see "
                     "ulimit -f)",
                     (unsigned long long)limit.rlim_cur, SANDBOX_FILE_BYTES >> 20);
}
