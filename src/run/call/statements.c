#include "run/call/statements.h"

#include "base/clock.h"
#include "base/text.h"

enum { LIST_SECONDS = 60 };

Statement *runner_list_statements(Runner *runner, Arena *arena, size_t *count)
{
    ControlRequest request = {.command = CONTROL_LIST_CODE};
    int channel = runner->gpu.control;
    double deadline = clock_seconds() + LIST_SECONDS;
    uint64_t length = 0;
    bool heard = channel_send(channel, &request, sizeof request, deadline) == CHANNEL_OK &&
                 channel_receive(channel, &length, sizeof length, deadline) == CHANNEL_OK &&
                 length <= MAX_STATEMENTS;
    Statement *list = heard ? ARENA_NEW(arena, Statement, length + 1) : NULL;
    if (!list || channel_receive(channel, list, length * sizeof *list, deadline) != CHANNEL_OK) {
        runner_stop(runner);
        return NULL;
    }
    for (size_t i = 0; i < length; i++) {
        text_sanitize(list[i].function, sizeof list[i].function);
        text_sanitize(list[i].file, sizeof list[i].file);
    }
    *count = length;
    return list;
}
