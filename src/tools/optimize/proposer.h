/* Whatever answers a prompt: a model behind an API, or a shell command. */
#ifndef KERNVET_TOOLS_OPTIMIZE_PROPOSER_H
#define KERNVET_TOOLS_OPTIMIZE_PROPOSER_H

#include "tools/optimize/secrets.h"
#include "tools/optimize/watch.h"

#include <stdint.h>

typedef struct {
    const char *prompt;
    int round;       /* from 1 */
    int proposal;    /* of that round, from 1 */
    double deadline; /* of the whole run */
    Watch watch;
} Question;

typedef struct {
    const char *text;
    const char *failure; /* NULL, or what went wrong; it costs this proposal only */
    bool truncated;
    bool has_usage;
    int64_t input_tokens;
    int64_t output_tokens;
} Answer;

typedef struct {
    const char *name; /* for the history, so it holds neither a command nor an address */
    void *state;
    /* False when asking again would not help. Texts may hold keys, but the error does not. */
    bool (*ask)(void *state, Arena *arena, const Question *question, Answer *answer, Error *error);
} Proposer;

typedef struct {
    const char *agent; /* one of these two is NULL */
    const char *model;
    const char *api; /* each of these three is NULL for the default */
    const char *base_url;
    const char *key_variable;
    int64_t max_tokens; /* 0 for the default */
    double temperature; /* negative for the model's own */
    int64_t retries;
    double timeout; /* seconds for one request */
} ProposerOptions;

/* Neither sends or runs anything yet. The options and the secrets must outlive the proposer. */
Proposer agent_proposer(Arena *arena, const ProposerOptions *options, const Secrets *secrets);
bool model_proposer(Arena *arena, const ProposerOptions *options, const Secrets *secrets,
                    Proposer *proposer, Error *error);

#endif
