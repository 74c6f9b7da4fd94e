/* Accounts for a library's operators, which the host computes in the device's name. */
#include "base/text.h"
#include "vgpu/device/device.h"

#include <sys/param.h>

/* The count is the program's own claim. Sums that stop here cannot wrap around. */
#define MOST_FLOPS (1ULL << 60)

/* The last entry takes the operators for which there is no room. */
static LibraryOperator *find_operator(LibraryWork *work, const char *name)
{
    for (uint32_t i = 0; i < work->operator_count; i++) {
        if (text_equal(work->operators[i].name, name)) {
            return &work->operators[i];
        }
    }
    work->operator_count = MIN(work->operator_count + 1, MAX_LIBRARY_OPERATORS);
    LibraryOperator *entry = &work->operators[work->operator_count - 1];
    text_copy(entry->name, sizeof entry->name, entry->calls ? "others" : name);
    return entry;
}

RuntimeStatus call_library_operator(const Call *call)
{
    Device *device = call->device;
    LibraryWork *work = &device->report.library;
    char name[sizeof work->operators[0].name];
    memcpy(name, device->staging, sizeof name);
    text_sanitize(name, sizeof name);
    uint64_t flops = MIN(call->arguments[0], MOST_FLOPS - work->counts.flops);
    LibraryOperator *entry = find_operator(work, name);
    entry->calls++;
    entry->flops += flops;
    work->counts.flops += flops;
    device->report.counts.flops += flops;
    observe_library_operator(device->observer);
    return STATUS_SUCCESS;
}

/* A refused call is no fault, since the program may have another way. */
RuntimeStatus call_library_misuse(const Call *call)
{
    Device *device = call->device;
    Error error;
    error_format(&error, ERROR_CANDIDATE, "%.400s", device->staging);
    if (call->arguments[0]) {
        return device_fault(device, FINDING_RACE, &error, STATUS_INVALID_VALUE);
    }
    if (device->report.library_refusal.kind == ERROR_NONE) {
        device->report.library_refusal = error;
    }
    return STATUS_SUCCESS;
}

/* Moves `piece` bytes of every `step` of the call's range. */
static RuntimeStatus transfer(const Call *call, bool writes, uint64_t piece, uint64_t step)
{
    Device *device = call->device;
    timeline_begin(&device->timeline, call->stream, NULL);
    uint8_t touch = writes ? TOUCH_DEVICE_WRITE : TOUCH_DEVICE_READ;
    for (uint64_t offset = 0; offset < call->arguments[1]; offset += step) {
        AddressRange range = {call->arguments[0] + offset, piece};
        if (step == 0 || !transfer_piece(device, range, offset, touch)) {
            return STATUS_INVALID_VALUE;
        }
        Counts moved = {.bytes_read = writes ? 0 : piece, .bytes_written = writes ? piece : 0};
        counts_add(&device->report.counts, &moved);
        counts_add(&device->report.library.counts, &moved);
        observe_library_transfer(device->observer, range, writes);
    }
    return STATUS_SUCCESS;
}

RuntimeStatus call_library_read(const Call *call)
{
    return transfer(call, false, call->arguments[1], call->arguments[1]);
}

RuntimeStatus call_library_write(const Call *call)
{
    return transfer(call, true, call->arguments[1], call->arguments[1]);
}

RuntimeStatus call_library_scatter(const Call *call)
{
    return transfer(call, true, (uint32_t)call->arguments[2], call->arguments[2] >> 32);
}
