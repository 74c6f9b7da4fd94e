/* Markdown's fenced code blocks. */
#ifndef KERNVET_TOOLS_OPTIMIZE_FENCE_H
#define KERNVET_TOOLS_OPTIMIZE_FENCE_H

#include "base/arena.h"

#include <stdio.h>

/*
 * The last block that is not blank, or NULL. A block that is never closed runs to the end, as in
 * CommonMark; but if the text was `truncated` there, it is a fragment and there is no answer.
 */
const char *fence_last_block(Arena *arena, const char *text, bool truncated);

/* With a fence that nothing in the text can close. */
void fence_print(FILE *stream, const char *language, const char *text);

#endif
