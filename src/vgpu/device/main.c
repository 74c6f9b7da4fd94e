/* kernvet-vgpu: serves one program and one judge, until the judge hangs up. */
#include "base/channel.h"
#include "base/clock.h"
#include "contract/profile.h"
#include "vgpu/device/assembly.h"

#include <malloc.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

static bool send_control(const void *bytes, size_t size)
{
    return channel_send(VGPU_CONTROL_CHANNEL, bytes, size, NO_DEADLINE) == CHANNEL_OK;
}

static bool receive_control(ControlRequest *request)
{
    return channel_receive(VGPU_CONTROL_CHANNEL, request, sizeof *request, NO_DEADLINE) ==
           CHANNEL_OK;
}

static bool send_report(Device *device)
{
    device_end(device);
    const Profiler *profile = observer_profile(device->observer);
    bool sent =
        send_control(&device->report, sizeof device->report) &&
        send_control(profile_lines(profile), device->report.line_count * sizeof(LineCounts)) &&
        send_control(profile_launches(profile),
                     device->report.profiled_launches * sizeof(LaunchCounts)) &&
        send_control(device->watch.reports, device->watch.count * sizeof(BufferReport));
    bool has_touches = device->settings.observed && !device->memory.sparse &&
                       device->report.fault.kind == FINDING_NONE;
    for (size_t i = 0; sent && has_touches && i < device->watch.count; i++) {
        const Region *region = device_watched(device, i);
        sent = region && send_control(observer_touches(device->observer, region,
                                                       (AddressRange){0, region->size}),
                                      region->size);
    }
    device_forget(device);
    return sent;
}

static bool send_list(const void *items, uint64_t count, size_t item_size)
{
    return send_control(&count, sizeof count) && send_control(items, count * item_size);
}

static bool take_buffers(Device *device, const ControlRequest *request)
{
    size_t size = request->watched_count * sizeof(WatchedBuffer);
    WatchedBuffer *buffers = allocate_zeroed(size);
    bool received = channel_receive(VGPU_CONTROL_CHANNEL, buffers, size, NO_DEADLINE) == CHANNEL_OK;
    if (received && request->command == CONTROL_LOAD) {
        watch_load(device, request, buffers);
    } else if (received) {
        device_begin(device, request, buffers);
    }
    free(buffers);
    return received;
}

static bool take_waiver(Waivers *waivers)
{
    return waivers->count < MAX_WAIVERS &&
           channel_receive(VGPU_CONTROL_CHANNEL, &waivers->items[waivers->count++], sizeof(Waiver),
                           NO_DEADLINE) == CHANNEL_OK;
}

static bool serve_judge(Device *device)
{
    ControlRequest request;
    if (!receive_control(&request)) {
        return false;
    }
    if (request.command == CONTROL_END) {
        return send_report(device);
    }
    if (request.command == CONTROL_WAIVE) {
        return take_waiver(&device->waivers);
    }
    const Reach *reach = &device->reach;
    if (request.command == CONTROL_LIST_CODE) {
        return send_list(reach->statements, reach->statement_count, sizeof *reach->statements);
    }
    if (request.command == CONTROL_LIST_WAYS) {
        return send_list(reach->ways, reach->way_count, sizeof *reach->ways);
    }
    if (request.command == CONTROL_ASSEMBLE) {
        assembly_finish(device);
        return send_control(&device->report.fault, sizeof device->report.fault);
    }
    return take_buffers(device, &request);
}

static bool serve_runtime(Device *device)
{
    RuntimeRequest request;
    if (channel_receive(VGPU_RUNTIME_CHANNEL, &request, sizeof request, NO_DEADLINE) !=
        CHANNEL_OK) {
        return false;
    }
    RuntimeReply reply = device_call(device, &request);
    return channel_send(VGPU_RUNTIME_CHANNEL, &reply, sizeof reply, NO_DEADLINE) == CHANNEL_OK;
}

/* The judge is heard first, so what it sent before it let the program go on is in force. */
static void serve(Device *device)
{
    struct pollfd channels[] = {{VGPU_CONTROL_CHANNEL, POLLIN, 0},
                                {VGPU_RUNTIME_CHANNEL, POLLIN, 0}};
    for (bool open = true; open;) {
        if (poll(channels, COUNT_OF(channels), -1) <= 0) {
            continue;
        }
        if (channels[0].revents || poll(channels, 1, 0) > 0) {
            open = serve_judge(device);
        } else if (!serve_runtime(device)) {
            channels[1].fd = -1;
        }
    }
}

/* Each launch frees what the next one needs, and faulting that in again takes longer than many. */
static void keep_freed_memory(void)
{
    enum { LARGEST_ON_HEAP = 16 << 20, MOST_KEPT = 32 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGEST_ON_HEAP);
    mallopt(M_TRIM_THRESHOLD, MOST_KEPT);
}

int main(void)
{
    keep_freed_memory();
    ControlRequest settings;
    if (sodium_init() < 0 || !receive_control(&settings)) {
        fputs("kernvet-vgpu is started by kernvet\n", stderr);
        return EXIT_FAILURE;
    }
    Device *device = allocate_zeroed(sizeof *device);
    Error error;
    bool started = device_init(device, &settings, VGPU_SHARED_FILE, VGPU_STORE, &error);
    if (started) {
        serve(device);
        device_destroy(device);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    free(device);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
