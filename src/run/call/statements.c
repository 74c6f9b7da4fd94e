#include "run/call/statements.h"

#include "base/clock.h"
#include "base/text.h"

enum { LIST_SECONDS = 60 };

static void *receive_list(Runner *runner, ControlCommand command, size_t item_size, size_t most,
                          Arena *arena, size_t *count)
{
    ControlRequest request = {.command = command};
    int channel = runner->gpu.control;
    double deadline = clock_seconds() + LIST_SECONDS;
    uint64_t length = 0;
    bool heard = channel_send(channel, &request, sizeof request, deadline) == CHANNEL_OK &&
                 channel_receive(channel, &length, sizeof length, deadline) == CHANNEL_OK &&
                 length <= most;
    void *list = heard ? arena_allocate(arena, (length + 1) * item_size) : NULL;
    if (!list || channel_receive(channel, list, length * item_size, deadline) != CHANNEL_OK) {
        runner_stop(runner);
        return NULL;
    }
    *count = length;
    return list;
}

Statement *runner_list_statements(Runner *runner, Arena *arena, size_t *count)
{
    Statement *list =
        receive_list(runner, CONTROL_LIST_CODE, sizeof *list, MAX_STATEMENTS, arena, count);
    for (size_t i = 0; list && i < *count; i++) {
        text_sanitize(list[i].function, sizeof list[i].function);
        text_sanitize(list[i].file, sizeof list[i].file);
    }
    return list;
}

uint64_t *runner_list_ways(Runner *runner, Arena *arena, size_t *count)
{
    return receive_list(runner, CONTROL_LIST_WAYS, sizeof(uint64_t), MAX_WAYS, arena, count);
}
