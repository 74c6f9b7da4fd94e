/* A forecast as JSON, and that JSON in words. The terminal, MCP and optimize show the same words.
 */
#ifndef KERNVET_TOOLS_REPORT_PROFILE_H
#define KERNVET_TOOLS_REPORT_PROFILE_H

#include "judge/profile/forecast.h"
#include "problem/problem.h"

#include <jansson.h>

typedef struct {
    const char *file;
    const char *label; /* what to call it */
    Forecast forecast;
} ProfiledSide;

/* profile_json.c. `baseline` may be NULL. */
json_t *profile_json(const Problem *problem, const Shape *shape, uint64_t seed,
                     const ProfiledSide *candidate, const ProfiledSide *baseline);

/* counts.c: a line's counts, as `work.lines` and a profile's `lines` have them. */
json_t *line_counts_json(const LineCounts *line);
void activity_add_json(json_t *object, const Activity *activity);
json_t *count_json(double count);
const char *access_class_words(AccessClass which);

/* profile_advice.c: `kind`, `seen` and `try`. */
json_t *line_advice_json(const Forecast *forecast, const LineForecast *line);

/* A list of those, on how a kernel is launched. */
json_t *kernel_advice_json(const Card *card, const KernelForecast *kernel);

/* What keeps more of its blocks off a multiprocessor: registers, shared, warps or blocks. */
const char *occupancy_limit(const Card *card, const KernelForecast *kernel);

const char *resource_name(Resource resource);
const char *resource_words(const char *name);

/* profile_text.c: "412 µs (270 µs to 820 µs), limited by DRAM bandwidth", for either side. */
const char *describe_estimate(Arena *arena, const json_t *side);

/* "likely faster: the candidate, by an estimated 2.1x", or "". */
const char *describe_likely(Arena *arena, const json_t *profile);

/* "global load 4.0 sectors, shared store 1.0 wavefronts", for each request. */
const char *describe_accesses(Arena *arena, const json_t *accesses);

/* "1.2 GB" */
const char *describe_bytes(Arena *arena, double bytes);

/* All of it, with a newline at its end. */
const char *describe_profile(Arena *arena, const json_t *profile);

#endif
