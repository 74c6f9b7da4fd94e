#include "vgpu/memory/computed.h"

#include "base/arena.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { FEWEST_RANGES = 16, DRAWN_PIECES = 512, DRAWN_PIECE_BYTES = 4096, PIECE_ALIGNMENT = 16 };

static uint64_t end_of(AddressRange range)
{
    return range.address + range.size;
}

void ranges_add(Ranges *ranges, AddressRange range)
{
    if (ranges->count > 0 && end_of(ranges->items[ranges->count - 1]) == range.address) {
        ranges->items[ranges->count - 1].size += range.size;
        return;
    }
    if (ranges->count == ranges->capacity) {
        ranges->capacity = MAX(2 * ranges->capacity, FEWEST_RANGES);
        AddressRange *items = allocate_zeroed(ranges->capacity * sizeof *items);
        if (ranges->items) {
            memcpy(items, ranges->items, ranges->count * sizeof *items);
        }
        free(ranges->items);
        ranges->items = items;
    }
    ranges->items[ranges->count++] = range;
}

void ranges_take(Ranges *to, Ranges *from)
{
    for (size_t i = 0; i < from->count; i++) {
        ranges_add(to, from->items[i]);
    }
    from->count = 0;
}

static int compare_ranges(const void *left, const void *right)
{
    uint64_t first = ((const AddressRange *)left)->address;
    uint64_t second = ((const AddressRange *)right)->address;
    return (first > second) - (first < second);
}

void ranges_settle(Ranges *ranges)
{
    if (ranges->count == 0) {
        return;
    }
    qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
    AddressRange *last = ranges->items;
    for (size_t i = 1; i < ranges->count; i++) {
        AddressRange next = ranges->items[i];
        if (next.address <= end_of(*last)) {
            last->size = MAX(end_of(*last), end_of(next)) - last->address;
        } else {
            *++last = next;
        }
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

void ranges_free(Ranges *ranges)
{
    free(ranges->items);
    *ranges = (Ranges){0};
}

void computed_reset(Computed *computed)
{
    ranges_free(&computed->known);
    ranges_free(&computed->pending);
    ranges_free(&computed->clean);
    *computed = (Computed){0};
}

/* The first of some settled ranges that ends beyond an address. */
static size_t first_beyond(const Ranges *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (end_of(ranges->items[middle]) <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool computed_has(const Computed *computed, AddressRange range)
{
    if (!computed->is_partial || range.size == 0) {
        return true;
    }
    const Ranges *known = &computed->known;
    size_t place = first_beyond(known, range.address);
    return place < known->count && known->items[place].address <= range.address &&
           end_of(range) <= end_of(known->items[place]);
}

void computed_add(Computed *computed, AddressRange range)
{
    computed->period = 0;
    computed->most_stored = estimate_add(computed->most_stored, range.size);
    computed->stored_end = MAX(computed->stored_end, end_of(range));
    if (!computed_has(computed, range)) {
        ranges_add(&computed->known, range);
        ranges_settle(&computed->known);
    }
}

void computed_forget(Computed *computed)
{
    computed->is_partial = true;
    computed->period = 0;
    computed->known.count = 0;
}

static void draw_pieces(Ranges *pieces, AddressRange range, Random *random)
{
    uint64_t last = range.size - DRAWN_PIECE_BYTES;
    ranges_add(pieces, (AddressRange){range.address, DRAWN_PIECE_BYTES});
    ranges_add(pieces, (AddressRange){range.address + last, DRAWN_PIECE_BYTES});
    for (int i = 0; i < DRAWN_PIECES; i++) {
        uint64_t offset = random_below(random, last / PIECE_ALIGNMENT) * PIECE_ALIGNMENT;
        ranges_add(pieces, (AddressRange){range.address + offset, DRAWN_PIECE_BYTES});
    }
}

static AddressRange overlap(AddressRange left, AddressRange right)
{
    uint64_t start = MAX(left.address, right.address);
    return (AddressRange){start, MIN(end_of(left), end_of(right)) - start};
}

/* Of a stretch that is too long, both ends and somewhere between. */
static void add_share(Ranges *pieces, AddressRange part, uint64_t share, Random *random)
{
    if (part.size <= share) {
        ranges_add(pieces, part);
        return;
    }
    uint64_t third = share / 3 / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    uint64_t between = random_below(random, part.size - third) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    ranges_add(pieces, (AddressRange){part.address, third});
    ranges_add(pieces, (AddressRange){part.address + between, third});
    ranges_add(pieces, (AddressRange){end_of(part) - third, third});
}

static void spread_pieces(Ranges *pieces, const Ranges *known, AddressRange range, Random *random)
{
    size_t first = first_beyond(known, range.address);
    size_t count = 0;
    while (first + count < known->count && known->items[first + count].address < end_of(range)) {
        count++;
    }
    size_t chosen = MIN(count, MAX_PIECES / 3);
    for (size_t i = 0; i < chosen; i++) {
        size_t place = first + i * (count - 1) / MAX(chosen - 1, 1);
        add_share(pieces, overlap(known->items[place], range), MAX_PIECE_BYTES / chosen, random);
    }
}

Ranges computed_choose(const Computed *computed, AddressRange range, Random *random)
{
    Ranges pieces = {0};
    if (!computed_has(computed, range)) {
        spread_pieces(&pieces, &computed->known, range, random);
    } else if (range.size <= MAX_PIECE_BYTES) {
        ranges_add(&pieces, range);
    } else {
        draw_pieces(&pieces, range, random);
    }
    ranges_settle(&pieces);
    return pieces;
}
