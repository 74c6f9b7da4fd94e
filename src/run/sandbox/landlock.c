/* The numbers are the kernel's (userspace-api/landlock); a distribution's headers lag behind. */
#include "run/sandbox/landlock.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CALL_CREATE_RULESET = 444, CALL_ADD_RULE, CALL_RESTRICT_SELF };
enum { ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };

enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_FOLDER = 1 << 3,
    REMOVE_FOLDER = 1 << 4,
    REMOVE_FILE = 1 << 5,
    MAKE_FOLDER = 1 << 7,
    MAKE_FILE = 1 << 8,
    REFER = 1 << 13,          /* from version 2 */
    TRUNCATE = 1 << 14,       /* from version 3 */
    CONTROL_DEVICE = 1 << 15, /* from version 5 */

    RIGHTS_OF_VERSION_1 = REFER - 1,
    RIGHTS_OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | CONTROL_DEVICE,
    READ_AND_WRITE = READ_FILE | READ_FOLDER | WRITE_FILE | TRUNCATE,

    BIND_AND_CONNECT_TCP = 3,         /* from version 4 */
    ABSTRACT_SOCKETS_AND_SIGNALS = 3, /* from version 6 */
};

static const uint64_t rights_of[] = {
    [ACCESS_READ] = READ_FILE | READ_FOLDER | EXECUTE,
    [ACCESS_DEVICE] = READ_AND_WRITE | CONTROL_DEVICE,
    [ACCESS_ADD] = READ_AND_WRITE | MAKE_FILE,
    [ACCESS_OWN] = READ_AND_WRITE | MAKE_FILE | MAKE_FOLDER | REMOVE_FILE | REMOVE_FOLDER | REFER,
};

typedef struct {
    uint64_t files;
    uint64_t network;
    uint64_t scoped;
} Ruleset;

typedef struct __attribute__((packed)) {
    uint64_t rights;
    int32_t descriptor;
} Rule;

int landlock_version(void)
{
    long version = syscall(CALL_CREATE_RULESET, NULL, 0, ASK_VERSION);
    return version > 0 ? (int)version : 0;
}

static bool add_rule(int ruleset, uint64_t handled, const Grant *grant)
{
    /* A rule names an inode, and /proc makes new ones for a process unless the old are held. */
    bool held = text_starts_with(grant->path, "/proc/self");
    Rule rule = {rights_of[grant->access] & handled,
                 open(grant->path, O_PATH | (held ? 0 : O_CLOEXEC))};
    struct stat status;
    if (rule.descriptor < 0 || fstat(rule.descriptor, &status) != 0) {
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    }
    rule.rights &= S_ISDIR(status.st_mode) ? handled : RIGHTS_OF_A_FILE;
    bool added = syscall(CALL_ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
    if (added && !held) {
        close(rule.descriptor);
    }
    return added;
}

bool landlock_confine(int version, const Grant *grants, size_t count)
{
    Ruleset handled = {.files = RIGHTS_OF_VERSION_1 | (version >= 2 ? REFER : 0) |
                                (version >= 3 ? TRUNCATE : 0) | (version >= 5 ? CONTROL_DEVICE : 0),
                       .network = version >= 4 ? BIND_AND_CONNECT_TCP : 0,
                       .scoped = version >= 6 ? ABSTRACT_SOCKETS_AND_SIGNALS : 0};
    int ruleset = (int)syscall(CALL_CREATE_RULESET, &handled, sizeof handled, 0);
    bool built = ruleset >= 0;
    for (size_t i = 0; built && i < count; i++) {
        built = add_rule(ruleset, handled.files, &grants[i]);
    }
    return built && syscall(CALL_RESTRICT_SELF, ruleset, 0) == 0 && close(ruleset) == 0;
}
