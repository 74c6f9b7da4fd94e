/* Whatever answers a prompt: a model behind an API, or a shell command. */
#ifndef KERNVET_TOOLS_OPTIMIZE_PROPOSER_H
#define KERNVET_TOOLS_OPTIMIZE_PROPOSER_H

#include "tools/optimize/secrets.h"
#include "tools/optimize/watch.h"

#include <stdint.h>

typedef struct {
    const char *prompt;
    int round;           /* from 1 */
    int proposal;        /* of that round, from 1 */
    double deadline;     /* of the whole run */
    int64_t tokens_left; /* of the whole run */
    Watch watch;
} Question;

typedef struct {
    int64_t input;
    int64_t output;
    bool estimated;
} Tokens;

/* For a proposer that does not count them. */
static inline Tokens tokens_estimate(size_t prompt_bytes, size_t reply_bytes)
{
    enum { BYTES_PER_TOKEN = 4 };
    return (Tokens){(int64_t)prompt_bytes / BYTES_PER_TOKEN, (int64_t)reply_bytes / BYTES_PER_TOKEN,
                    true};
}

typedef struct {
    const char *text;
    const char *failure;    /* NULL, or what went wrong; it costs this proposal only */
    const char *unfinished; /* NULL, or why no code in the text is the final one */
    Tokens tokens;          /* of all the requests that it took */
} Answer;

typedef struct {
    const char *name; /* for the history, so it holds neither a command nor an address */
    void *state;
    /* False when asking again would not help, and the answer then has only its tokens. Texts may
     * hold keys, but the error does not. */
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
