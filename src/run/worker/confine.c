#include "run/worker/confine.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>

bool confine_process(Error *error)
{
    static const int calls[] = {SCMP_SYS(fork), SCMP_SYS(vfork), SCMP_SYS(execve),
                                SCMP_SYS(setpgid)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) : -ENOMEM;
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++) {
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), calls[i], 0);
    }
    status = status ? status
                    : seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone), 1,
                                       SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));
    status = status ? status : seccomp_load(filter);
    seccomp_release(filter);
    return status == 0 ||
           error_set(error, ERROR_TOOLCHAIN, "cannot confine the worker: %s", strerror(-status));
}
