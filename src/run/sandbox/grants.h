/* Turns a profile's paths into a sandbox's grants. */
#ifndef KERNVET_RUN_SANDBOX_GRANTS_H
#define KERNVET_RUN_SANDBOX_GRANTS_H

#include "run/sandbox/sandbox.h"

void grant_profile(Sandbox *sandbox, const Profile *profile);

#endif
