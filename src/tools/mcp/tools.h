/* The tools: what each takes, and the command line that a call of it becomes. */
#ifndef KERNVET_TOOLS_MCP_TOOLS_H
#define KERNVET_TOOLS_MCP_TOOLS_H

#include "base/arena.h"
#include "problem/recipe.h"

#include <jansson.h>

typedef enum { TOOL_PROBLEMS, TOOL_LINT, TOOL_VERIFY, TOOL_COMPARE, TOOL_PROFILE, TOOL_COUNT } Tool;

/* What the child writes its JSON to, in the call's folder. */
#define RESULT_FILE "result.json"

/* TOOL_COUNT if there is none. */
Tool tool_find(const char *name);

/* As tools/list gives them. */
json_t *tools_json(void);

/* `arguments` is an object or NULL. The error is meant for the model. */
bool tool_check(Tool tool, const json_t *arguments, Error *error);

/* For arguments that were checked. Writes any source text into `folder`. */
bool tool_command(Arena *arena, Tool tool, const json_t *arguments, char **verify_flags,
                  const char *folder, Words *command, Error *error);

/* answer.c: the child's JSON in a few lines. */
const char *answer_verification(Arena *arena, const json_t *result);
const char *answer_profile(Arena *arena, const json_t *profile);
const char *answer_lint(Arena *arena, const json_t *result);

#endif
