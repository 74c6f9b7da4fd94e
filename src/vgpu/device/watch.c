/* The judge's buffers: they get their contents from the store, and their results go back to it. */
#include "vgpu/device/device.h"

#include "base/text.h"
#include "vgpu/checkers/flow.h"

#include <string.h>
#include <sys/mman.h>

static void unmap_store(Watch *watch)
{
    if (watch->store) {
        munmap(watch->store, watch->store_bytes);
    }
    watch->store = NULL;
    watch->store_bytes = 0;
}

static bool map_store(Device *device, size_t size)
{
    Watch *watch = &device->watch;
    if (size <= watch->store_bytes) {
        return true;
    }
    unmap_store(watch);
    char *store = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, watch->store_file, 0);
    if (store == MAP_FAILED) {
        return finding_set(&device->report.fault, FINDING_UNDECIDED, ERROR_RESOURCES,
                           "the virtual GPU cannot map %zu bytes of inputs", size);
    }
    watch->store = store;
    watch->store_bytes = size;
    return true;
}

static void report_loss(Device *device, const WatchedBuffer *buffer)
{
    Error error;
    error_format(&error, ERROR_CANDIDATE, "the buffer %s is no longer in device memory",
                 buffer->name);
    device_fault(device, FINDING_BOUNDS, &error, STATUS_SUCCESS);
}

/* The worker names the address, so it may be anything. Returns the region, narrowed; or NULL. */
static Region *load(Device *device, const WatchedBuffer *buffer)
{
    Region *region = memory_region(&device->memory, buffer->address);
    if (!region || region->kind != REGION_DEVICE || region->watched ||
        !region_narrow(region, buffer->address, buffer->size)) {
        report_loss(device, buffer);
        return NULL;
    }
    contents_make(&buffer->contents, device->watch.store, 0, buffer->size, region->bytes);
    return region;
}

static void widen(Region *region)
{
    region->watched = region->read_only = false;
    region_narrow(region, region->whole.address, region->whole.size);
}

void watch_load(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    bool is_mapped = map_store(device, settings->store_bytes);
    for (size_t i = 0; is_mapped && i < settings->watched_count; i++) {
        Region *region = load(device, &buffers[i]);
        if (region) {
            widen(region);
        }
    }
}

static void start_watching(Device *device, Region *region, const WatchedBuffer *buffer)
{
    text_copy(region->name, sizeof region->name, buffer->name);
    region->watched = true;
    region->read_only = buffer->read_only;
    region->last_store = NULL;
    region->touches = device->settings.observed ? allocate_zeroed(buffer->size) : NULL;
    if (device->observer.traces) {
        taints_fill(flow_of_region(&device->memory, region), region->size, (Taint)buffer->taint);
    }
}

void watch_begin(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    Watch *watch = &device->watch;
    watch->count = map_store(device, settings->store_bytes) ? settings->watched_count : 0;
    watch->buffers = ARENA_NEW(&watch->arena, WatchedBuffer, watch->count);
    watch->reports = ARENA_NEW(&watch->arena, BufferReport, watch->count);
    for (size_t i = 0; i < watch->count; i++) {
        watch->buffers[i] = buffers[i];
        Region *region = load(device, &buffers[i]);
        if (region) {
            start_watching(device, region, &buffers[i]);
        }
    }
}

Region *device_watched(const Device *device, size_t index)
{
    const WatchedBuffer *buffer = &device->watch.buffers[index];
    Region *region = memory_region(&device->memory, buffer->address);
    bool is_intact = region && !region->freed && region->address == buffer->address &&
                     region->size == buffer->size;
    return is_intact ? region : NULL;
}

static void report_on(const Region *region, BufferReport *report)
{
    for (uint64_t byte = 0; region->taints && !region->read_only && byte < region->size; byte++) {
        report->taint |= region->taints[byte];
    }
    if (region->last_store) {
        error_locate_instruction(&report->last_store, region->last_store);
    }
}

void watch_end(Device *device)
{
    Watch *watch = &device->watch;
    device->report.buffer_count = watch->count;
    for (size_t i = 0; i < watch->count; i++) {
        const WatchedBuffer *buffer = &watch->buffers[i];
        const Region *region = device_watched(device, i);
        if (!region) {
            report_loss(device, buffer);
            continue;
        }
        report_on(region, &watch->reports[i]);
        if (buffer->returns) {
            memcpy(watch->store + buffer->return_offset, region->bytes, region->size);
        }
    }
}

void watch_forget(Device *device)
{
    Watch *watch = &device->watch;
    for (size_t i = 0; i < watch->count; i++) {
        Region *region = device_watched(device, i);
        if (region) {
            widen(region);
        }
    }
    arena_free(&watch->arena);
    watch->arena = (Arena){0};
    watch->count = 0;
}

void watch_destroy(Device *device)
{
    arena_free(&device->watch.arena);
    unmap_store(&device->watch);
}
