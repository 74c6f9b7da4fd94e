#include "run/sandbox/confinement.h"

#include "run/sandbox/filter.h"
#include "run/sandbox/limits.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread's stack and heap take addresses long before they take memory. */
#define ADDRESSES_PER_CORE (1ULL << 30)

/* Without /proc, Python closes every descriptor that it could have before it starts a program. */
enum { MOST_DESCRIPTORS = 2048 };

static bool lower_limit(int resource, rlim_t value)
{
    struct rlimit old;
    return getrlimit(resource, &old) == 0 &&
           setrlimit(resource,
                     &(struct rlimit){MIN(value, old.rlim_cur), MIN(value, old.rlim_max)}) == 0;
}

/* Beside its own memory, a worker maps its inputs and what it shares with the device. */
static bool limit_memory(rlim_t limit)
{
    limit = MIN(limit, 1ULL << 56);
    rlim_t spare = ADDRESSES_PER_CORE * (rlim_t)(sysconf(_SC_NPROCESSORS_ONLN) + 2);
    return lower_limit(RLIMIT_DATA, limit) && lower_limit(RLIMIT_AS, 3 * limit + spare);
}

/* The hard limit sends SIGKILL, which would look like a kill from outside. SIGXCPU comes first. */
static bool limit_processor(rlim_t seconds)
{
    enum { GRACE_SECONDS = 5 };
    struct rlimit limit;
    if (!lower_limit(RLIMIT_CPU, seconds + GRACE_SECONDS) || getrlimit(RLIMIT_CPU, &limit) != 0) {
        return false;
    }
    limit.rlim_cur = MIN(limit.rlim_cur, seconds);
    return setrlimit(RLIMIT_CPU, &limit) == 0;
}

/* A driver sizes files of its own, as it does addresses. */
static bool set_limits(const Confinement *confinement)
{
    bool reserves = confinement->reserves_addresses;
    signal(SIGXFSZ, SIG_IGN);
    return (reserves || (lower_limit(RLIMIT_FSIZE, SANDBOX_FILE_BYTES) &&
                         lower_limit(RLIMIT_NOFILE, MOST_DESCRIPTORS))) &&
           (!confinement->cpu_seconds || limit_processor(confinement->cpu_seconds)) &&
           (reserves || SANITIZED || !confinement->memory_limit ||
            limit_memory(confinement->memory_limit));
}

/* Root keeps its way past files' modes, to reach sources that another user owns; Landlock still
 * decides which. Under no_new_privs, starting a program gives nothing back. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, held) != 0) {
        return false;
    }
    unsigned kept = held[0].effective & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH);
    struct __user_cap_data_struct wanted[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, 0}};
    return syscall(SYS_capset, &header, wanted) == 0;
}

bool confinement_apply(const void *context)
{
    const Confinement *confinement = context;
    SandboxStatus status = confinement->status;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities() &&
           set_limits(confinement) &&
           (!status.landlock ||
            landlock_confine(status.landlock, confinement->grants, confinement->grant_count)) &&
           (!confinement->folder || chdir(confinement->folder) == 0) &&
           (!status.seccomp || filter_confine(confinement->calls));
}
