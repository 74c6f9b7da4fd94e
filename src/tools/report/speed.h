/* The speed decision, for a person and as JSON. */
#ifndef KERNVET_TOOLS_REPORT_SPEED_H
#define KERNVET_TOOLS_REPORT_SPEED_H

#include "judge/result/result.h"

#include <jansson.h>
#include <stdio.h>

/* The part of the verdict's line that begins with a comma. */
void speed_print_headline(FILE *stream, const Problem *problem, const Speed *speed);

/* The lines below it; none unless the candidate was timed. */
void speed_print_details(FILE *stream, const Problem *problem, const Speed *speed);

json_t *speed_json(const Problem *problem, const Speed *speed);

#endif
