/* The runtime's calls about memory that the device shares with the host or with an allocator. */
#include "vgpu/device/device.h"

RuntimeStatus call_list_shared(const Call *call)
{
    call->results[0] =
        observer_list_shared(call->device->observer, (AddressRange *)call->device->staging);
    return STATUS_SUCCESS;
}

RuntimeStatus call_host_touches(const Call *call)
{
    Device *device = call->device;
    uint64_t address = call->arguments[0];
    AccessKind kind = call->arguments[1] ? ACCESS_WRITE : ACCESS_READ;
    Region *region = memory_region(&device->memory, address);
    if (region_holds(region, address, 1) && region_is_mapped(region)) {
        observe_host_access(device->observer, call->stream, address, kind);
    }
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
    if (region && !region->freed && !region->watched) {
        observe_tensor(device->observer, call->stream, region, (TensorEvent)call->arguments[1]);
    }
    return STATUS_SUCCESS;
}
