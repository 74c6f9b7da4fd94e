/* What the commands share that run kernvet itself as a child. */
#ifndef KERNVET_BASE_CHILD_H
#define KERNVET_BASE_CHILD_H

#include "base/arena.h"

/* A private folder among the temporary files, which the caller removes. NULL after an error. */
const char *child_folder_create(Arena *arena, const char *command, Error *error);

/* The child's log from its error on, without the checks that passed; NULL if it has no error. */
const char *child_error(const char *log);

#endif
