#include "vgpu/device/assembly.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/text.h"

#include <poll.h>
#include <string.h>

/* If it cannot be sent, no reply comes either. */
static void send_module(const Device *device, const LoadedModule *module)
{
    AssemblyRequest request = {(uint32_t)device->model->architecture,
                               (uint32_t)strlen(module->text), ""};
    text_copy(request.options, sizeof request.options, module->options);
    channel_send(VGPU_ASSEMBLER_CHANNEL, &request, sizeof request, NO_DEADLINE);
    channel_send(VGPU_ASSEMBLER_CHANNEL, module->text, request.size, NO_DEADLINE);
}

/* The judge takes a device that never wakes for an idle one, and would blame the program's wait. */
static void wait_awake(void)
{
    enum { NAP_MILLISECONDS = 20 };
    while (poll(&(struct pollfd){VGPU_ASSEMBLER_CHANNEL, POLLIN, 0}, 1, NAP_MILLISECONDS) == 0) {
    }
}

static AssemblyOutcome receive_answer(Arena *arena, const char **log)
{
    AssemblyReply reply;
    *log = "kernvet-assembler has ended";
    wait_awake();
    if (channel_receive(VGPU_ASSEMBLER_CHANNEL, &reply, sizeof reply, NO_DEADLINE) != CHANNEL_OK) {
        return ASSEMBLY_INTERRUPTED;
    }
    char *text = arena_allocate(arena, (size_t)reply.size + 1);
    if (channel_receive(VGPU_ASSEMBLER_CHANNEL, text, reply.size, NO_DEADLINE) != CHANNEL_OK) {
        return ASSEMBLY_INTERRUPTED;
    }
    *log = text;
    return (AssemblyOutcome)reply.outcome;
}

void assembly_start(Device *device)
{
    if (device->has_assembler && !device->is_assembling &&
        device->assembled_count < device->module_count) {
        send_module(device, device->modules[device->assembled_count]);
        device->is_assembling = true;
    }
}

static bool take_answer(Device *device, LoadedModule *module)
{
    const char *log = NULL;
    AssemblyOutcome outcome = receive_answer(&module->arena, &log);
    Finding fault = {FINDING_UNDECIDED, {0}};
    switch (outcome) {
    case ASSEMBLY_DONE: module->needs = needs_read(&device->arena, &module->ptx, log); return true;
    case ASSEMBLY_UNAVAILABLE: device->lacks_assembly = true; return true;
    case ASSEMBLY_REFUSED:
        fault.kind = FINDING_BUILD;
        needs_explain_refusal(&module->ptx, log, device->model->architecture, &fault.error);
        break;
    default:
        error_format(&fault.error, outcome == ASSEMBLY_GAVE_UP ? ERROR_LIMIT : ERROR_RESOURCES,
                     "ptxas did not finish: %.600s", log);
    }
    device->sticky = device_fault(device, fault.kind, &fault.error, STATUS_INVALID_PTX);
    return false;
}

bool assembly_finish(Device *device)
{
    bool assembled = true;
    for (assembly_start(device); device->is_assembling; assembly_start(device)) {
        LoadedModule *module = device->modules[device->assembled_count++];
        assembled &= take_answer(device, module);
        device->is_assembling = false;
        arena_free(&module->arena);
        module->text = module->options = NULL;
    }
    return assembled;
}

bool assembly_refuses(Device *device, const LoadedModule *module)
{
    if (!device->has_assembler || !assembly_finish(device)) {
        return false;
    }
    Arena scratch = {0};
    const char *log = NULL;
    send_module(device, module);
    bool refused = receive_answer(&scratch, &log) == ASSEMBLY_REFUSED;
    arena_free(&scratch);
    return refused;
}
