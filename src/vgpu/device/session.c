/*
 * What differs for a user's own program, whose shapes nobody chose to be cheap. Its values are
 * needed, so every block runs, and every access is checked for bounds. But the checkers that make a
 * launch many times dearer see only its first portion. And a fault ends one test, not the process.
 */
#include "base/clock.h"
#include "vgpu/device/device.h"

#include <inttypes.h>

/* Times are 32 bits wide, and no launch under the checkers takes as many as are left here. */
#define LATEST_TIME 0xf0000000U

static void age_pool(const Device *device)
{
    if (device->memory.pool) {
        pool_age(device->memory.pool, clock_seconds());
    }
}

RuntimeStatus call_pool_take(const Call *call)
{
    Pool *pool = call->device->memory.pool;
    call->results[0] = pool ? pool_take(pool, call->arguments[0]) : 0;
    age_pool(call->device);
    return STATUS_SUCCESS;
}

/*
 * Poison is put off until memory is first touched. The host reads and writes before it says so, so
 * it gets the poison now, unless it means to write everything. Then what it does write is spared,
 * and if it fails, the poison is still to come.
 */
RuntimeStatus call_pool_open(const Call *call)
{
    Memory *memory = &call->device->memory;
    AddressRange range = {call->arguments[0], call->arguments[1]};
    Region *region = memory_region(memory, range.address);
    if (range.size == 0 || !region_holds(region, range.address, range.size) ||
        !region->pages.is_lent) {
        return STATUS_SUCCESS;
    }
    if (!call->arguments[2] || range.size != region->whole.size) {
        region_reach(region, 0, region->size);
    }
    call->results[0] = region->whole.file_offset + (range.address - region->whole.address);
    pool_hold(memory->pool, call->results[0]);
    return STATUS_SUCCESS;
}

RuntimeStatus call_pool_drop(const Call *call)
{
    pool_drop(call->device->memory.pool, call->arguments[0]);
    return STATUS_SUCCESS;
}

void session_resume(Device *device)
{
    age_pool(device);
    device->sticky = STATUS_SUCCESS;
    timeline_host_waits_for_all(&device->timeline);
}

void session_report(Device *device)
{
    for (size_t i = 0; i < device->waivers.count; i++) {
        device->report.waived[i] = atomic_exchange(&device->waivers.used[i], false);
    }
}

static void run_rest(Device *device, Launch *launch, uint64_t blocks)
{
    const Portion *portion = launch->portion;
    double expected = (double)portion->instructions / (double)portion->count * (double)blocks;
    if (expected > (double)device->settings.launch_budget) {
        launch->fault.kind = FINDING_UNDECIDED;
        error_format(&launch->fault.error, ERROR_LIMIT,
                     "kernel %s is over budget: its %" PRIu64 " blocks would take about %.2g warp "
                     "instructions (see --budget)",
                     launch->program->name, volume(launch->grid), expected);
        error_locate_instruction(&launch->fault.error, launch->program->entry);
        return;
    }
    device->report.partial_launches++;
    observe_unchecked_rest(device->observer, launch);
}

bool session_launch(Device *device, Launch *launch)
{
    if (device->timeline.now > LATEST_TIME) {
        return finding_set(&launch->fault, FINDING_UNDECIDED, ERROR_LIMIT,
                           "the race checker's clock has run out; run fewer kernels in a process");
    }
    uint64_t blocks = volume(launch->grid) / volume(launch->cluster);
    Portion portion = {.limit = device->settings.checked_budget,
                       .started = zeros_reserve(blocks / NBBY + 1)};
    launch->waivers = &device->waivers;
    launch->portion = device->settings.observed && portion.started ? &portion : NULL;
    bool shares = observe_launch(device->observer, launch);
    if (launch->portion && portion.count < blocks && launch->fault.kind == FINDING_NONE) {
        run_rest(device, launch, blocks);
    }
    launch->portion = NULL;
    zeros_release(portion.started, blocks / NBBY + 1);
    return shares;
}
