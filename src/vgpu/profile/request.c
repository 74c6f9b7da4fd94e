#include "vgpu/profile/request.h"

enum { BANKS = 32, BANK_BYTES = 4, WIDEST_BYTES = 16, LINES_TOGETHER = 8 };

static bool is_listed(const uint64_t *items, unsigned count, uint64_t item)
{
    while (count > 0 && items[count - 1] != item) {
        count--;
    }
    return count > 0;
}

/* Lanes that want the same unit get it at once, unless they are to update it. */
static unsigned busiest_bank(const Request *request, LaneMask lanes, unsigned unit_shift)
{
    uint64_t units[BANKS][WARP_LANES];
    uint8_t counts[BANKS] = {0};
    unsigned busiest = 0;
    unsigned last_bank = (LINE_BYTES >> unit_shift) - 1;
    FOR_EACH_LANE (lane, lanes) {
        uint64_t unit = request->addresses[lane] >> unit_shift;
        unsigned bank = unit & last_bank;
        if (request->kind == ACCESS_UPDATE || !is_listed(units[bank], counts[bank], unit)) {
            units[bank][counts[bank]++] = unit;
            busiest = MAX(busiest, counts[bank]);
        }
    }
    return busiest;
}

static bool lanes_agree(const Request *request, unsigned distance)
{
    FOR_EACH_LANE (lane, request->lanes) {
        unsigned other = lane ^ distance;
        if ((request->lanes >> other & 1) &&
            request->addresses[lane] != request->addresses[other]) {
            return false;
        }
    }
    return true;
}

/*
 * Wide accesses go half a warp or a quarter at a time, or twice as many lanes if those read in
 * pairs. The row of a matrix goes 16 bytes at a time.
 */
Wavefronts request_wavefronts(const Request *request)
{
    unsigned unit = MIN(MAX(request->size, BANK_BYTES), WIDEST_BYTES);
    unsigned unit_shift = 31 - (unsigned)__builtin_clz(unit);
    unsigned together = LINE_BYTES >> unit_shift;
    if (together < WARP_LANES && (lanes_agree(request, 1) || lanes_agree(request, 2))) {
        together *= 2;
    }
    unsigned repeats = howmany(request->size, WIDEST_BYTES);
    Wavefronts wavefronts = {0};
    for (unsigned first = 0; first < WARP_LANES; first += together) {
        LaneMask lanes = request->lanes & (LaneMask)(((1ULL << together) - 1) << first);
        if (lanes) {
            wavefronts.needed += repeats * busiest_bank(request, lanes, unit_shift);
            wavefronts.least += repeats;
        }
    }
    return wavefronts;
}

static void add_sector(CacheLines *lines, uint64_t sector)
{
    uint64_t number = sector / (LINE_BYTES / SECTOR_BYTES);
    unsigned place = lines->count;
    while (place > 0 && lines->numbers[place - 1] != number) {
        place--;
    }
    if (place == 0 && lines->count < MAX_REQUEST_LINES) {
        lines->numbers[lines->count] = number;
        lines->sectors[lines->count] = 0;
        place = ++lines->count;
    }
    if (place > 0) {
        lines->sectors[place - 1] |= 1U << sector % (LINE_BYTES / SECTOR_BYTES);
    }
}

void request_lines(const Request *request, CacheLines *lines)
{
    uint64_t latest = UINT64_MAX;
    lines->count = 0;
    FOR_EACH_LANE (lane, request->lanes) {
        uint64_t address = request->addresses[lane];
        uint64_t last = (address + request->size - 1) / SECTOR_BYTES;
        for (uint64_t sector = address / SECTOR_BYTES; sector <= last; sector++) {
            if (sector != latest) {
                add_sector(lines, latest = sector);
            }
        }
    }
}

unsigned lines_wavefronts(const CacheLines *lines)
{
    unsigned count = 0;
    uint64_t firsts[MAX_REQUEST_LINES];
    for (unsigned i = 0; i < lines->count; i++) {
        unsigned place = count;
        while (place > 0 && lines->numbers[i] - firsts[place - 1] + LINES_TOGETHER - 1 >=
                                2 * LINES_TOGETHER - 1) {
            place--;
        }
        if (place == 0) {
            firsts[count++] = lines->numbers[i];
        }
    }
    return count;
}

unsigned request_distinct(const Request *request)
{
    uint64_t seen[WARP_LANES];
    unsigned count = 0;
    FOR_EACH_LANE (lane, request->lanes) {
        if (!is_listed(seen, count, request->addresses[lane])) {
            seen[count++] = request->addresses[lane];
        }
    }
    return count;
}
