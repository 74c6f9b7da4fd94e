/* A shell command as the proposer. It is the user's own program, so it gets the keys back. */
#include "tools/optimize/proposer.h"

#include "base/clock.h"
#include "tools/optimize/capture.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_REPLY_BYTES = 1 << 24, SHOWN_BYTES = 400 };
enum { SHELL_CANNOT_EXECUTE = 126, SHELL_NOT_FOUND = 127 };

typedef struct {
    const ProposerOptions *options;
    const Secrets *secrets;
} Agent;

static const char *const *environment_for(Arena *arena, const Agent *agent,
                                          const Question *question)
{
    const Secrets *secrets = agent->secrets;
    const char **settings = ARENA_NEW(arena, const char *, secrets->count + 3);
    settings[0] = arena_format(arena, "KERNVET_ROUND=%d", question->round);
    settings[1] = arena_format(arena, "KERNVET_PROPOSAL=%d", question->proposal);
    for (size_t i = 0; i < secrets->count; i++) {
        settings[2 + i] = secrets->settings[i];
    }
    return settings;
}

/* Keys go before it is cut, which could leave half of one. */
static const char *describe_failure(Arena *arena, const Agent *agent, const Captured *captured)
{
    const char *message = secrets_hide(arena, agent->secrets, captured->message);
    size_t length = strlen(message);
    return arena_format(arena, "the agent %s%s%s", captured->ending, length ? ": " : "",
                        message + length - MIN(length, (size_t)SHOWN_BYTES));
}

static bool ask_agent(void *state, Arena *arena, const Question *question, Answer *answer,
                      Error *error)
{
    const Agent *agent = state;
    CaptureRequest request = {
        .arguments = (const char *const[]){"/bin/sh", "-c", agent->options->agent, NULL},
        .environment = environment_for(arena, agent, question),
        .input = question->prompt,
        .deadline = fmin(question->deadline, clock_seconds() + agent->options->timeout),
        .limit = MAX_REPLY_BYTES,
        .activity = "waiting for the agent"};
    Captured captured;
    if (!capture_program(arena, &request, &question->watch, &captured, error)) {
        return false;
    }
    *answer =
        (Answer){.text = captured.output,
                 .failure = captured.status ? describe_failure(arena, agent, &captured) : NULL,
                 .tokens = tokens_estimate(strlen(question->prompt), strlen(captured.output))};
    bool never_ran = !*captured.output && (captured.status == SHELL_CANNOT_EXECUTE ||
                                           captured.status == SHELL_NOT_FOUND);
    bool cut_short = captured.status < 0 && clock_seconds() >= question->deadline;
    if (!never_ran && !cut_short) {
        return true;
    }
    answer->tokens = (Tokens){0};
    return error_set(error, never_ran ? ERROR_INPUT : ERROR_RESOURCES, "%s", answer->failure);
}

Proposer agent_proposer(Arena *arena, const ProposerOptions *options, const Secrets *secrets)
{
    Agent *agent = ARENA_NEW(arena, Agent, 1);
    *agent = (Agent){options, secrets};
    return (Proposer){"agent", agent, ask_agent};
}
