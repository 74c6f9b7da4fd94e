#include "vgpu/checkers/screen.h"

#include "vgpu/checkers/coverage.h"
#include "vgpu/checkers/races.h"
#include "vgpu/checkers/taints.h"
#include "vgpu/exec/reach.h"

#include <stdlib.h>
#include <sys/param.h>

/* A value that another block has changed at the wrong moment may lead into an endless loop. */
enum { LONGEST_BLOCK = 1 << 28 };

/* Every round reads the last field, so it lies far from those that change. */
struct Screen {
    Undo undo;
    pthread_mutex_t lock; /* of the visits, and of the ledger */
    Arena arena;
    Map visit_of; /* by a region's address */
    Visit *visits;
    Observer *observer; /* the device's, which does not change until the screen has passed */
    const Program *program;
    Screener *screeners;
    atomic_bool has_failed;
};

void screen_fail(const Screener *screener)
{
    screener->screen->has_failed = true;
}

bool screen_fail_at(Warp *warp)
{
    screen_fail(warp->launch->observer->screener);
    warp_stop(warp, &(Finding){.kind = FINDING_UNDECIDED});
    return false;
}

/* Only the first of each kind is kept, so another after that changes nothing. */
static bool has_new_finding(const Screener *screener)
{
    const Observer *own = &screener->observer;
    const Observer *first = screener->screen->observer;
    return own->warning.kind != first->warning.kind ||
           own->flow.oddity.kind != first->flow.oddity.kind ||
           own->flow.uninitialised.kind != first->flow.uninitialised.kind;
}

void screen_round(Block *block)
{
    const Screener *screener = block->launch->observer->screener;
    if (atomic_load_explicit(&screener->screen->has_failed, memory_order_relaxed) ||
        has_new_finding(screener) || block->turn_instructions > LONGEST_BLOCK) {
        screen_fail_at(block->warps);
    }
}

static Observer *add_screener(Screen *screen)
{
    const Observer *first = screen->observer;
    Screener *screener = allocate_zeroed(sizeof *screener);
    Observer *own = &screener->observer;
    *own = *first;
    screener->timeline = *first->timeline;
    own->timeline = &screener->timeline;
    own->arena = (Arena){0};
    own->saver = (Saver){.undo = &screen->undo, .arena = &own->arena};
    own->dependents.current =
        &own->dependents.streams[first->dependents.current - first->dependents.streams];
    own->traces = false;
    own->irreversible = true; /* so that a racing load is a fault at once */
    own->screener = screener;
    screener->screen = screen;
    screener->recent_routes = allocate_zeroed(screen->program->length * sizeof(Route *));
    screener->seeks_unset = first->traces;
    screener->next = screen->screeners;
    screen->screeners = screener;
    return own;
}

Observer *observe_new_host_thread(const Observer *observer)
{
    return add_screener(observer->screener->screen);
}

static Visit *visit_of(Screen *screen, Region *region)
{
    Visit *visit = map_get(&screen->visit_of, region->address);
    if (visit) {
        return visit;
    }
    const Observer *observer = screen->observer;
    RegionTaints *taints = observer->traces ? taints_of(&observer->ledger, region) : NULL;
    visit = ARENA_NEW(&screen->arena, Visit, 1);
    *visit = (Visit){.next = screen->visits,
                     .region = region,
                     .written = byte_set_create(region->size),
                     .read_and_written = byte_set_create(region->watched ? region->size : 0),
                     .unset = taints && taints_may_be_unset(taints) ? taints : NULL,
                     .last_store = region->last_store};
    map_put(&screen->arena, &screen->visit_of, region->address, visit);
    screen->visits = visit;
    return visit;
}

static int compare_lines(const Program *program, Stamp left, Stamp right)
{
    const PtxLocation *one = stamp_instruction(program, left)->source->location;
    const PtxLocation *other = stamp_instruction(program, right)->source->location;
    bool one_is_known = one && one->file;
    bool other_is_known = other && other->file;
    if (!one_is_known || !other_is_known) {
        return one_is_known - other_is_known;
    }
    return one->line != other->line ? one->line - other->line : strcmp(one->file, other->file);
}

/* The order in which they reach the cells, where later ones hide earlier ones. */
static int compare_footprints(const Program *program, const Footprint *left, const Footprint *right)
{
    const int differences[] = {
        (int)left->kind - (int)right->kind, compare_lines(program, left->stamp, right->stamp),
        (int)(left->stamp.site & STAMP_MANNER) - (int)(right->stamp.site & STAMP_MANNER),
        left->is_only_possible - right->is_only_possible};
    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        if (differences[i]) {
            return differences[i];
        }
    }
    return 0;
}

