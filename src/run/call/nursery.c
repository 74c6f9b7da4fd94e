#include "run/call/nursery.h"

#include "base/channel.h"
#include "base/file.h"
#include "base/text.h"
#include "run/build/python_build.h"
#include "run/build/toolchain.h"
#include "run/sandbox/sandbox.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#define NURSERY_VARIABLE "KERNVET_NURSERY"

static int start(Nursery *nursery, const Python *python)
{
    Arena *arena = &nursery->arena;
    int ends[2] = {-1, -1};
    /* Several verifications may write to it at once, and packets do not mingle. */
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    ProcessOptions options = {
        .arguments = (const char *const[]){python->program, "-sm", "kernvet.worker.nursery",
                                           component_path(arena, "libkernvet-python.so"), NULL},
        .environment = python_settings(arena, python, (const char *const[]){NULL}),
        .passed = {ends[1]},
        .passed_count = 1};
    /* Python looks for modules where it starts, so that must be a folder of ours. */
    if (!sandbox_start_nursery(arena, &profile_python_worker,
                               path_beside_program(arena, "share/kernvet/python"),
                               &nursery->process, &options)) {
        descriptor_close(&ends[0]);
    }
    descriptor_close(&ends[1]);
    return ends[0];
}

int nursery_channel(Nursery *nursery, const Python *python)
{
    /* A GPU's libraries are not known to survive a fork. */
    if (!nursery->program && *python->torch && text_equal(python->torch_build, "cpu")) {
        nursery->program = arena_format(&nursery->arena, "%s", python->program);
        nursery->channel = start(nursery, python);
    }
    return nursery->program && text_equal(nursery->program, python->program) ? nursery->channel
                                                                             : -1;
}

void nursery_open(Nursery *nursery)
{
    Python python;
    if (!nursery->was_sought &&
        python_find(&nursery->arena, PYTHON_FOR_VIRTUAL, &python, &(Error){0})) {
        nursery_channel(nursery, &python);
    }
    nursery->was_sought = true;
}

void nursery_give_up(Nursery *nursery)
{
    descriptor_close(&nursery->channel);
}

const char *nursery_bequeath(const Nursery *nursery, Arena *arena, ProcessOptions *options)
{
    if (!nursery->program || nursery->channel < 0) {
        return NULL;
    }
    int descriptor = PROCESS_FIRST_PASSED + options->passed_count;
    options->passed[options->passed_count++] = nursery->channel;
    return arena_format(arena, NURSERY_VARIABLE "=%d:%s", descriptor, nursery->program);
}

Nursery nursery_inherit(void)
{
    const char *setting = getenv(NURSERY_VARIABLE);
    char *rest = NULL;
    Nursery nursery = {.channel = (int)strtol(setting ? setting : "", &rest, 10)};
    int type = 0;
    if (*rest == ':' &&
        getsockopt(nursery.channel, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
        type == SOCK_SEQPACKET && fcntl(nursery.channel, F_SETFD, FD_CLOEXEC) == 0) {
        nursery.program = arena_format(&nursery.arena, "%s", rest + 1);
    }
    unsetenv(NURSERY_VARIABLE);
    return nursery;
}

void nursery_close(Nursery *nursery)
{
    if (nursery->program) {
        descriptor_close(&nursery->channel);
    }
    process_stop(&nursery->process);
    arena_free(&nursery->arena);
    *nursery = (Nursery){0};
}
