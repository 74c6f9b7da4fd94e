#include "sandbox/sandbox.h"

#include "sandbox/filter.h"
#include "sandbox/grants.h"
#include "sandbox/scratch.h"
#include "sandbox/status.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__ /* its shadow memory would count against the limits */
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

/* Bounds what can be printed, too. */
#define MAX_FILE_BYTES (1ULL << 28)

/* A thread's stack and heap take addresses long before they take memory. */
#define ADDRESSES_PER_CORE (1ULL << 30)

typedef struct {
    const Sandbox *sandbox;
    SandboxStatus status;
} Confinement;

typedef struct {
    const char **items;
    size_t count;
} Environment;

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

/* A driver sizes files of its own, as it does addresses. */
static bool set_limits(const Sandbox *sandbox)
{
    bool reserves = sandbox->profile->reserves_addresses;
    signal(SIGXFSZ, SIG_IGN);
    return (reserves || lower_limit(RLIMIT_FSIZE, MAX_FILE_BYTES)) &&
           (!sandbox->cpu_seconds || lower_limit(RLIMIT_CPU, sandbox->cpu_seconds)) &&
           (reserves || SANITIZED || !sandbox->memory_limit || limit_memory(sandbox->memory_limit));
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

/* The whole confinement. It runs in the child, between fork and exec. */
static bool confine(const void *context)
{
    const Sandbox *sandbox = ((const Confinement *)context)->sandbox;
    SandboxStatus status = ((const Confinement *)context)->status;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities() &&
           set_limits(sandbox) &&
           (!status.landlock ||
            landlock_confine(status.landlock, sandbox->grants, sandbox->grant_count)) &&
           (!sandbox->profile->starts_in_scratch || chdir(sandbox->scratch) == 0) &&
           (!status.seccomp || filter_confine(sandbox->profile->calls));
}

static void keep_variables(Arena *arena, Environment *environment, const char *const *names)
{
    for (; names && *names; names++) {
        const char *pattern = arena_format(arena, "%s=*", *names);
        for (char **setting = environ; *setting; setting++) {
            if (fnmatch(pattern, *setting, 0) == 0) {
                *ARENA_PUSH(arena, environment->items, environment->count) = *setting;
            }
        }
    }
}

static void add_profile(Arena *arena, Environment *environment, const Profile *profile)
{
    for (const char *const *setting = profile->settings; setting && *setting; setting++) {
        *ARENA_PUSH(arena, environment->items, environment->count) = *setting;
    }
    keep_variables(arena, environment, profile->variables);
    for (size_t i = 0; i < COUNT_OF(profile->base) && profile->base[i]; i++) {
        add_profile(arena, environment, profile->base[i]);
    }
}

static const char *const *make_environment(const Sandbox *sandbox, const char *const *settings)
{
    Arena *arena = sandbox->arena;
    Environment environment = {0};
    for (; settings && *settings; settings++) {
        *ARENA_PUSH(arena, environment.items, environment.count) = *settings;
    }
    static const char *const folders[] = {"HOME", "TMPDIR"};
    for (size_t i = 0; sandbox->scratch && i < COUNT_OF(folders); i++) {
        *ARENA_PUSH(arena, environment.items, environment.count) =
            arena_format(arena, "%s=%s", folders[i], sandbox->scratch);
    }
    add_profile(arena, &environment, &profile_common);
    add_profile(arena, &environment, sandbox->profile);
    *ARENA_PUSH(arena, environment.items, environment.count) = NULL;
    return environment.items;
}

bool sandbox_make_scratch(Sandbox *sandbox, const char *parent, Error *error)
{
    const char *scratch = scratch_create(sandbox->arena, parent, error);
    if (!scratch) {
        return false;
    }
    sandbox->scratch = scratch;
    *ARENA_PUSH(sandbox->arena, sandbox->grants, sandbox->grant_count) =
        (Grant){scratch, sandbox->profile->scratch};
    return true;
}

bool sandbox_start(Sandbox *sandbox, Process *process, const ProcessOptions *options, Error *error)
{
    ProcessOptions confined = *options;
    confined.environment = make_environment(sandbox, options->environment);
    if (sandbox->disabled) {
        return process_start(process, &confined, error);
    }
    sandbox_allow_own(sandbox, options->arguments[0]);
    grant_profile(sandbox, &profile_common);
    grant_profile(sandbox, sandbox->profile);
    if (SANITIZED) {
        sandbox_allow_own(sandbox, "/proc/self");
    }
    if (sandbox->failure) {
        return error_set(error, ERROR_RESOURCES, "cannot prepare the sandbox: %s",
                         strerror(sandbox->failure));
    }
    /* Even without Landlock, our memory and environment are then closed to the child. */
    prctl(PR_SET_DUMPABLE, 0);
    Confinement confinement = {sandbox, sandbox_probe()};
    confined.confine = confine;
    confined.confinement = &confinement;
    return process_start(process, &confined, error);
}
