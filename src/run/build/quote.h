/*
 * The line of code that a finding is about. With #line a candidate can name any file, so only those
 * are quoted that it could read itself: its source, the code beside that, what its own builds
 * generated, and headers. Generated files do not outlast the build, so a line is read at once.
 */
#ifndef KERNVET_RUN_BUILD_QUOTE_H
#define KERNVET_RUN_BUILD_QUOTE_H

#include "run/build/build.h"

/* Gives the error's file the name that the user knows. `line` is "" if it cannot be quoted. */
void quote_place(const Build *build, Error *error, char *line, size_t size);

#endif
