#include "run/call/virtual.h"

#include "base/clock.h"
#include "base/text.h"
#include "contract/assembler.h"
#include "contract/gpu_model.h"
#include "contract/profile.h"
#include "run/build/toolchain.h"
#include "run/sandbox/sandbox.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

/* The checkers keep many bytes for each byte of device memory. */
enum { BYTES_PER_DEVICE_BYTE = 64, EXIT_OUT_OF_MEMORY = 3 };
#define SPARE_BYTES (4ULL << 30)

/* Yields the virtual GPU's end of its channel. */
static bool start_assembler(VirtualGpu *gpu, VirtualMode mode, int *channel, Error *error)
{
    int ends[2] = {-1, -1};
    Arena arena = {0};
    bool started = channel_create(ends, error);
    ProcessOptions options = {
        .arguments =
            (const char *const[]){component_path(&arena, "kernvet-assembler"),
                                  mode == VIRTUAL_UNCONFINED ? "--no-sandbox" : NULL, NULL},
        .passed = {[ASSEMBLER_CHANNEL - PROCESS_FIRST_PASSED] = ends[1]},
        .passed_count = 1};
    started = started && process_start(&gpu->assembler, &options, error);
    *channel = ends[0];
    descriptor_close(&ends[1]);
    arena_free(&arena);
    return started;
}

/* A sparse device reserves far more addresses than it uses, and limits its own pages. */
static uint64_t limit_for(const ControlRequest *settings)
{
    uint64_t device_bytes = MIN(settings->memory_limit, 1ULL << 48);
    return settings->sparse ? 0 : device_bytes * BYTES_PER_DEVICE_BYTE + SPARE_BYTES;
}

/* `assembler` is a channel, or -1. */
static bool spawn(VirtualGpu *gpu, const ControlRequest *settings, int assembler, VirtualMode mode,
                  Error *error)
{
    bool foreground = mode == VIRTUAL_FOREGROUND;
    int control[2] = {-1, -1};
    int runtime[2] = {-1, -1};
    Arena arena = {0};
    ProcessOptions options = {
        .arguments = (const char *const[]){component_path(&arena, "kernvet-vgpu"), NULL},
        .passed_count = assembler >= 0 ? 5 : 4,
        .foreground = foreground};
    bool started = channel_create(control, error) && channel_create(runtime, error);
    options.passed[VGPU_CONTROL_CHANNEL - PROCESS_FIRST_PASSED] = control[1];
    options.passed[VGPU_RUNTIME_CHANNEL - PROCESS_FIRST_PASSED] = runtime[1];
    options.passed[VGPU_SHARED_FILE - PROCESS_FIRST_PASSED] = gpu->shared_file;
    options.passed[VGPU_STORE - PROCESS_FIRST_PASSED] = gpu->store;
    options.passed[VGPU_ASSEMBLER_CHANNEL - PROCESS_FIRST_PASSED] = assembler;
    Sandbox sandbox = {.arena = &arena,
                       .profile = &profile_virtual_gpu,
                       .memory_limit = limit_for(settings),
                       .disabled = mode == VIRTUAL_UNCONFINED};
    started = started && (foreground ? process_start(&gpu->process, &options, error)
                                     : sandbox_start(&sandbox, &gpu->process, &options, error));
    gpu->control = control[0];
    gpu->runtime_channel = runtime[0];
    descriptor_close(&control[1]);
    descriptor_close(&runtime[1]);
    arena_free(&arena);
    return started;
}

static void close_all(VirtualGpu *gpu)
{
    process_stop(&gpu->assembler);
    descriptor_close(&gpu->control);
    descriptor_close(&gpu->runtime_channel);
    descriptor_close(&gpu->shared_file);
    descriptor_close(&gpu->store);
    free(gpu->reports);
    gpu->reports = NULL;
    gpu->report_count = 0;
    free(gpu->launches);
    gpu->launches = NULL;
}

bool virtual_start(VirtualGpu *gpu, const ControlRequest *settings, VirtualMode mode, Error *error)
{
    *gpu = (VirtualGpu){.control = -1,
                        .runtime_channel = -1,
                        .store = shared_file_create("store", VGPU_SHARED_FILE_BYTES, error),
                        .shared_file = shared_file_create("device", VGPU_SHARED_FILE_BYTES, error)};
    ControlRequest request = *settings;
    request.has_assembler = settings->card != CARD_BESIDE_REAL;
    int assembler = -1;
    bool started = gpu->shared_file >= 0 && gpu->store >= 0 &&
                   (!request.has_assembler || start_assembler(gpu, mode, &assembler, error)) &&
                   spawn(gpu, settings, assembler, mode, error);
    descriptor_close(&assembler);
    if (!started) {
        close_all(gpu);
        return false;
    }
    channel_send(gpu->control, &request, sizeof request, NO_DEADLINE);
    return true;
}

void virtual_stop(VirtualGpu *gpu)
{
    if (gpu->process.id) {
        process_stop(&gpu->process);
        close_all(gpu);
    }
}

