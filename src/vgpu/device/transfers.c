/* The runtime's calls that allocate, copy and fill memory. */
#include "base/text.h"
#include "vgpu/checkers/coverage.h"
#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/races.h"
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
    if (kind >= COUNT_OF(names) || !names[kind]) {
        return STATUS_INVALID_VALUE;
    }
    Region *region = memory_allocate(&device->memory, (RegionKind)kind, size, names[kind]);
    if (!region) {
        Error error;
        error_format(&error, ERROR_LIMIT,
                     "the virtual GPU cannot allocate %" PRIu64 " bytes, with %" PRIu64
                     " of its %" PRIu64 " in use (see --memory)",
                     size, device->memory.used, device->memory.limit);
        return device_fault(device, FINDING_UNDECIDED, &error, STATUS_OUT_OF_MEMORY);
    }
    call->results[0] = region->address;
    call->results[1] = region->whole.file_offset;
    return STATUS_SUCCESS;
}

bool races_with_earlier_work(const Call *call, Region *region, uint64_t offset, uint64_t size,
                             AccessKind kind)
{
    Device *device = call->device;
    Finding fault = {0};
    if (!device->settings.observed || device->timeline.pending_count == 0) {
        return false;
    }
    timeline_begin(&device->timeline, call->stream, NULL);
    return device->timeline.ordered_before < device->timeline.start &&
           !races_check_copy(&device->timeline, region, offset, size, kind, &fault) &&
           fault.kind == FINDING_RACE;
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
    if (races_with_earlier_work(call, region, 0, region->size, ACCESS_WRITE)) {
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
    pinned_retire(&device->pinned);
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

/* The taints of a new window: those that its bytes had in the old one, or fresh. */
static Taint *carry_taints(Memory *memory, Region *region, uint64_t address, uint64_t size)
{
    Taint *taints = allocate_zeroed(size * sizeof *taints);
    uint64_t start = MAX(address, region->address);
    uint64_t end = MIN(address + size, region->address + region->size);
    taints_fill(taints, size, TAINT_FRESH);
    if (start < end) {
        memcpy(taints + (start - address),
               flow_of_region(memory, region) + (start - region->address),
               (end - start) * sizeof *taints);
    }
    return taints;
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
    uint64_t old_size = region->size;
    bool grows = old_size == 0 || (address == region->address && size > old_size);
    if (!grows && races_with_earlier_work(call, region, 0, old_size, ACCESS_WRITE)) {
        error_format(&error, ERROR_UNSUPPORTED,
                     "a reserved range shrinks or gets a new start while work may still use it");
        return device_fault(device, FINDING_UNDECIDED, &error, STATUS_NOT_SUPPORTED);
    }
    bool traced = device->observer.traces && size <= device->memory.limit;
    Taint *taints = traced ? carry_taints(&device->memory, region, address, size) : NULL;
    Shadow shadow = grows ? region->shadow : (Shadow){0};
    region->shadow = grows ? (Shadow){0} : region->shadow;
    if (!shadow_extend(&shadow, old_size, size) ||
        !memory_set_window(&device->memory, region, address, size)) {
        free(taints);
        shadow_free(&shadow);
        error_format(&error, ERROR_LIMIT,
                     "the virtual GPU cannot map %" PRIu64 " bytes (see --memory)", size);
        return device_fault(device, FINDING_UNDECIDED, &error, STATUS_OUT_OF_MEMORY);
    }
    region->shadow = shadow;
    region->taints = taints;
    region->traced_in = device->memory.stretch;
    return STATUS_SUCCESS;
}

/* The bytes that a transfer touches, checked and recorded. NULL after a fault. */
static char *reach(Device *device, uint64_t address, uint64_t size, uint8_t touch)
{
    AccessKind kind = touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE) ? ACCESS_WRITE : ACCESS_READ;
    Region *region = memory_region(&device->memory, address);
    bool inside = region_holds(region, address, size) && !region->freed;
    Finding fault = {inside ? FINDING_READ_ONLY : FINDING_BOUNDS, {0}};
    /* With one stream an upload races with nothing, and inputs then need no shadow cells. */
    bool lone_upload = touch == TOUCH_HOST_WRITE && device->timeline.stream_count == 0 && inside &&
                       region->kind == REGION_DEVICE;
    if (!inside || (kind == ACCESS_WRITE && region->read_only)) {
        char place[256];
        memory_describe(&device->memory, address, place, sizeof place);
        error_format(&fault.error, ERROR_CANDIDATE, "%s makes %s %" PRIu64 "-byte %s %s%s",
                     device->settings.library ? "a copy or library operator" : "a copy or memset",
                     inside ? "a forbidden" : "an out-of-bounds", size, access_verb(kind), place,
                     inside ? " and is read-only" : "");
    } else if (!device->settings.observed || region->read_only || lone_upload ||
               races_check_copy(&device->timeline, region, address - region->address, size, kind,
                                &fault)) {
        if (lone_upload) {
            device->lone_uploads = device->timeline.streams[0];
        }
        sharing_use(device, region, NULL);
        sharing_check_sources(device, (AddressRange){address, size});
        coverage_mark(region, address - region->address, size, touch);
        region->digested_in = kind == ACCESS_WRITE ? 0 : region->digested_in;
        return region->bytes + (address - region->address);
    }
    device_fault(device, fault.kind, &fault.error, STATUS_INVALID_VALUE);
    return NULL;
}

bool transfer_staged(const Call *call, uint8_t touch)
{
    Device *device = call->device;
    uint64_t size = call->arguments[1];
    bool to_device = touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE);
    timeline_begin(&device->timeline, call->stream, NULL);
    char *bytes =
        size <= VGPU_STAGING_BYTES ? reach(device, call->arguments[0], size, touch) : NULL;
    if (bytes) {
        memcpy(to_device ? bytes : device->staging, to_device ? device->staging : bytes, size);
        pinned_refresh(&device->pinned, (AddressRange){call->arguments[0], size});
    }
    return bytes != NULL;
}