static Footprint *footprint_like(const Program *program, Visit *visit, const Footprint *wanted)
{
    Footprint **link = &visit->footprints;
    while (*link && compare_footprints(program, *link, wanted) < 0) {
        link = &(*link)->next;
    }
    if (!*link || compare_footprints(program, *link, wanted) > 0) {
        Footprint *footprint = allocate_zeroed(sizeof *footprint);
        *footprint = *wanted;
        footprint->bytes = byte_set_create(visit->region->size);
        footprint->next = *link;
        *link = footprint;
    }
    return *link;
}

static uint32_t harmless_before(const Observer *observer)
{
    return MIN(observer->timeline->ordered_before, observer->dependents.current->overlap_from);
}

/* Undoing a write to mapped memory could undo what another thread of the host wrote beside it. */
static bool can_screen_access(const Observer *observer, const Touch *touch, Stamp stamp)
{
    const Shadow *shadow = &ledger_record(&observer->ledger, touch->region)->shadow;
    bool writes = touch->kind != ACCESS_READ;
    return touch->region->read_only ||
           ((writes ? shadow->last_access : shadow->last_write) < harmless_before(observer) &&
            (!touch->strong || stamp_is_atomic(stamp)) &&
            !(writes && region_is_mapped(touch->region)));
}

/* Fills in what the host threads share. False if the access is beyond the screen. */
static bool connect_route(Screen *screen, Route *route, const Touch *touch)
{
    const Observer *observer = screen->observer;
    Footprint wanted = {.operation = *timeline_current(observer->timeline),
                        .harmless_before = harmless_before(observer),
                        .kind = touch->kind,
                        .is_only_possible = route->is_only_possible};
    if (!touch->region->read_only) { /* else no race will ever name the line */
        wanted.stamp = order_stamp(touch->warp, touch->instruction, 0);
        wanted.stamp = (Stamp){.time = observer->timeline->start,
                               .site = wanted.stamp.site | races_manner_of(touch)};
    }
    pthread_mutex_lock(&screen->lock);
    route->visit = visit_of(screen, touch->region);
    route->footprint = footprint_like(screen->program, route->visit, &wanted);
    bool can_screen = can_screen_access(observer, touch, wanted.stamp);
    pthread_mutex_unlock(&screen->lock);
    return can_screen;
}

static Route *add_route(Screener *screener, const Touch *touch, bool is_only_possible)
{
    Route *route = ARENA_NEW(&screener->observer.arena, Route, 1);
    *route = (Route){.next = screener->routes,
                     .instruction = touch->instruction,
                     .region = touch->region,
                     .kind = touch->kind,
                     .is_only_possible = is_only_possible,
                     .is_strong = touch->strong};
    screener->routes = route;
    return connect_route(screener->screen, route, touch) ? route : NULL;
}

Route *screen_find_route(const Touch *touch, bool is_only_possible)
{
    Screener *screener = touch->warp->launch->observer->screener;
    uint64_t index = (uint64_t)(touch->instruction - screener->screen->program->code);
    uint64_t way = touch->kind << 2 | is_only_possible << 1 | touch->strong;
    uint64_t key = (index + 1) << 36 | way << 32 | touch->region->slot;
    Route *route = map_get(&screener->route_of, key);
    if (!route) {
        route = add_route(screener, touch, is_only_possible);
        map_put(&screener->observer.arena, &screener->route_of, key, route);
    }
    if (!route) {
        screen_fail_at(touch->warp);
    }
    return screener->recent_routes[index] = route;
}

static bool is_atomic(const Footprint *footprint)
{
    return footprint->stamp.site & STAMP_STRONG;
}

static bool meets_plain_reads(const Visit *visit, const Footprint *footprint)
{
    bool meets = false;
    for (const Footprint *other = visit->footprints; other && !meets; other = other->next) {
        meets = other->kind == ACCESS_READ && !is_atomic(other) &&
                byte_sets_meet(&other->bytes, &footprint->bytes);
    }
    return meets;
}

/* Plain writes have been compared with each other as their blocks ended. */
static bool has_conflict(const Visit *visit)
{
    bool conflicts = false;
    for (const Footprint *each = visit->footprints; each && !conflicts; each = each->next) {
        bool writes = each->kind != ACCESS_READ;
        conflicts =
            ((!writes || is_atomic(each)) && byte_sets_meet(&each->bytes, &visit->written)) ||
            (writes && is_atomic(each) && meets_plain_reads(visit, each));
    }
    return conflicts;
}

static bool has_passed(const Screen *screen, const Launch *trial)
{
    bool passed = !screen->has_failed && trial->fault.kind == FINDING_NONE;
    for (const Screener *each = screen->screeners; each && passed; each = each->next) {
        passed = !has_new_finding(each);
    }
    for (const Visit *visit = screen->visits; visit && passed; visit = visit->next) {
        passed = !has_conflict(visit);
    }
    return passed;
}

