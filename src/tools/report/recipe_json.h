/* How each side was built and called, for the result. */
#ifndef KERNVET_TOOLS_REPORT_RECIPE_JSON_H
#define KERNVET_TOOLS_REPORT_RECIPE_JSON_H

#include "problem/problem.h"

#include <jansson.h>

json_t *recipe_json(const Problem *problem);

#endif
