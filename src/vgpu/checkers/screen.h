/*
 * Nearly every launch has nothing to report, and that is far cheaper to show than what is wrong
 * with the others. So a launch is first screened. It runs on every core, each host thread with an
 * Observer of its own, under tests that may fail a sound launch but never pass one that the exact
 * checkers would have something to say about:
 *
 * - What belongs to a block, such as its shared memory, is checked exactly as ever.
 * - In global memory, a byte that is written must belong to one block, and there to one thread
 *   between two barriers; or else only atomics may touch it (trail.h).
 * - No taint is followed through registers. Instead, nothing uninitialised may be loaded (unset.h).
 *
 * At any warning or fault, the launch is undone and runs again on one host thread under the exact
 * checkers, which alone word findings, but for observer_doubt_mildly's. The blocks of a launch that
 * passes have not affected each other, so neither its values nor its passing depend on the host's
 * timing.
 */
#ifndef KERNVET_VGPU_CHECKERS_SCREEN_H
#define KERNVET_VGPU_CHECKERS_SCREEN_H

#include "vgpu/checkers/backlog.h"
#include "vgpu/checkers/observer.h"

/* Runs the launch and records what it did; or returns false, and leaves all as it was. */
bool screen_launch(Observer *observer, Launch *launch);

/* What all blocks of the launch have done to one allocation. */
typedef struct Visit {
    struct Visit *next;
    Region *region;
    Footprint *footprints; /* of reads first, then by line. A block's own bytes are not in those */
    ByteSet written;       /* by plain writes */
    ByteSet read_and_written; /* by one block; only of a watched buffer, and only for coverage */
    RegionTaints *unset;      /* NULL if none of its bytes can be uninitialised */
    const Instruction *last_store; /* before the launch, then in it */
    uint64_t last_position;
    uint64_t last_serial;
} Visit;

/* Where one host thread records what one instruction does to one allocation. */
typedef struct Route {
    struct Route *next;
    const Instruction *instruction;
    const Region *region;
    Visit *visit;
    Footprint *footprint;
    AccessKind kind;
    bool is_only_possible;
    bool is_strong;
    uint64_t last_position; /* of the cluster that last stored by it */
    uint64_t last_serial;   /* among this thread's stores, from 1 */
} Route;

typedef struct Screen Screen;

/* One host thread's part in a screen. */
struct Screener {
    Observer observer;
    Timeline timeline;
    Screen *screen;
    Screener *next;
    Route *routes;
    Map route_of;          /* by all that tells them apart */
    Route **recent_routes; /* by instruction */
    uint64_t stores;
    bool seeks_unset;
};

Route *screen_find_route(const Touch *touch, bool is_only_possible);

/* For a touch of global memory. NULL after failing the screen. */
static inline Route *screen_route(const Screener *screener, const Touch *touch,
                                  bool is_only_possible)
{
    Route *route = screener->recent_routes[touch->instruction - touch->warp->launch->program->code];
    bool serves = route && route->region == touch->region && route->kind == touch->kind &&
                  route->is_only_possible == is_only_possible && route->is_strong == touch->strong;
    return serves ? route : screen_find_route(touch, is_only_possible);
}

/* Every block stops within a round. */
void screen_fail(const Screener *screener);

/* The same, and stops the warp's block at once. Returns false. */
bool screen_fail_at(Warp *warp);

/* Each of the block's warps has had a turn. */
void screen_round(Block *block);

#endif