bool virtual_assemble(VirtualGpu *gpu, Finding *fault)
{
    ControlRequest request = {.command = CONTROL_ASSEMBLE};
    double deadline = clock_seconds() + 2 * ASSEMBLY_SECONDS;
    ChannelStatus status = channel_send(gpu->control, &request, sizeof request, deadline);
    if (status == CHANNEL_OK) {
        status = channel_receive(gpu->control, fault, sizeof *fault, deadline);
    }
    if (status != CHANNEL_OK) {
        process_kill(&gpu->process); /* a late answer would be taken for the next one */
        fault->kind = FINDING_UNDECIDED;
        virtual_explain_loss(gpu, &fault->error);
    }
    error_sanitize(&fault->error);
    return fault->kind == FINDING_NONE;
}

void virtual_load(VirtualGpu *gpu, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    /* A long list waits for the device, which half a request from the program can hold up. */
    double deadline = clock_seconds() + 2 * ASSEMBLY_SECONDS;
    size_t bytes = settings->watched_count * sizeof *buffers;
    if (channel_send(gpu->control, settings, sizeof *settings, deadline) != CHANNEL_OK ||
        channel_send(gpu->control, buffers, bytes, deadline) != CHANNEL_OK) {
        process_kill(&gpu->process);
    }
}

void virtual_waive(VirtualGpu *gpu, const Waiver *waiver)
{
    ControlRequest request = {.command = CONTROL_WAIVE};
    channel_send(gpu->control, &request, sizeof request, NO_DEADLINE);
    channel_send(gpu->control, waiver, sizeof *waiver, NO_DEADLINE);
}

/* If the device is gone, or has found a fault, virtual_end says so. */
void virtual_begin(VirtualGpu *gpu, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    virtual_assemble(gpu, &(Finding){0});
    virtual_load(gpu, settings, buffers);
}

static ChannelStatus receive_buffers(VirtualGpu *gpu, uint64_t count, double deadline)
{
    free(gpu->reports);
    gpu->reports = allocate_zeroed(count * sizeof *gpu->reports);
    gpu->report_count = count;
    ChannelStatus status =
        channel_receive(gpu->control, gpu->reports, count * sizeof *gpu->reports, deadline);
    for (size_t i = 0; i < count; i++) {
        error_sanitize(&gpu->reports[i].last_store);
    }
    return status;
}

static ChannelStatus receive_launches(VirtualGpu *gpu, uint32_t count, double deadline)
{
    if (count > MAX_PROFILED_LAUNCHES) {
        return CHANNEL_CLOSED;
    }
    free(gpu->launches);
    gpu->launches = allocate_zeroed(count * sizeof *gpu->launches);
    ChannelStatus status =
        channel_receive(gpu->control, gpu->launches, count * sizeof *gpu->launches, deadline);
    for (LaunchCounts *launch = gpu->launches; launch < gpu->launches + count; launch++) {
        text_sanitize(launch->name, sizeof launch->name);
        launch->buffer_count = MIN(launch->buffer_count, MAX_USED_BUFFERS);
    }
    return status;
}

ChannelStatus virtual_end(VirtualGpu *gpu, DeviceReport *report, LineCounts *lines, double deadline)
{
    ControlRequest request = {.command = CONTROL_END};
    ChannelStatus status = channel_send(gpu->control, &request, sizeof request, deadline);
    status = status == CHANNEL_OK ? channel_receive(gpu->control, report, sizeof *report, deadline)
                                  : status;
    if (status == CHANNEL_OK && report->line_count > 0) {
        bool expected = lines && report->line_count <= MAX_LINES;
        status = expected ? channel_receive(gpu->control, lines, report->line_count * sizeof *lines,
                                            deadline)
                          : CHANNEL_CLOSED;
    }
    if (status == CHANNEL_OK && report->profiled_launches > 0) {
        status = receive_launches(gpu, report->profiled_launches, deadline);
    }
    if (status == CHANNEL_OK) {
        status = receive_buffers(gpu, report->buffer_count, deadline);
    }
    if (status != CHANNEL_OK) {
        *report = (DeviceReport){0};
    }
    error_sanitize(&report->fault.error);
    error_sanitize(&report->warning);
    error_sanitize(&report->library_refusal);
    error_sanitize(&report->flow.uninitialised);
    error_sanitize(&report->flow.oddity);
    error_sanitize(&report->flow.narrowings[0]);
    error_sanitize(&report->flow.narrowings[1]);
    for (size_t i = 0; lines && i < report->line_count; i++) {
        text_sanitize(lines[i].kernel, sizeof lines[i].kernel);
        text_sanitize(lines[i].file, sizeof lines[i].file);
    }
    return status;
}

void virtual_explain_loss(VirtualGpu *gpu, Error *error)
{
    char end[128];
    char output[256];
    process_wait(&gpu->process, clock_seconds() + 1);
    process_describe_end(&gpu->process, end, sizeof end);
    process_output(&gpu->process, true, output, sizeof output);
    /* A crash would only come again, and a hostile program can bring one about. */
    int status = gpu->process.status;
    bool crashed = gpu->process.ended && !process_was_killed(&gpu->process) &&
                   !(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OUT_OF_MEMORY);
    error_format(error, crashed ? ERROR_LIMIT : ERROR_RESOURCES, "the virtual GPU %s%s%s", end,
                 *output ? ": " : "", output);
}
