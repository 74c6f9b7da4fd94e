/*
 * Compares the entry's prototype in a source with the problem's arguments. Whatever cannot be
 * understood for certain passes, as does a source that a call reaches. Errors are located, and of
 * the kind ERROR_CANDIDATE.
 */
#ifndef KERNVET_SOURCE_PROTOTYPE_H
#define KERNVET_SOURCE_PROTOTYPE_H

#include "problem/problem.h"

/* Linkage, and the number and types of the parameters. */
bool prototype_check(const Problem *problem, const char *path, Error *error);

/* False if parameters have one another's names. That is suspect, but proves nothing. */
bool prototype_check_order(const Problem *problem, const char *path, Error *error);

/* Whether a source exports the entry, and defines nothing that the recipe's call names. */
bool prototype_replaces_call(const Problem *problem, const char *path);

#endif
