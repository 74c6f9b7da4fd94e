/* kernvet-assembler: answers one virtual GPU, until that hangs up. Takes --no-sandbox. */
#include "base/channel.h"
#include "base/clock.h"
#include "run/assembler/ptxas.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static bool serve(Arena *arena, bool unconfined)
{
    AssemblyRequest request;
    if (channel_receive(ASSEMBLER_CHANNEL, &request, sizeof request, NO_DEADLINE) != CHANNEL_OK ||
        request.size > MAX_ASSEMBLY_BYTES) {
        return false;
    }
    request.options[sizeof request.options - 1] = '\0';
    char *ptx = arena_allocate(arena, (size_t)request.size + 1);
    if (channel_receive(ASSEMBLER_CHANNEL, ptx, request.size, NO_DEADLINE) != CHANNEL_OK) {
        return false;
    }
    Assembled result = ptxas_assemble(arena, &request, ptx, unconfined);
    AssemblyReply reply = {result.outcome, (uint32_t)strlen(result.log)};
    return channel_send(ASSEMBLER_CHANNEL, &reply, sizeof reply, NO_DEADLINE) == CHANNEL_OK &&
           channel_send(ASSEMBLER_CHANNEL, result.log, reply.size, NO_DEADLINE) == CHANNEL_OK;
}

int main(int count, char **arguments)
{
    if (sodium_init() < 0) {
        return EXIT_FAILURE;
    }
    for (bool open = true; open;) {
        Arena arena = {0};
        open = serve(&arena, count > 1 && strcmp(arguments[1], "--no-sandbox") == 0);
        arena_free(&arena);
    }
    return EXIT_SUCCESS;
}
