/*
 * The limits on files that a confined program can count on. If we ourselves were started with
 * lower ones, a right candidate could fail for it in ways that look like its own, so nothing is
 * judged at all.
 */
#ifndef KERNVET_RUN_SANDBOX_LIMITS_H
#define KERNVET_RUN_SANDBOX_LIMITS_H

#include "base/error.h"

/* Bounds what can be printed, too. */
#define SANDBOX_FILE_BYTES (1ULL << 28)

/* Raises our soft limit on descriptors if need be. A limit that is too low is ERROR_RESOURCES. */
bool limits_suffice(Error *error);

#endif
