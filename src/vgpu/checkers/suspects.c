#include "vgpu/checkers/suspects.h"

#include "base/text.h"
#include "vgpu/checkers/order.h"

#include <sys/param.h>

enum {
    MAX_SUSPECTS = 1 << 21,
    MAX_SUSPECT_INSTRUCTIONS = 1 << 28, /* a racing value may send a block into an endless loop */
    MAX_DESCRIBED = 1 << 18,            /* later suspects are reported as the last of these */
};

/* Two loads that shared a key would both be followed, which can only find more. */
static uint64_t key_of(Stamp load, uint64_t word)
{
    uint64_t key = random_mix((uint64_t)load.time << 32 | load.thread);
    return random_mix(random_mix(key + (load.site >> STAMP_FLAG_BITS)) + word) | 1;
}

/* The replay turns this into a race, if a value so far is used. */
static void cut_short(Warp *warp, const Race *race)
{
    warp_fault(warp, stamp_instruction(warp->launch->program, race->later), 0, FINDING_UNDECIDED,
               "loads race here, and the launch is too long to show that their values go unused");
}

void suspects_round(Block *block)
{
    const Race *first = block->launch->observer->suspects.first;
    if (first && block->turn_instructions > MAX_SUSPECT_INSTRUCTIONS) {
        cut_short(block->warps, first);
    }
}

bool suspects_add(Warp *warp, const Race *race, uint64_t offset)
{
    Observer *observer = warp->launch->observer;
    Suspects *suspects = &observer->suspects;
    if (observer->irreversible) {
        return false;
    }
    if (suspects->races.count == MAX_SUSPECTS) {
        cut_short(warp, race);
        return false;
    }
    uint64_t key = key_of(race->earlier_writes ? race->later : race->earlier, offset / 4);
    if (map_get(&suspects->races, key)) {
        return true;
    }
    if (suspects->races.count < MAX_DESCRIBED) {
        suspects->latest = ARENA_NEW(&observer->arena, Race, 1);
        *suspects->latest = *race;
    }
    suspects->first = suspects->first ? suspects->first : suspects->latest;
    map_put(&observer->arena, &suspects->races, key, suspects->latest);
    return true;
}

const Race *suspects_find(const Suspects *suspects, Stamp load, uint64_t offset, uint32_t size)
{
    const Race *race = NULL;
    for (uint64_t word = offset / 4; !race && 4 * word < offset + size; word++) {
        race = map_get(&suspects->races, key_of(load, word));
    }
    return race;
}

/* Returns a race whose value is used, if there is one. A replay that meets none has shown nothing.
 */
static const Race *replay(const Launch *launch)
{
    Observer *first = launch->observer;
    undo_restore(&first->undo);
    Timeline timeline = *first->timeline;
    timeline.now = timeline.start;
    Observer observer = {.timeline = &timeline,
                         .ledger = first->ledger,
                         .followed = &first->suspects,
                         .has_tensor_memory = first->has_tensor_memory};
    Launch again = *launch;
    again.observer = &observer;
    again.stepped = true;
    again.fault = (Finding){0};
    launch_run(&again);
    const Race *used = observer.has_met_suspect ? observer.used : first->suspects.first;
    order_end_launch(&observer);
    return used;
}

void suspects_settle(Launch *launch)
{
    const Suspects *suspects = &launch->observer->suspects;
    if (!suspects->first) {
        return;
    }
    if (launch->observer->irreversible) { /* it became so when memory ran out */
        launch->fault.kind = FINDING_UNDECIDED;
        error_format(&launch->fault.error, ERROR_LIMIT,
                     "loads race here, and there is no memory to show that their values go unused");
        return;
    }
    const Race *used = replay(launch);
    if (used) {
        race_fault(launch, used, &launch->fault);
    } else {
        race_warn(launch, suspects->first, "the value that is read is never used");
    }
}
