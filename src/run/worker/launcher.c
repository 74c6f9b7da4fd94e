#include "run/worker/launcher.h"

#include <string.h>

static bool is_listed(const char *names, const char *name)
{
    for (const char *at = names; *at; at += strspn(at, ";")) {
        size_t length = strcspn(at, ";");
        if (length == strlen(name) && strncmp(at, name, length) == 0) {
            return true;
        }
        at += length;
    }
    return false;
}

const char *launcher_choose(const WorkerSetup *setup, size_t launch, const char *names,
                            Error *error)
{
    const char *declared = setup->program.kernels[launch].name;
    const char *wanted = *declared ? declared : setup->entry;
    if (is_listed(names, wanted)) {
        return wanted;
    }
    if (!*declared && *names && !strchr(names, ';')) {
        return names;
    }
    if (*names) {
        error_format(error, ERROR_CANDIDATE,
                     "it has no kernel named %s; 'kernel = NAME' in the launch chooses from %.400s",
                     wanted, names);
    } else {
        error_format(error, ERROR_CANDIDATE, "it has no __kernel function");
    }
    return NULL;
}
