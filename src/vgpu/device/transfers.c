/* The runtime's calls that allocate, copy and fill memory. */
#include "base/text.h"
#include "vgpu/device/device.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

RuntimeStatus call_allocate(const Call *call)
{
    static const char *const names[] = {
        "an allocation", "pinned memory",
        "managed memory", [REGION_RESERVED] = "the accessible part of a reserved range"};
    Device *device = call->device;
    uint64_t kind = call->arguments[0];
    uint64_t size = call->arguments[1];
    AddressRange place = {call->arguments[2], size};
    if (kind >= COUNT_OF(names) || !names[kind] ||
        (place.address && (kind != REGION_DEVICE || !pool_bytes(device->memory.pool, place)))) {
        return STATUS_INVALID_VALUE;
    }
    Region *region = place.address
                         ? memory_adopt(&device->memory, place, names[kind])
                         : memory_allocate(&device->memory, (RegionKind)kind, size, names[kind]);
    if (!region) {
        Error error;
        error_format(&error, ERROR_LIMIT,
                     "the virtual GPU cannot allocate %" PRIu64 " bytes, with %" PRIu64
                     " of its %" PRIu64 " in use (see --memory)",
                     size, (uint64_t)device->memory.budget.used, device->memory.budget.limit);
        return device_fault(device, FINDING_UNDECIDED, &error, STATUS_OUT_OF_MEMORY);
    }
    call->results[0] = region->address;
    call->results[1] = region->whole.file_offset;
    return STATUS_SUCCESS;
}

RuntimeStatus call_free(const Call *call)
{
    Device *device = call->device;
    uint64_t address = call->arguments[0];
    Region *region = memory_region(&device->memory, address);
    if (!region || region->freed || region->watched || region->on_heap ||
        (call->arguments[1] ? region->kind != REGION_RESERVED : region->kind > REGION_MANAGED) ||
        address != region->whole.address) {
        char place[256];
        Error error;
        memory_describe(&device->memory, address, place, sizeof place);
        error_format(&error, ERROR_CANDIDATE, "a free of memory that the program does not own, %s",
                     place);
        return device_fault(device, FINDING_BOUNDS, &error, STATUS_INVALID_VALUE);
    }
    if (observe_release(device->observer, call->stream, region)) {
        Error error;
        error_format(&error, ERROR_CANDIDATE,
                     "%s of %" PRIu64 " bytes is freed while work in another stream may still use "
                     "it; make the freeing stream wait for that one",
                     region->name, region->size);
        device_fault(device, FINDING_RACE, &error, STATUS_SUCCESS);
    }
    call->results[0] = region->whole.size;
    call->results[1] = region->kind;
    memory_release(&device->memory, region);
    observe_free(device->observer);
    return STATUS_SUCCESS;
}

RuntimeStatus call_describe_address(const Call *call)
{
    const Region *region = memory_region(&call->device->memory, call->arguments[0]);
    if (!region_holds(region, call->arguments[0], 1)) {
        return STATUS_INVALID_VALUE;
    }
    call->results[0] = region->kind;
    call->results[1] = region->address;
    call->results[2] = region->size;
    return STATUS_SUCCESS;
}

/* Growth at the end keeps the record of accesses. Any other change must not need it. */
RuntimeStatus call_set_window(const Call *call)
{
    Device *device = call->device;
    uint64_t address = call->arguments[0];
    uint64_t size = call->arguments[1];
    Region *region = memory_region(&device->memory, address);
    Error error;
    if (!region || region->freed || region->kind != REGION_RESERVED ||
        (address | size) % (uint64_t)getpagesize() ||
        !range_holds(region->whole.size, address - region->whole.address, size)) {
        return STATUS_INVALID_VALUE;
    }
    AddressRange old = {region->address, region->size};
    bool grows = old.size == 0 || (address == old.address && size > old.size);
    if (!grows && observe_release(device->observer, call->stream, region)) {
        error_format(&error, ERROR_UNSUPPORTED,
                     "a reserved range shrinks or gets a new start while work may still use it");
        return device_fault(device, FINDING_UNDECIDED, &error, STATUS_NOT_SUPPORTED);
    }
    if (!memory_set_window(&device->memory, region, address, size) ||
        !observe_window(device->observer, region, old)) {
        error_format(&error, ERROR_LIMIT,
                     "the virtual GPU cannot map %" PRIu64 " bytes (see --memory)", size);
        return device_fault(device, FINDING_UNDECIDED, &error, STATUS_OUT_OF_MEMORY);
    }
    return STATUS_SUCCESS;
}

