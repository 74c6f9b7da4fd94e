/* The keys and flags that say how a kernel is built and called where it lives. */
#ifndef KERNVET_PROBLEM_CODEBASE_H
#define KERNVET_PROBLEM_CODEBASE_H

#include "problem/keys.h"

bool read_build(Problem *problem, YamlNode *node);
bool read_call(Problem *problem, YamlNode *node);
bool read_baseline_call(Problem *problem, YamlNode *node);
bool read_reference_call(Problem *problem, YamlNode *node);

/* Once the keys are read: adds the command line's part, and gives each side its recipe. */
bool complete_recipes(Problem *problem, const Overrides *overrides, Error *error);

/* A list of a codebase's sources may well have the candidate, which no other side may link. */
void keep_candidate_apart(Problem *problem, const char *candidate);

#endif
