/*
 * The order that a caller's stream asks of a call. The caller may have been making the arguments in
 * that stream, and will use the results in it. So work on the arguments must come after what the
 * stream held when the call began, and all work must come before what it is given next.
 */
#include "vgpu/device/device.h"

#include <string.h>

static const char *name_work(const Program *program)
{
    return program ? "a kernel" : "a copy, memset or library operator";
}

static const char *name_stream(uint32_t clock)
{
    return clock == 0 ? "the default stream" : "another stream";
}

static void report(Device *device, const Program *program, Error *error)
{
    if (program) {
        error_locate_instruction(error, program->entry);
    }
    device_fault(device, FINDING_STREAM_ORDER, error, STATUS_SUCCESS);
}

void caller_note_work(Device *device, bool uses_arguments)
{
    Caller *caller = &device->caller;
    const Timeline *timeline = &device->timeline;
    if (!caller->is_in_call || timeline->pending_count == 0) {
        return;
    }
    const Operation *work = timeline_current(timeline);
    const Operation *entry = &caller->entry;
    caller->latest[work->stream] = *work;
    device->report.launches_in_callers_stream += work->program && work->stream == entry->stream;
    if (uses_arguments && timeline->streams[work->stream].started[entry->stream] < entry->start) {
        Error error;
        error_format(&error, ERROR_CANDIDATE,
                     "%s in %s uses the arguments without waiting for the caller's stream, which "
                     "may still be making them\nuse the caller's stream, or wait for it first",
                     name_work(work->program), name_stream(work->stream));
        report(device, work->program, &error);
    }
}

void caller_note_launch(Device *device, const Launch *launch)
{
    bool uses_arguments = false;
    uint64_t address = 0;
    size_t bytes = device->caller.is_in_call ? launch->program->parameter_bytes : 0;
    for (size_t at = 0; at + sizeof address <= bytes; at += sizeof address) {
        memcpy(&address, launch->parameters + at, sizeof address);
        const Region *region = memory_region(&device->memory, address);
        uses_arguments |= region && region->watched;
    }
    caller_note_work(device, uses_arguments);
}

static void check_return(Device *device, uint64_t stream)
{
    VectorClock awaited = timeline_record(&device->timeline, stream);
    for (uint32_t i = 0; i < STREAM_CLOCKS; i++) {
        const Operation *work = &device->caller.latest[i];
        if (work->start > awaited.started[i]) {
            Error error;
            error_format(&error, ERROR_CANDIDATE,
                         "it returns while %s in %s may still be running, and the caller's stream "
                         "does not wait for it\nuse the caller's stream, or make that wait",
                         name_work(work->program), name_stream(i));
            report(device, work->program, &error);
        }
    }
}

RuntimeStatus call_note_call(const Call *call)
{
    Device *device = call->device;
    if (call->arguments[0]) {
        check_return(device, call->stream);
        device->caller = (Caller){0};
    } else {
        device->caller =
            (Caller){.is_in_call = true, .entry = timeline_mark(&device->timeline, call->stream)};
        device->report.has_callers_stream = true;
    }
    return STATUS_SUCCESS;
}
