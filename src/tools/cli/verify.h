/* What `kernvet verify` shares with `kernvet profile`, which takes its flags. */
#ifndef KERNVET_TOOLS_CLI_VERIFY_H
#define KERNVET_TOOLS_CLI_VERIFY_H

#include "run/build/revision.h"
#include "tools/cli/cli.h"

typedef enum { REQUIRE_NOTHING, REQUIRE_FASTER, REQUIRE_NOT_SLOWER } Requirement;

typedef struct {
    VerifyOptions options;
    Overrides overrides;
    Words only;
    const char *json;
    bool counts;
    Requirement requirement;
} VerifySettings;

/* Loads the problem, and finds the baseline. Free the problem and close the revision either way. */
bool verify_load(VerifySettings *settings, const char *path, Problem *problem, Revision *revision,
                 Error *error);

#endif
