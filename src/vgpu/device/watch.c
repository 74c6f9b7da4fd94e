/* The judge's buffers: they get their contents from the store, and their results go back to it. */
#include "vgpu/device/device.h"

#include "base/text.h"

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
    if (!device->memory.sparse) { /* whose pages may still be described by the old mapping */
        unmap_store(watch);
    }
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

static void widen(Device *device, Region *region)
{
    region->watched = region->read_only = false;
    memory_narrow(&device->memory, region, region->whole.address, region->whole.size);
}

/*
 * The worker names the address, so it may be anything. Returns the region, narrowed; or NULL.
 * Pages that are not made at once need the buffer and the store until they are reset.
 */
static Region *load(Device *device, const WatchedBuffer *buffer)
{
    Region *region = memory_region(&device->memory, buffer->address);
    if (!region || region->kind != REGION_DEVICE || region->watched ||
        !memory_narrow(&device->memory, region, buffer->address, buffer->size)) {
        report_loss(device, buffer);
        return NULL;
    }
    if (pages_are_paged(&region->pages)) {
        pages_reset(&region->pages); /* or what earlier calls touched would add up */
    }
    sampling_note_contents(region, &buffer->contents);
    if (!pages_are_paged(&region->pages) && !region_reach(region, 0, region->size)) {
        Error error;
        memory_explain_full(&device->memory, region, &error);
        device_fault(device, FINDING_UNDECIDED, &error, STATUS_SUCCESS);
        widen(device, region);
        return NULL;
    }
    pages_cover(&region->pages, (Layer){.start = region_window(region).address,
                                        .size = region->size,
                                        .contents = &buffer->contents,
                                        .store = device->watch.store});
    return region;
}

void watch_load(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    bool is_mapped = map_store(device, settings->store_bytes);
    for (size_t i = 0; is_mapped && i < settings->watched_count; i++) {
        const WatchedBuffer *buffer = &buffers[i];
        if (device->memory.sparse) {
            buffer =
                memcpy(ARENA_NEW(&device->watch.loaded, WatchedBuffer, 1), buffer, sizeof *buffer);
        }
        Region *region = load(device, buffer);
        if (region) {
            widen(device, region);
        }
    }
}

static void start_watching(Device *device, Region *region, const WatchedBuffer *buffer)
{
    text_copy(region->name, sizeof region->name, buffer->name);
    region->watched = true;
    region->read_only = buffer->read_only;
    region->last_store = NULL;
    observe_watch(device->observer, region, (Taint)buffer->taint);
}

void watch_begin(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    Watch *watch = &device->watch;
    watch->count = map_store(device, settings->store_bytes) ? settings->watched_count : 0;
    watch->buffers = ARENA_NEW(&watch->arena, WatchedBuffer, watch->count);
    watch->reports = ARENA_NEW(&watch->arena, BufferReport, watch->count);
    for (size_t i = 0; i < watch->count; i++) {
        watch->buffers[i] = buffers[i];
        Region *region = load(device, &watch->buffers[i]);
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

static void report_on(Device *device, const WatchedBuffer *buffer, Region *region,
                      BufferReport *report)
{
    AddressRange window = region_window(region);
    for (AddressRange part = {0};
         !region->read_only && pages_next_part(&region->pages, window, &part);) {
        report->taint |= observer_taint(device->observer, region, part);
    }
    report->sampled.most_loaded = region->computed.most_loaded;
    if (buffer->returns && device->memory.sparse) {
        sampling_return(device, buffer, region, &report->sampled);
    } else if (buffer->returns) {
        memcpy(device->watch.store + buffer->return_offset, region->bytes, region->size);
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
        Region *region = device_watched(device, i);
        if (!region) {
            report_loss(device, buffer);
            continue;
        }
        report_on(device, buffer, region, &watch->reports[i]);
    }
}

void watch_forget(Device *device)
{
    Watch *watch = &device->watch;
    for (size_t i = 0; i < watch->count; i++) {
        Region *region = device_watched(device, i);
        if (region && pages_are_paged(&region->pages)) {
            pages_reset(&region->pages);
        }
        if (region) {
            widen(device, region);
        }
    }
    arena_free(&watch->arena);
    watch->arena = (Arena){0};
    watch->count = 0;
}

void watch_destroy(Device *device)
{
    arena_free(&device->watch.arena);
    arena_free(&device->watch.loaded);
    unmap_store(&device->watch);
}
