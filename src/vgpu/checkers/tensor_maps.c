#include "vgpu/checkers/tensor_maps.h"

#include "base/text.h"
#include "vgpu/checkers/proxy.h"
#include "vgpu/checkers/screen.h"

#include <sys/param.h>

/* In a list, with the newest first. */
struct MapFence {
    const MapFence *older;
    ProxyFence fence;
    bool is_early; /* it came before griddepcontrol.wait, while an earlier launch may be running */
};

typedef struct {
    Stamp publication; /* the last tensormap.cp_fenceproxy to it */
    const MapFence *acquires;
} MapRecord;

/* From worst to best. */
typedef enum { LACKS_ACQUIRE, LACKS_RELEASE, LACKS_NOTHING } Lack;

static MapRecord *record_of(Observer *observer, uint64_t address)
{
    MapRecord *record = map_get(&observer->tensor_maps.records, address + 1);
    if (!record) {
        record = ARENA_NEW(&observer->arena, MapRecord, 1);
        map_put(&observer->arena, &observer->tensor_maps.records, address + 1, record);
    }
    return record;
}

static MapFence *add_fence(Warp *warp, const Instruction *instruction, LaneMask lanes,
                           const MapFence **list)
{
    MapFence *added = ARENA_NEW(&warp->launch->observer->arena, MapFence, 1);
    order_tick(warp->block);
    proxy_fence_make(warp, instruction, lanes, &added->fence);
    added->older = *list;
    *list = added;
    return added;
}

void observe_map_release(Warp *warp, const Instruction *instruction)
{
    add_fence(warp, instruction, warp->mask, &warp->launch->observer->tensor_maps.releases);
}

void observe_map_acquire(Warp *warp, const Instruction *instruction, LaneMask lanes,
                         uint64_t address)
{
    Observer *observer = warp->launch->observer;
    const Dependency *dependency = observer->dependents.current; /* NULL in a replay */
    MapFence *added = add_fence(warp, instruction, lanes, &record_of(observer, address)->acquires);
    added->is_early = dependency && dependency->overlap_from < dependency->start &&
                      dependent_overlaps(warp, first_lane(lanes),
                                         (Stamp){.time = dependency->overlap_from}, true);
}

void observe_map_publication(Warp *warp, const Instruction *instruction, uint64_t address)
{
    record_of(warp->launch->observer, address)->publication = order_stamp(warp, instruction, 0);
}

/* Only tensormap.cp_fenceproxy has this opcode and waits. */
static bool publishes(const Instruction *instruction)
{
    return instruction->opcode == OP_TENSORMAP && (instruction->effects & EFFECT_WAITS);
}

static bool are_in_one_block(Stamp left, Stamp right)
{
    return (left.thread ^ right.thread) < MAX_BLOCK_THREADS;
}

static bool reaches(const Program *program, Stamp release, const ProxyFence *acquire)
{
    return are_in_one_block(release, acquire->stamp) ||
           !(stamp_instruction(program, release)->flags & FLAG_BLOCK_SCOPE);
}

static bool comes_after(const Warp *user, const ProxyFence *acquire, const ProxyFence *release)
{
    Stamp stamp = release->stamp;
    bool follows = false;
    FOR_EACH_LANE (lane, stamp.time < acquire->stamp.time ? release->lanes : 0) {
        stamp.thread = stamp.thread - stamp.thread % WARP_LANES + lane;
        follows = follows || proxy_fence_follows(user, acquire, stamp);
    }
    return follows;
}

static bool is_released(const Warp *user, Stamp write, const ProxyFence *acquire)
{
    const Program *program = user->launch->program;
    bool released =
        publishes(stamp_instruction(program, write)) && reaches(program, write, acquire);
    for (const MapFence *each = user->launch->observer->tensor_maps.releases;
         each && each->fence.stamp.time > write.time && !released; each = each->older) {
        released = reaches(program, each->fence.stamp, acquire) &&
                   proxy_fence_follows(user, &each->fence, write) &&
                   comes_after(user, acquire, &each->fence);
    }
    return released;
}

