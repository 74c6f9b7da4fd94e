/* Markdown's fenced code blocks. */
#ifndef KERNVET_TOOLS_OPTIMIZE_FENCE_H
#define KERNVET_TOOLS_OPTIMIZE_FENCE_H

#include "base/arena.h"

#include <stdio.h>

/*
 * What follows a model's thinking, which may hold drafts. Thinking ends with a tag such as
 * </think>, whose opening may have been in the prompt; if it never ends, nothing follows.
 */
const char *fence_after_thinking(const char *text);

/*
 * The last block after the thinking that is not blank, or NULL. A block that is never closed runs
 * to the end, as in CommonMark.
 */
const char *fence_last_block(Arena *arena, const char *text);

/* With a fence that nothing in the text can close. */
void fence_print(FILE *stream, const char *language, const char *text);

#endif
