#include "worker/confine.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

bool confine_process(size_t max_file_bytes, Error *error)
{
    if (max_file_bytes) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_file_bytes, max_file_bytes});
    }
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status =
        filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setsid), 0) : -ENOMEM;
    status =
        status ? status : seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setpgid), 0);
    status = status ? status : seccomp_load(filter);
    seccomp_release(filter);
    return status == 0 || error_set(error, ERROR_TOOLCHAIN,
                                    "this system does not allow seccomp: %s", strerror(-status));
}