static Lack lack_with(const Warp *user, Stamp write, const MapFence *acquire)
{
    const Observer *observer = user->launch->observer;
    if (write.time < observer->timeline->start) {
        bool is_stale = acquire->is_early && dependent_predecessor(observer, write.time);
        return is_stale ? LACKS_ACQUIRE : LACKS_NOTHING;
    }
    if (!proxy_fence_follows(user, &acquire->fence, write)) {
        return LACKS_ACQUIRE;
    }
    return is_released(user, write, &acquire->fence) ? LACKS_NOTHING : LACKS_RELEASE;
}

static Lack lack_after(const Warp *user, unsigned lane, const MapRecord *record, Stamp write)
{
    Stamp use = order_stamp(user, user->launch->program->code, lane);
    uint32_t since = MAX(write.time, user->block->order->start);
    Lack least = LACKS_ACQUIRE;
    for (const MapFence *each = record->acquires;
         each && each->fence.stamp.time > since && least != LACKS_NOTHING; each = each->older) {
        if (are_in_one_block(each->fence.stamp, use) &&
            proxy_fence_precedes(&each->fence, user, lane)) {
            Lack lack = lack_with(user, write, each);
            least = MAX(least, lack);
        }
    }
    return least;
}

/* Another fence also brings the write to where the map is fetched from, though nothing says so. */
static bool has_other_release(const Touch *touch, Stamp write)
{
    const Observer *observer = touch->warp->launch->observer;
    return !are_in_one_block(write, order_stamp(touch->warp, touch->instruction, 0)) ||
           observer->tensor_maps.ordinary_fence >= write.time ||
           observer->global_proxy_fence > write.time;
}

/* False if it is a fault. */
static bool report(const Touch *touch, unsigned lane, Stamp write, Lack lack)
{
    const Launch *launch = touch->warp->launch;
    if (write.time < launch->observer->timeline->start) {
        observer_doubt_mildly(touch->warp, touch->instruction,
                              "this copy's tensor map lies in global memory, and its block has no "
                              "fence.proxy.tensormap::generic.acquire since the map was written, "
                              "so an older map may still be cached; add one, or pass the map as a "
                              "__grid_constant__ parameter");
        return true;
    }
    char site[128] = "";
    char text[320];
    append_site(stamp_instruction(launch->program, write), site, sizeof site);
    text_format(text, sizeof text,
                "no fence.proxy.tensormap::generic.%s lies between a write of a tensor map%s and "
                "this copy, which may use the older map",
                lack == LACKS_ACQUIRE ? "acquire" : "release", site);
    /* Where racing threads write the same map, an earlier write of it may have been fenced. */
    if ((write.site & STAMP_SAME_VALUE) ||
        (lack == LACKS_RELEASE && has_other_release(touch, write))) {
        observer_doubt(touch->warp, touch->instruction, text);
        return true;
    }
    warp_fault(touch->warp, touch->instruction, lane, FINDING_SYNC, "%s", text);
    return false;
}

static bool check_write(const Touch *touch, unsigned lane, const MapRecord *record, Stamp write)
{
    Lack lack = lack_after(touch->warp, lane, record, write);
    return lack == LACKS_NOTHING || report(touch, lane, write, lack);
}

/*
 * The screen stamps no writes to global memory, and fails anyway if another block writes the map.
 * So it can go by the publications, as long as its own blocks write nothing else there.
 */
static bool has_only_publications(const Screener *screener, const Region *region)
{
    bool only = true;
    for (const Route *route = screener->routes; route && only; route = route->next) {
        only =
            route->region != region || route->kind == ACCESS_READ || publishes(route->instruction);
    }
    return only;
}

bool tensor_maps_check(const Touch *touch, unsigned lane)
{
    const Launch *launch = touch->warp->launch;
    Observer *observer = launch->observer;
    if (touch->region->kind == REGION_CONSTANT) {
        return true;
    }
    const MapRecord *record = record_of(observer, touch->region->address + touch->base);
    if (launch->is_screened && !has_only_publications(observer->screener, touch->region)) {
        return screen_fail_at(touch->warp);
    }
    if (launch->is_screened || touch->region->read_only) {
        return check_write(touch, lane, record, record->publication);
    }
    const Shadow *shadow = order_shadow(touch);
    bool passed = true;
    for (uint64_t offset = touch->base; passed && offset < touch->base + touch->size;) {
        passed = check_write(touch, lane, record, shadow_look(shadow, &offset)->write);
    }
    return passed;
}
