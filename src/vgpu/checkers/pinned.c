#include "vgpu/checkers/pinned.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool overlap(AddressRange left, AddressRange right)
{
    return left.address - right.address < right.size || right.address - left.address < left.size;
}

/* NULL once it is freed. */
static const char *bytes_of(const Pinned *pinned, AddressRange range)
{
    const Region *region = memory_region(pinned->memory, range.address);
    if (!region_holds(region, range.address, range.size)) {
        return NULL;
    }
    return region->bytes + (range.address - region->address);
}

/* A later use in the same stream outlasts an earlier one. */
static PinnedUse *find_like(Pinned *pinned, const PinnedUse *use, bool is_source)
{
    for (size_t i = 0; i < pinned->count; i++) {
        PinnedUse *other = &pinned->uses[i];
        if (memcmp(&other->range, &use->range, sizeof use->range) == 0 &&
            other->operation.stream == use->operation.stream &&
            other->operation.program == use->operation.program && !other->source == !is_source) {
            return other;
        }
    }
    return NULL;
}

void pinned_add(Pinned *pinned, AddressRange range, bool is_source)
{
    PinnedUse use = {range, *timeline_current(pinned->timeline), NULL};
    PinnedUse *earlier = find_like(pinned, &use, is_source);
    const char *bytes = bytes_of(pinned, range);
    if (earlier) {
        earlier->operation = use.operation;
    } else if (pinned->count == MAX_PINNED_USES) {
        pinned->is_incomplete = true;
    } else if (bytes && range.size > 0) {
        if (!pinned->uses) {
            pinned->uses = allocate_zeroed(MAX_PINNED_USES * sizeof *pinned->uses);
        }
        use.source = is_source ? memcpy(allocate_zeroed(range.size), bytes, range.size) : NULL;
        pinned->uses[pinned->count++] = use;
    }
}

static const char *source_within(const Pinned *pinned, const PinnedUse *use, AddressRange range)
{
    return use->source && overlap(use->range, range) ? bytes_of(pinned, use->range) : NULL;
}

bool pinned_check(Pinned *pinned, AddressRange range, Error *error)
{
    for (const PinnedUse *use = pinned->uses; use < pinned->uses + pinned->count; use++) {
        const char *bytes = source_within(pinned, use, range);
        if (!bytes || memcmp(bytes, use->source, use->range.size) == 0) {
            continue;
        }
        uint64_t first = 0;
        while (first + 1 < use->range.size && bytes[first] == use->source[first]) {
            first++;
        }
        char place[256];
        memory_describe(pinned->memory, use->range.address + first, place, sizeof place);
        return error_set(error, ERROR_CANDIDATE,
                         "the host makes a change %s, without waiting for the asynchronous copy "
                         "that reads there; synchronize with its stream first",
                         place);
    }
    return true;
}

void pinned_refresh(Pinned *pinned, AddressRange range)
{
    for (size_t i = 0; i < pinned->count; i++) {
        const char *bytes = source_within(pinned, &pinned->uses[i], range);
        if (bytes) {
            memcpy(pinned->uses[i].source, bytes, pinned->uses[i].range.size);
        }
    }
}

void pinned_retire(Pinned *pinned)
{
    size_t kept = 0;
    for (size_t i = 0; i < pinned->count; i++) {
        PinnedUse use = pinned->uses[i];
        if (bytes_of(pinned, use.range) &&
            !timeline_host_has_waited(pinned->timeline, &use.operation)) {
            pinned->uses[kept++] = use;
        } else {
            free(use.source);
        }
    }
    pinned->count = kept;
}

void pinned_forget(Pinned *pinned)
{
    for (size_t i = 0; i < pinned->count; i++) {
        free(pinned->uses[i].source);
    }
    free(pinned->uses);
    *pinned = (Pinned){.memory = pinned->memory, .timeline = pinned->timeline};
}

size_t pinned_list(const Pinned *pinned, AddressRange ranges[MAX_PINNED_USES])
{
    size_t count = 0;
    for (size_t i = 0; i < pinned->count; i++) {
        if (!pinned->uses[i].source) {
            ranges[count++] = pinned->uses[i].range;
        }
    }
    return count;
}

static bool may_signal(const Program *program)
{
    bool signals = false;
    for (size_t i = 0; program && i < program->length; i++) {
        const PtxInstruction *source = program->code[i].source;
        for (size_t j = 1; j < source->word_count; j++) {
            signals |=
                text_equal(source->words[j], "sys") || text_equal(source->words[j], "volatile");
        }
    }
    return signals;
}

bool pinned_is_signalled(const Pinned *pinned, uint64_t address)
{
    for (size_t i = 0; i < pinned->count; i++) {
        const PinnedUse *use = &pinned->uses[i];
        if (overlap(use->range, (AddressRange){address, 1}) && may_signal(use->operation.program)) {
            return true;
        }
    }
    return false;
}

void pinned_open_page(Pinned *pinned, uint64_t address)
{
    uint64_t size = (uint64_t)getpagesize();
    AddressRange page = {address - address % size, size};
    for (size_t i = 0; i < pinned->count; i++) {
        pinned->is_incomplete |= !pinned->uses[i].source && overlap(pinned->uses[i].range, page);
    }
}
