/* The runtime's calls that launch kernels, and that set the limits under which they run. */
#include "base/text.h"
#include "vgpu/device/device.h"
#include "vgpu/exec/sampler.h"
#include "vgpu/exec/specials.h"
#include "vgpu/link/link.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

static void reset_limits(Device *device)
{
    Region *older = NULL;
    for (Region *region = device->memory.newest; region; region = older) {
        older = region->older;
        if (region->on_heap) {
            memory_release(&device->memory, region);
        }
    }
    device->heap = (Heap){.size = DEFAULT_HEAP_BYTES};
    device->stack_limit = DEFAULT_STACK_BYTES;
}

RuntimeStatus call_set_limit(const Call *call)
{
    Device *device = call->device;
    uint64_t bytes = call->arguments[1];
    if (call->arguments[0] == LIMIT_RESET) {
        reset_limits(device);
    } else if (call->arguments[0] == LIMIT_STACK && bytes <= MAX_LOCAL_BYTES) {
        device->stack_limit = bytes;
    } else if (call->arguments[0] == LIMIT_HEAP &&
               (!device->heap.is_in_use || bytes == device->heap.size)) {
        device->heap.size = bytes;
    } else {
        return STATUS_INVALID_VALUE;
    }
    return STATUS_SUCCESS;
}

static RuntimeStatus status_after(FindingKind kind)
{
    switch (kind) {
    case FINDING_BOUNDS:
    case FINDING_WRAP: return STATUS_ILLEGAL_ADDRESS;
    case FINDING_ALIGNMENT: return STATUS_MISALIGNED_ADDRESS;
    case FINDING_ASSERTION: return STATUS_ASSERT;
    default: return STATUS_LAUNCH_FAILURE;
    }
}

static void take_fault(Device *device, Finding *fault)
{
    if (device->heap.has_refused) {
        text_append(fault->error.message, sizeof fault->error.message,
                    "\nmalloc gave NULL: all resident threads share a heap of %" PRIu64
                    " bytes (see cudaLimitMallocHeapSize)",
                    device->heap.size);
    }
    device->sticky = status_after(fault->kind);
    device_fault(device, fault->kind, &fault->error, device->sticky);
}

static RuntimeStatus run_launch(const Call *call, Launch *launch)
{
    Device *device = call->device;
    timeline_begin(&device->timeline, call->stream, launch->program);
    caller_note_launch(device, launch);
    heap_begin_launch(&device->heap, launch_capacity(launch) * launch_block_warps(launch));
    if (device->sampler) {
        sampler_begin_launch(device->sampler, launch);
    }
    call->results[0] = device->is_session ? session_launch(device, launch)
                                          : observe_launch(device->observer, launch);
    if (device->sampler) {
        sampler_end_launch(device->sampler, launch);
    }
    heap_end_launch(&device->heap);
    fflush(stdout);
    counts_add(&device->report.counts, &launch->counts);
    if (launch->is_librarys) {
        library_count_launch(device, &launch->counts);
    } else {
        counts_add(&device->report.kernels, &launch->counts);
        device->report.launches++;
    }
    if (launch->fault.kind != FINDING_NONE) {
        take_fault(device, &launch->fault);
    }
    return STATUS_SUCCESS; /* as on a GPU, it is the next call that fails */
}

/* Cooperative groups keep the grid's barrier here, and leave it ready for the next launch. */
static uint64_t grid_workspace(Device *device)
{
    enum { WORKSPACE_BYTES = 8 };
    if (!device->workspace) {
        Region *region = memory_allocate(&device->memory, REGION_VARIABLE, WORKSPACE_BYTES,
                                         "the grid's barrier");
        if (region) {
            region_fill(region, 0, WORKSPACE_BYTES, 0);
            device->workspace = region->address;
        }
    }
    return device->workspace;
}

RuntimeStatus call_launch(const Call *call)
{
    Device *device = call->device;
    Program *program = call_program(call);
    if (!program) {
        return STATUS_INVALID_FUNCTION;
    }
    /* The driver enlarges the stack for a kernel whose need is known, and never shrinks it. */
    device->stack_limit = MAX(device->stack_limit, program->needs.stack_bytes);
    program_size_stack(program, device->stack_limit);
    device->counts_multiprocessors |= specials_count_multiprocessors(program);
    const LaunchDescription *staged = (const LaunchDescription *)device->staging;
    _Alignas(64) char parameters[MAX_PARAMETER_BYTES + MEMORY_PADDING];
    memcpy(parameters, staged->parameters, program->parameter_bytes);
    Launch launch = {
        .model = device->model,
        .program = program,
        .memory = &device->memory,
        .heap = &device->heap,
        .stack_limit = device->stack_limit,
        .has_clusters = device->model->has_clusters || device->is_beside_real,
        .dynamic_shared_bytes = staged->dynamic_shared_bytes,
        .programmatic = staged->programmatic != 0,
        .is_librarys = call->arguments[1] && device->settings.library && !device->is_session,
        .parameters = parameters,
        .schedule = random_bits(&device->schedules),
        .budget = device->settings.budget,
        .host_threads = device->host_threads,
    };
    memcpy(launch.grid, staged->grid, sizeof launch.grid);
    memcpy(launch.block, staged->block, sizeof launch.block);
    for (int axis = 0; axis < 3; axis++) {
        uint32_t given = staged->cluster[axis];
        uint32_t required = (uint32_t)program->kernel->required_cluster[axis];
        launch.cluster[axis] = given ? given : MAX(required, 1);
    }
    launch.workspace = staged->cooperative ? grid_workspace(device) : 0;
    Error error;
    RuntimeStatus status = launch_check(&launch, &error);
    if (status != STATUS_SUCCESS) {
        error_locate_instruction(&error, program->entry);
        return device_fault(device, FINDING_LAUNCH, &error, status);
    }
    return run_launch(call, &launch);
}
