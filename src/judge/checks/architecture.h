/*
 * Which virtual GPU a source is written for, when nobody has said. Compiling it for each in turn
 * would be slow, and would not do: libraries compile for any GPU, and leave out what it lacks. So
 * its text is searched for the instructions, names and compiler flags that belong to later GPUs.
 * Text cannot tell which code is used. So where it points to several GPUs, the compiler decides.
 */
#ifndef KERNVET_JUDGE_CHECKS_ARCHITECTURE_H
#define KERNVET_JUDGE_CHECKS_ARCHITECTURE_H

#include "problem/problem.h"

typedef struct {
    int architecture;
    char reason[96]; /* "sm_90, since it has wgmma.fence"; empty for the default */
    unsigned others; /* a bit for each other model that the text points to */
} ArchitectureChoice;

/* For a whole program, `problem` is NULL. */
ArchitectureChoice architecture_choose(const Problem *problem, const char *source);

/* After a failed build. False if there is no other. */
bool architecture_choose_another(ArchitectureChoice *choice);

#endif
