/*
 * Reading a result that is in JSON, and putting it into words. It may come from anyone: whatever is
 * missing or of the wrong type reads as NULL, "" or NaN. Returned strings belong to the tree or to
 * the arena.
 */
#ifndef KERNVET_TOOLS_REPORT_FIELDS_H
#define KERNVET_TOOLS_REPORT_FIELDS_H

#include "base/words.h"

#include <jansson.h>

/* For writing. A path, or a message that was cut short, need not be valid UTF-8, so what is not
 * safe to show is replaced. NULL becomes null. */
json_t *text_json(const char *text);
json_t *words_json(const Words *words);

/* `path` has keys and indices with dots between, as in "speed.interval.0". NULL for null, too. */
const json_t *field(const json_t *root, const char *path);
const char *field_text(const json_t *root, const char *path);
double field_number(const json_t *root, const char *path);
bool field_is(const json_t *root, const char *path, const char *text);

/* A list of strings, with `between` between them. */
const char *field_join(Arena *arena, const json_t *list, const char *between);

/* Whether verify was called with this flag. */
bool result_has_flag(const json_t *result, const char *flag);

/* "rows=1 cols=33" */
const char *describe_axes(Arena *arena, const json_t *axes);

/* "412 µs" */
const char *describe_seconds(Arena *arena, double seconds);

/* "1.48x faster (95%: 1.44 to 1.52)" or "not timed", of `speed` or one of its shapes. */
const char *describe_speed(Arena *arena, const json_t *speed);

/* Why a speed decision is inconclusive, or "". */
const char *describe_doubt(Arena *arena, const json_t *speed);

/* One line, which begins with the verdict. */
const char *describe_verdict(Arena *arena, const json_t *result);

/* Why a result is not an acceptance: the message, the shape and the line of source. */
const char *describe_cause(Arena *arena, const json_t *result);

/* The command that repeats a verification, or "". */
const char *describe_command(Arena *arena, const json_t *result);

/* Its `id` if it has one, or else its candidate. */
const char *describe_name(Arena *arena, const json_t *result);

/* "softmax" for ".../softmax/problem.yaml". */
const char *describe_problem(Arena *arena, const json_t *result);

#endif