Region *transfer_find_region(Device *device, AddressRange range, uint8_t touch)
{
    AccessKind kind = touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE) ? ACCESS_WRITE : ACCESS_READ;
    Region *region = memory_region(&device->memory, range.address);
    bool inside = region_holds(region, range.address, range.size) && !region->freed;
    if (inside && (kind == ACCESS_READ || !region->read_only)) {
        return region;
    }
    char place[256];
    Error error;
    const char *who = device->settings.library ? "a copy or library operator" : "a copy or memset";
    const char *fault = inside ? "a forbidden" : "an out-of-bounds";
    memory_describe(&device->memory, range.address, place, sizeof place);
    error_format(&error, ERROR_CANDIDATE, "%s makes %s %" PRIu64 "-byte %s %s%s", who, fault,
                 range.size, access_verb(kind), place, inside ? " and is read-only" : "");
    device_fault(device, inside ? FINDING_READ_ONLY : FINDING_BOUNDS, &error, STATUS_INVALID_VALUE);
    return NULL;
}

/* Checks and announces an access. Its pages are made if it `needs_bytes`. NULL after a fault. */
static Region *begin_access(Device *device, AddressRange range, uint8_t touch, bool needs_bytes)
{
    Region *region = transfer_find_region(device, range, touch);
    if (!region) {
        return NULL;
    }
    /* An upload of constants is left to the race checker, which knows whether they are used. */
    if (touch != TOUCH_HOST_WRITE || region->watched) {
        caller_note_work(device, region->watched);
    }
    if (touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE)) {
        pages_make_around(&region->pages,
                          (AddressRange){range.address - region->whole.address, range.size});
    }
    Finding fault = {.kind = FINDING_UNDECIDED};
    needs_bytes |= !pages_are_paged(&region->pages) || range.size < LARGE_RANGE;
    if (needs_bytes && !region_reach(region, range.address - region->address, range.size)) {
        memory_explain_full(&device->memory, region, &fault.error);
    } else if (observe_transfer(device->observer, region, range, touch, &fault)) {
        sampling_note_transfer(device, region, range,
                               touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE));
        return region;
    }
    device_fault(device, fault.kind, &fault.error, STATUS_INVALID_VALUE);
    return NULL;
}

/* The bytes that a transfer touches. NULL after a fault. */
static char *reach(Device *device, uint64_t address, uint64_t size, uint8_t touch)
{
    Region *region = begin_access(device, (AddressRange){address, size}, touch, true);
    return region ? region->bytes + (address - region->address) : NULL;
}

/* `other` has the range's bytes on the host's side. They may be the very same, or NULL. */
static bool transfer_with(Device *device, AddressRange range, char *other, uint8_t touch)
{
    bool to_device = touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE);
    char *bytes = other ? reach(device, range.address, range.size, touch) : NULL;
    if (bytes && bytes != other) {
        memmove(to_device ? bytes : other, to_device ? other : bytes, range.size);
    }
    return bytes != NULL;
}

bool transfer_piece(Device *device, AddressRange range, uint64_t offset, uint8_t touch)
{
    bool fits = range_holds(VGPU_STAGING_BYTES, offset, range.size);
    return transfer_with(device, range, fits ? device->staging + offset : NULL, touch);
}

bool transfer_whole(const Call *call, uint8_t touch)
{
    Device *device = call->device;
    timeline_begin(&device->timeline, call->stream, NULL);
    AddressRange range = {call->arguments[0], call->arguments[1]};
    AddressRange place = {call->arguments[2], range.size};
    return place.address
               ? transfer_with(device, range, pool_bytes(device->memory.pool, place), touch)
               : transfer_piece(device, range, 0, touch);
}

static RuntimeStatus transfer_for_host(const Call *call, bool to_device)
{
    DeviceReport *report = &call->device->report;
    if (!transfer_whole(call, to_device ? TOUCH_HOST_WRITE : TOUCH_HOST_READ)) {
        return STATUS_INVALID_VALUE;
    }
    uint64_t address = call->arguments[0];
    observe_copied(call->device->observer, to_device ? address : 0, to_device ? 0 : address,
                   call->arguments[1]);
    *(to_device ? &report->bytes_from_host : &report->bytes_to_host) += call->arguments[1];
    return STATUS_SUCCESS;
}

