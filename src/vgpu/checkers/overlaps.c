#include "vgpu/checkers/overlaps.h"

#include <sys/param.h>

enum { TILE_UNITS = 32, LARGEST_UNIT = 16 };

/* Of one unit that the block writes. A unit is so small that no lane has only a part of one. */
typedef struct {
    uint32_t barrier; /* before its last access; 0 if there has been none */
    uint16_t thread;
    bool is_written : 1; /* since that barrier */
    bool is_set : 1;     /* at any time so far */
    bool is_by_copy : 1; /* whose accesses no barrier orders */
} Tag;

typedef struct {
    uint32_t written; /* a bit for each unit */
    Tag tags[TILE_UNITS];
} Tile;

typedef struct {
    Arena arena;
    Map tiles;      /* by the device address of a unit, over TILE_UNITS */
    unsigned shift; /* of an address, to its unit */
    uint64_t written_units;
    uint64_t recent_key;
    Tile *recent;
} Table;

static uint64_t address_of(const Step *step)
{
    return step->route->region->address + step->range.address;
}

static unsigned choose_shift(const Step *steps, size_t count)
{
    uint64_t bits = LARGEST_UNIT;
    for (const Step *step = steps; step < steps + count; step++) {
        bits |= step->is_contested ? address_of(step) | step->range.size / step->lanes : 0;
    }
    return (unsigned)__builtin_ctzll(bits);
}

/* NULL if the block writes none of its units. */
static Tile *tile_of(Table *table, uint64_t unit)
{
    if (unit / TILE_UNITS != table->recent_key) {
        table->recent_key = unit / TILE_UNITS;
        table->recent = map_get(&table->tiles, table->recent_key);
    }
    return table->recent;
}

static void mark_written(Table *table, const Step *step)
{
    uint64_t unit = address_of(step) >> table->shift;
    for (uint64_t end = unit + (step->range.size >> table->shift); unit < end;) {
        if (!tile_of(table, unit)) {
            table->recent = ARENA_NEW(&table->arena, Tile, 1);
            map_put(&table->arena, &table->tiles, table->recent_key, table->recent);
        }
        uint64_t count = MIN(end - unit, TILE_UNITS - unit % TILE_UNITS);
        uint32_t units = UINT32_MAX >> (TILE_UNITS - count) << unit % TILE_UNITS;
        table->written_units += lane_count(units & ~table->recent->written);
        table->recent->written |= units;
        unit += count;
    }
}

/* `access` is the tag that the unit would have if nothing had come before. */
static bool follows_in_order(Tag *tag, Tag access)
{
    Tag earlier = *tag;
    bool is_same_interval = earlier.barrier == access.barrier;
    bool is_same_thread = earlier.thread == access.thread && access.thread != MANY_THREADS;
    bool either_writes = earlier.is_written || access.is_written;
    access.is_set |= earlier.is_set;
    if (is_same_interval) {
        access.thread = is_same_thread ? access.thread : MANY_THREADS;
        access.is_written = either_writes;
    }
    *tag = access;
    return !earlier.barrier || (!earlier.is_by_copy && !access.is_by_copy &&
                                (!is_same_interval || is_same_thread || !either_writes));
}

static bool judge_unit(Table *table, const Route *route, uint64_t unit, Tag access)
{
    Tile *tile = tile_of(table, unit);
    AddressRange range = {(unit << table->shift) - route->region->address, 1U << table->shift};
    if (!tile || !(tile->written >> unit % TILE_UNITS & 1)) {
        byte_set_add(&route->footprint->bytes, range.address, range.size);
        return trail_may_read(route, range);
    }
    Tag *tag = &tile->tags[unit % TILE_UNITS];
    return follows_in_order(tag, access) &&
           (tag->is_set || !route->visit->unset || trail_may_read(route, range));
}

static bool judge_step(Table *table, const Step *step)
{
    const Route *route = step->route;
    bool writes = route->kind != ACCESS_READ;
    Tag access = {.barrier = step->barrier,
                  .thread = step->thread,
                  .is_written = writes,
                  .is_set = writes,
                  .is_by_copy = route->is_only_possible || (route->instruction->effects &
                                                            (EFFECT_LANDS_LATE | EFFECT_DETACHED))};
    if (!writes && !route->is_only_possible && route->region->watched) {
        byte_set_add(&route->visit->read_and_written, step->range.address, step->range.size);
    }
    uint64_t unit = address_of(step) >> table->shift;
    uint64_t units_of_lane = step->range.size / step->lanes >> table->shift;
    for (unsigned lane = 0; lane < step->lanes; lane++, access.thread++) {
        for (uint64_t end = unit + units_of_lane; unit < end; unit++) {
            if (!judge_unit(table, route, unit, access)) {
                return false;
            }
        }
    }
    return true;
}

bool overlaps_are_harmless(const Step *steps, size_t count, uint64_t claimed)
{
    Table table = {.shift = choose_shift(steps, count)};
    for (const Step *step = steps; step < steps + count; step++) {
        if (step->route->kind != ACCESS_READ) {
            mark_written(&table, step);
        }
    }
    bool harmless = table.written_units << table.shift == claimed;
    for (const Step *step = steps; step < steps + count && harmless; step++) {
        harmless = !step->is_contested || judge_step(&table, step);
    }
    arena_free(&table.arena);
    return harmless;
}