/* Each host thread has kept its first, so that of the earliest cluster is the launch's first. */
static void keep_mild_doubt(MildDoubt *kept, const MildDoubt *other)
{
    if (other->warning.kind != ERROR_NONE &&
        (kept->warning.kind == ERROR_NONE || other->position < kept->position)) {
        *kept = *other;
    }
}

static void keep_screener(Observer *observer, const Screener *screener)
{
    const Dependency *dependency = screener->observer.dependents.current;
    observer->unchecked |= screener->observer.unchecked;
    keep_mild_doubt(&observer->mild_doubt, &screener->observer.mild_doubt);
    observer->dependents.current->triggers |= dependency->triggers;
    observer->dependents.current->holds |= dependency->holds;
    for (const Route *route = screener->routes; route; route = route->next) {
        Visit *visit = route->visit;
        bool is_later = route->last_position != visit->last_position
                            ? route->last_position > visit->last_position
                            : route->last_serial > visit->last_serial;
        if (is_later) {
            visit->last_store = route->instruction;
            visit->last_position = route->last_position;
            visit->last_serial = route->last_serial;
        }
    }
}

static void keep_coverage(Pages *touches, const ByteSet *bytes, AccessKind kind)
{
    for (AddressRange run = {0}; touches->bytes && byte_set_next_run(bytes, &run);) {
        coverage_mark(touches, run.address, run.size, coverage_of(kind));
    }
}

/* Nothing uninitialised was loaded, so nothing that was stored is. */
static void keep_taints(const Ledger *ledger, const Visit *visit, const ByteSet *stored)
{
    for (AddressRange run = {0}; visit->unset && byte_set_next_run(stored, &run);) {
        taints_set(ledger, visit->region, run, 0);
    }
}

/* False without memory. */
static bool keep_visit(Observer *observer, Visit *visit)
{
    Record *record = ledger_record(&observer->ledger, visit->region);
    keep_taints(&observer->ledger, visit, &visit->written);
    keep_coverage(&record->touches, &visit->read_and_written, ACCESS_READ);
    for (const Footprint *each = visit->footprints; each; each = each->next) {
        if (!each->is_only_possible) {
            keep_coverage(&record->touches, &each->bytes, each->kind);
            observer->touched_mapped |= region_is_mapped(visit->region);
        }
        if (each->kind != ACCESS_READ && is_atomic(each)) {
            keep_taints(&observer->ledger, visit, &each->bytes);
        }
    }
    if (visit->region->read_only) {
        return true;
    }
    Footprint *footprints = visit->footprints;
    visit->footprints = NULL;
    return backlog_add_footprints(&record->shadow, footprints, observer->timeline,
                                  observer->forget_before);
}

static void keep_results(const Screen *screen, Launch *launch)
{
    for (const Screener *each = screen->screeners; each; each = each->next) {
        keep_screener(screen->observer, each);
    }
    for (Visit *visit = screen->visits; visit; visit = visit->next) {
        if (!keep_visit(screen->observer, visit)) {
            launch->fault.kind = FINDING_UNDECIDED;
            error_format(&launch->fault.error, ERROR_LIMIT, "no memory for the race checker");
        }
    }
}

/* Which store came last was up to the host's timing, and the visits know better. */
static void end_screen(Screen *screen)
{
    for (Visit *visit = screen->visits; visit; visit = visit->next) {
        visit->region->last_store = visit->last_store;
        footprints_free(visit->footprints);
        byte_set_free(&visit->written);
        byte_set_free(&visit->read_and_written);
    }
    for (Screener *each = screen->screeners, *next = NULL; each; each = next) {
        next = each->next;
        arena_free(&each->observer.arena);
        free(each->recent_routes);
        free(each);
    }
    arena_free(&screen->arena);
}

/* The taints of inputs must be followed, and what a sparse device has made cannot be unmade. */
static bool can_screen(const Observer *observer, const Launch *launch)
{
    return !observer->is_reference && !observer->irreversible && !observer->profile &&
           !observer->has_tainted_inputs && !launch->sampler && !launch->memory->sparse;
}

bool screen_launch(Observer *observer, Launch *launch)
{
    if (!can_screen(observer, launch)) {
        return false;
    }
    Screen screen = {.observer = observer, .program = launch->program};
    const uint8_t *reached = reach_save(&screen.arena, launch->program);
    Launch trial = *launch;
    trial.observer = add_screener(&screen);
    trial.is_screened = true;
    trial.waivers = NULL; /* only what the exact checkers find may use one up */
    launch_run(&trial);
    bool passed = has_passed(&screen, &trial);
    if (passed) {
        launch->counts = trial.counts;
        observer->screened_launches++;
        keep_results(&screen, launch);
    } else {
        undo_restore(&screen.undo);
        reach_restore(launch->program, reached);
    }
    end_screen(&screen);
    return passed;
}
