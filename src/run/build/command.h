/* The parts of a compiler's command line. */
#ifndef KERNVET_RUN_BUILD_COMMAND_H
#define KERNVET_RUN_BUILD_COMMAND_H

#include "run/build/build.h"

void command_add(Build *build, const char *const *arguments);
#define ADD(build, ...) command_add(build, (const char *const[]){__VA_ARGS__, NULL})

void command_add_cuda_flags(Build *build, const Target *target);
void command_add_c_flags(Build *build, const char *text);

/* The macros, header folders and flags of the build's recipe. */
void command_add_recipe(Build *build);

/* Links it, whether or not it is used, and records where it lies. */
void command_add_shared_library(Build *build, const char *path);

/* The objects of the build's parts, and its recipe's libraries. They follow the source. */
void command_add_linked(Build *build);

#endif
