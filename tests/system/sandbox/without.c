/* without landlock|seccomp PROGRAM...: runs a program as on a kernel that lacks that feature. */
#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    if (count < 3) {
        return 2;
    }
    int call = strcmp(arguments[1], "seccomp") == 0 ? SCMP_SYS(seccomp)
                                                    : SCMP_SYS(landlock_create_ruleset);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0) == 0 &&
        seccomp_load(filter) == 0) {
        execv(arguments[2], arguments + 2);
    }
    return 126;
}