static RuntimeStatus transfer_for_host(const Call *call, bool to_device)
{
    DeviceReport *report = &call->device->report;
    if (!transfer_staged(call, to_device ? TOUCH_HOST_WRITE : TOUCH_HOST_READ)) {
        return STATUS_INVALID_VALUE;
    }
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

RuntimeStatus call_copy(const Call *call)
{
    Device *device = call->device;
    DeviceReport *report = &device->report;
    uint64_t size = call->arguments[2];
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
    pinned_refresh(&device->pinned, (AddressRange){call->arguments[0], size});
    /* A copy from host to host is done when it returns. */
    if (device->settings.observed && to_host != from_host) {
        pinned_add(&device->pinned, (AddressRange){call->arguments[from_host], size}, from_host);
        call->results[0] = to_host;
    }
    *(to_host ? &report->bytes_to_host : &report->counts.bytes_read) += size;
    *(from_host ? &report->bytes_from_host : &report->counts.bytes_written) += size;
    return STATUS_SUCCESS;
}

static void fill_with(char *bytes, uint32_t pattern, uint64_t size)
{
    uint64_t done = 0;
    for (; size - done >= sizeof pattern; done += sizeof pattern) {
        memcpy(bytes + done, &pattern, sizeof pattern);
    }
    memcpy(bytes + done, &pattern, size - done);
}

/* The value is a pattern of four bytes, which repeats. */
RuntimeStatus call_fill(const Call *call)
{
    Device *device = call->device;
    timeline_begin(&device->timeline, call->stream, NULL);
    char *bytes = reach(device, call->arguments[0], call->arguments[2], TOUCH_DEVICE_WRITE);
    if (!bytes) {
        return STATUS_INVALID_VALUE;
    }
    fill_with(bytes, (uint32_t)call->arguments[1], call->arguments[2]);
    AddressRange filled = {call->arguments[0], call->arguments[2]};
    pinned_refresh(&device->pinned, filled);
    device->report.counts.bytes_written += call->arguments[2];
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
    uint64_t by_host = mapped_look(&device->mapped, &device->memory);
    RuntimeStatus status = run(call);
    /* A copy counts its own bytes. */
    report->bytes_from_host = MAX(report->bytes_from_host, received + by_host);
    if (report->bytes_from_host > received) {
        report->bytes_to_host += device->mapped_bytes_written;
        device->mapped_bytes_written = 0;
    }
    uint64_t by_device = mapped_look(&device->mapped, &device->memory);
    device->mapped_bytes_written += kind == CALL_LAUNCH ? by_device : 0;
    return status;
}
