#include "run/sandbox/status.h"

#include "base/text.h"
#include "run/sandbox/landlock.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

const Protection protections[PROTECTION_COUNT] = {
    {"files", true, true},        /* Landlock does not cover modes, owners or times */
    {"judge", true, false},       /* its memory, and the seed on its command line */
    {"environment", true, false}, /* it is always scrubbed, but /proc has other copies */
    {"network", false, true},     /* Landlock covers only TCP */
    {"processes", false, true},   /* starting them, signalling them, outliving the run */
    {"limits", false, false},
};

SandboxStatus sandbox_probe(void)
{
    /* A kernel that has filters gets as far as reading this one. */
    bool seccomp = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 && errno == EFAULT;
    return (SandboxStatus){landlock_version(), seccomp, false};
}

bool protection_holds(const Protection *protection, SandboxStatus status)
{
    return !status.disabled && (status.landlock || !protection->needs_landlock) &&
           (status.seccomp || !protection->needs_seccomp);
}

bool sandbox_is_whole(SandboxStatus status, Error *error)
{
    char missing[128] = "";
    for (size_t i = 0; i < PROTECTION_COUNT; i++) {
        if (!protection_holds(&protections[i], status)) {
            text_append(missing, sizeof missing, "%s%s", *missing ? ", " : "", protections[i].name);
        }
    }
    if (status.disabled) {
        return error_set(error, ERROR_TOOLCHAIN, "with --no-sandbox, nothing protects: %s",
                         missing);
    }
    const char *lacking = "seccomp";
    if (!status.landlock) {
        lacking = status.seccomp ? "Landlock" : "Landlock and seccomp";
    }
    return !*missing ||
           error_set(error, ERROR_TOOLCHAIN,
                     "this system lacks %s, so the sandbox cannot protect: %s", lacking, missing);
}
