/* Turns a profile's paths into a sandbox's grants. */
#ifndef KERNVET_SANDBOX_GRANTS_H
#define KERNVET_SANDBOX_GRANTS_H

#include "sandbox/sandbox.h"

void grant_profile(Sandbox *sandbox, const Profile *profile);

#endif
