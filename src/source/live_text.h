/*
 * A source's text without what plainly never runs, for those who search it. Spaces stand in the
 * place of comments, of docstrings, and of branches whose condition is a constant. Python keeps its
 * CUDA in strings, so those stay, but lose their own comments and their "#if 0".
 */
#ifndef KERNVET_SOURCE_LIVE_TEXT_H
#define KERNVET_SOURCE_LIVE_TEXT_H

#include "base/arena.h"

char *live_text_of_c(Arena *arena, const char *text, size_t size);
char *live_text_of_python(Arena *arena, const char *text, size_t size);

#endif
