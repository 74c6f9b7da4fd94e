/*
 * A build's own files are its sources and the headers that the compiler read for them, but for
 * those of the system and the toolkit. They hold its constants, and show what else it depends on.
 */
#ifndef KERNVET_JUDGE_SWEEP_FILES_H
#define KERNVET_JUDGE_SWEEP_FILES_H

#include "run/build/build.h"

/* Of a finished build: first its source and that of each part, then the headers. */
Words files_of(Arena *arena, const Build *build);

/* Before any build: the live text of a source and of the code that it names. */
Words files_code_of_source(Arena *arena, const char *source, const Recipe *recipe);

/* Whether one of them does something else on a GPU of another architecture. */
bool files_ask_for_architecture(const Build *build);

/* Whether the two builds have one in common. `warning` then says what that means. */
bool files_are_shared(const Build *candidate, const Build *reference, Error *warning);

#endif