RuntimeStatus call_write(const Call *call)
{
    return transfer_for_host(call, true);
}

RuntimeStatus call_read(const Call *call)
{
    return transfer_for_host(call, false);
}

static bool is_host_memory(const Device *device, uint64_t address)
{
    return region_is_mapped(memory_region(&device->memory, address));
}

static RuntimeStatus copy_in_pieces(Device *device, Region *from, AddressRange source,
                                    uint64_t address)
{
    Region *to =
        transfer_find_region(device, (AddressRange){address, source.size}, TOUCH_DEVICE_WRITE);
    if (!to) {
        return STATUS_INVALID_VALUE;
    }
    if (sampling_copy(device, from, source, to, address)) {
        return STATUS_SUCCESS;
    }
    Error error;
    memory_explain_full(&device->memory, to, &error);
    return device_fault(device, FINDING_UNDECIDED, &error, STATUS_OUT_OF_MEMORY);
}

RuntimeStatus call_copy(const Call *call)
{
    Device *device = call->device;
    DeviceReport *report = &device->report;
    uint64_t size = call->arguments[2];
    AddressRange source = {call->arguments[1], size};
    Region *region = memory_region(&device->memory, source.address);
    profile_note_copy(observer_profile(device->observer), size, size);
    if (region_holds(region, source.address, size) && sampling_skips_copy(device, region, source)) {
        return copy_in_pieces(device, region, source, call->arguments[0]);
    }
    bool to_host = is_host_memory(device, call->arguments[0]);
    bool from_host = is_host_memory(device, call->arguments[1]);
    timeline_begin(&device->timeline, call->stream, NULL);
    const char *from =
        reach(device, call->arguments[1], size, to_host ? TOUCH_HOST_READ : TOUCH_DEVICE_READ);
    char *to =
        reach(device, call->arguments[0], size, from_host ? TOUCH_HOST_WRITE : TOUCH_DEVICE_WRITE);
    if (!from || !to) {
        return STATUS_INVALID_VALUE;
    }
    memmove(to, from, size);
    observe_copied(device->observer, call->arguments[0], call->arguments[1], size);
    call->results[0] = device->settings.observed && to_host && !from_host;
    *(to_host ? &report->bytes_to_host : &report->counts.bytes_read) += size;
    *(from_host ? &report->bytes_from_host : &report->counts.bytes_written) += size;
    return STATUS_SUCCESS;
}

/* The value is a pattern of four bytes, which repeats. */
RuntimeStatus call_fill(const Call *call)
{
    Device *device = call->device;
    timeline_begin(&device->timeline, call->stream, NULL);
    AddressRange range = {call->arguments[0], call->arguments[2]};
    Region *region = begin_access(device, range, TOUCH_DEVICE_WRITE, false);
    if (!region) {
        return STATUS_INVALID_VALUE;
    }
    region_fill(region, range.address - region->address, range.size, (uint32_t)call->arguments[1]);
    observe_copied(device->observer, range.address, 0, range.size);
    device->report.counts.bytes_written += call->arguments[2];
    profile_note_copy(observer_profile(device->observer), 0, range.size);
    return STATUS_SUCCESS;
}

/* Reads leave no trace, so what kernels wrote there counts as read once the host sends anything
 * back. */
RuntimeStatus audit_call(const Call *call, RuntimeCall kind, RuntimeStatus (*run)(const Call *))
{
    if (kind != CALL_LAUNCH && kind != CALL_COPY && kind != CALL_FILL && kind != CALL_WRITE) {
        return run(call);
    }
    Device *device = call->device;
    DeviceReport *report = &device->report;
    uint64_t received = report->bytes_from_host;
    uint64_t by_host = observer_mapped_changes(device->observer);
    RuntimeStatus status = run(call);
    /* A copy counts its own bytes. */
    report->bytes_from_host = MAX(report->bytes_from_host, received + by_host);
    if (report->bytes_from_host > received) {
        report->bytes_to_host += device->mapped_bytes_written;
        device->mapped_bytes_written = 0;
    }
    uint64_t by_device = observer_mapped_changes(device->observer);
    device->mapped_bytes_written += kind == CALL_LAUNCH ? by_device : 0;
    return status;
}
