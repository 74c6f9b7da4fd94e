/* The runtime's calls about memory that the device shares with the host or with an allocator. */
#include "vgpu/device/device.h"

#include <string.h>

void sharing_check_sources(Device *device, AddressRange range)
{
    Error error;
    if (!pinned_check(&device->pinned, range, &error)) {
        device_fault(device, FINDING_RACE, &error, STATUS_SUCCESS);
    }
}

void sharing_use(Device *device, const Region *region, const Program *program)
{
    Error error;
    if (!recycling_check(&device->recycling, &device->timeline, &device->memory, region, &error)) {
        if (program) {
            error_locate_instruction(&error, program->entry);
        }
        device_fault(device, FINDING_RACE, &error, STATUS_SUCCESS);
    }
}

static bool hand_to_kernel(Device *device, const Program *program, uint64_t address)
{
    const Region *region = memory_region(&device->memory, address);
    if (!region || region->freed) {
        return false;
    }
    sharing_use(device, region, program);
    if (region_is_mapped(region)) {
        pinned_add(&device->pinned, (AddressRange){region->address, region->size}, false);
    }
    return region_is_mapped(region);
}

bool sharing_begin_launch(Device *device, const Launch *launch)
{
    const Program *program = launch->program;
    bool shares = false;
    uint64_t address = 0;
    for (size_t at = 0; at + sizeof address <= program->parameter_bytes; at += sizeof address) {
        memcpy(&address, launch->parameters + at, sizeof address);
        shares |= hand_to_kernel(device, program, address);
    }
    for (size_t i = 0; device->memory.has_mapped && i < program->address_count; i++) {
        shares |= hand_to_kernel(device, program, program->addresses[i]);
    }
    sharing_check_sources(device, ALL_ADDRESSES);
    return shares;
}

RuntimeStatus call_list_shared(const Call *call)
{
    call->results[0] = pinned_list(&call->device->pinned, (AddressRange *)call->device->staging);
    return STATUS_SUCCESS;
}

RuntimeStatus call_host_touches(const Call *call)
{
    Device *device = call->device;
    uint64_t address = call->arguments[0];
    AccessKind kind = call->arguments[1] ? ACCESS_WRITE : ACCESS_READ;
    Region *region = memory_region(&device->memory, address);
    if (!region_holds(region, address, 1) || !region_is_mapped(region)) {
        return STATUS_SUCCESS;
    }
    if (pinned_is_signalled(&device->pinned, address)) {
        /* The host may learn in this way that any earlier work is done. */
        pinned_forget(&device->pinned);
        device->pinned.is_incomplete = true;
        return STATUS_SUCCESS;
    }
    if (races_with_earlier_work(call, region, address - region->address, 1, kind)) {
        char place[256];
        Error error;
        memory_describe(&device->memory, address, place, sizeof place);
        error_format(&error, ERROR_CANDIDATE,
                     "the host makes an access %s, without waiting for the asynchronous copy or "
                     "the kernel that uses it; synchronize with its stream first",
                     place);
        device_fault(device, FINDING_RACE, &error, STATUS_SUCCESS);
    }
    pinned_open_page(&device->pinned, address);
    VectorClock access = timeline_record(&device->timeline, call->stream);
    timeline_host_waits(&device->timeline, &access);
    return STATUS_SUCCESS;
}

RuntimeStatus call_note_unchecked(const Call *call)
{
    if (call->arguments[0] < UNCHECKED_COUNT) {
        unchecked_add(&call->device->unseen, (Unchecked)call->arguments[0]);
    }
    return STATUS_SUCCESS;
}

RuntimeStatus call_note_tensor(const Call *call)
{
    Device *device = call->device;
    Region *region = memory_region(&device->memory, call->arguments[0]);
    if (!region || region->freed || region->watched) {
        return STATUS_SUCCESS;
    }
    if (call->arguments[1] == TENSOR_ALLOCATED) {
        recycling_allocate(&device->recycling, region, call->stream);
    } else if (call->arguments[1] == TENSOR_RECORDED) {
        recycling_record(region, call->stream);
    } else if (device->settings.observed) {
        recycling_free(&device->recycling, &device->timeline, region);
    }
    return STATUS_SUCCESS;
}
