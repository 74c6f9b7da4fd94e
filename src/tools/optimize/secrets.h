/* Keys from the environment, kept from children and out of every text that is shown or saved. */
#ifndef KERNVET_TOOLS_OPTIMIZE_SECRETS_H
#define KERNVET_TOOLS_OPTIMIZE_SECRETS_H

#include "base/arena.h"

typedef struct {
    const char **settings; /* NAME=VALUE */
    size_t count;
} Secrets;

/*
 * Moves the variables that are named like keys out of this process's environment, so that no child
 * inherits one unless it is handed over. `also` is one more name, or NULL.
 */
Secrets secrets_take(Arena *arena, const char *also);

/* Without the white space around it, which a file of settings may have left; NULL if empty. */
const char *secrets_find(Arena *arena, const Secrets *secrets, const char *name);

const char *secrets_hide(Arena *arena, const Secrets *secrets, const char *text);

/* Replaces each occurrence of `part`, which is not empty. */
const char *replace_every(Arena *arena, const char *text, const char *part, const char *by);

#endif
