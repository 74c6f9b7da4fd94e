#include "vgpu/memory/memory.h"

#include "base/arena.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Allocations start this far into their slot, so that an underrun is still attributed to them. */
enum { SLOT_MARGIN = 1 << 24 };

void memory_init(Memory *memory, uint64_t limit, bool sparse, int shared_file)
{
    *memory = (Memory){
        .slots = allocate_zeroed(SLOT_COUNT * sizeof(Region *)),
        .budget.limit = limit,
        .sparse = sparse,
        .fill = 0xff,
        .shared_file = shared_file,
        .shared_file_used = VGPU_STAGING_BYTES,
    };
}

void memory_add_pool(Memory *memory)
{
    memory->pool = pool_create(memory->shared_file, memory->budget.limit);
    memory->shared_file_used = VGPU_POOL_START + VGPU_POOL_BYTES;
}

/* A signed index that wraps falls short of the start by no more than the size. */
static uint64_t margin_before(uint64_t size)
{
    return SLOT_MARGIN + (size > INT32_MAX ? roundup(size, 1ULL << SLOT_SHIFT) : 0);
}

static size_t slots_for(uint64_t size)
{
    return (size_t)((margin_before(size) + size + SLOT_MARGIN) >> SLOT_SHIFT) + 1;
}

/* Forgets the freed region that occupies a slot. */
static void clear_slot(Memory *memory, size_t slot)
{
    Region *region = memory->slots[slot];
    if (!region) {
        return;
    }
    memset(&memory->slots[region->slot], 0, slots_for(region->whole.size) * sizeof(Region *));
    free(region);
}

void memory_destroy(Memory *memory)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        if (memory->slots[slot] && !memory->slots[slot]->freed) {
            memory_release(memory, memory->slots[slot]);
        }
        clear_slot(memory, slot);
    }
    free(memory->slots);
    pool_destroy(memory->pool);
}

/* Goes round the address space, so that a freed address stays invalid for as long as possible. */
static bool find_slots(Memory *memory, size_t count, size_t *first)
{
    size_t run = 0;
    for (size_t tried = 0; tried < SLOT_COUNT + count && run < count; tried++) {
        if (memory->next_slot == SLOT_COUNT) {
            memory->next_slot = run = 0;
        }
        const Region *region = memory->slots[memory->next_slot++];
        run = !region || region->freed ? run + 1 : 0;
    }
    *first = memory->next_slot - count;
    return run == count;
}

static bool host_can_map(RegionKind kind)
{
    return kind == REGION_PINNED || kind == REGION_MANAGED;
}

static bool is_charged_by_page(const Memory *memory, RegionKind kind)
{
    return memory->sparse && kind == REGION_DEVICE;
}

static size_t mapped_size(uint64_t size)
{
    return roundup(size + MEMORY_PADDING, (size_t)getpagesize());
}

/* What the host can map, and a reserved range's window, are there from the start. */
static bool obtain_bytes(Memory *memory, Region *region)
{
    uint64_t size = region->whole.size;
    void *bytes = NULL;
    if (region->kind == REGION_RESERVED) {
        bytes = mmap(NULL, mapped_size(size), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } else if (host_can_map(region->kind)) {
        bytes = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED,
                     memory->shared_file, (off_t)memory->shared_file_used);
        memory->shared_file_used += mapped_size(size);
    } else {
        bool by_page = is_charged_by_page(memory, region->kind);
        return pages_create(&region->pages, size, by_page && size > LARGE_RANGE,
                            memory->fill * 0x01010101U, by_page ? &memory->budget : NULL);
    }
    if (bytes != MAP_FAILED && host_can_map(region->kind)) {
        memset(bytes, memory->fill, size);
    }
    region->pages = (Pages){.bytes = bytes, .size = size};
    return bytes != MAP_FAILED;
}

static void enter_region(Memory *memory, Region *region)
{
    for (size_t i = 0; i < slots_for(region->whole.size); i++) {
        clear_slot(memory, region->slot + i);
        memory->slots[region->slot + i] = region;
    }
    region->older = memory->newest;
    if (memory->newest) {
        memory->newest->newer = region;
    }
    memory->newest = region;
}

/* `place` is in the pool, and the region becomes a user of it; or else it is 0. */
static Region *add_region(Memory *memory, RegionKind kind, uint64_t size, uint64_t place,
                          const char *name)
{
    size_t first = 0;
    uint64_t accessible = kind == REGION_RESERVED ? 0 : size;
    uint64_t charged = is_charged_by_page(memory, kind) ? 0 : accessible;
    if (charged > memory->budget.limit - memory->budget.used || size > DEVICE_ADDRESS_END ||
        !find_slots(memory, slots_for(size), &first)) {
        return NULL;
    }
    uint64_t address = DEVICE_ADDRESS_START + ((uint64_t)first << SLOT_SHIFT) + margin_before(size);
    Region *region = allocate_zeroed(sizeof *region);
    *region = (Region){.address = address,
                       .size = accessible,
                       .kind = kind,
                       .slot = (uint32_t)first,
                       .born_in = memory->stretch,
                       .whole = {address, size, place ? place : memory->shared_file_used}};
    if (place) {
        pool_hold(memory->pool, place);
        pages_create_in(&region->pages, pool_bytes(memory->pool, (AddressRange){place, size}), size,
                        memory->fill * 0x01010101U);
    } else if (!obtain_bytes(memory, region)) {
        free(region);
        return NULL;
    }
    region->bytes = region->pages.bytes;
    text_copy(region->name, sizeof region->name, name);
    memory->budget.used += charged;
    memory->has_mapped |= host_can_map(kind);
    enter_region(memory, region);
    return region;
}

Region *memory_allocate(Memory *memory, RegionKind kind, uint64_t size, const char *name)
{
    bool is_pooled = memory->pool && kind == REGION_DEVICE && size >= VGPU_SMALLEST_POOLED &&
                     size <= memory->budget.limit - memory->budget.used;
    uint64_t place = is_pooled ? pool_take(memory->pool, size) : 0;
    Region *region = add_region(memory, kind, size, place, name);
    if (place) {
        pool_drop(memory->pool, place);
    }
    return region;
}

Region *memory_adopt(Memory *memory, AddressRange place, const char *name)
{
    AddressRange padded = {place.address, MIN(place.size, VGPU_POOL_BYTES) + MEMORY_PADDING};
    Region *region = pool_bytes(memory->pool, padded)
                         ? add_region(memory, REGION_DEVICE, place.size, place.address, name)
                         : NULL;
    if (region) {
        pages_make_around(&region->pages, (AddressRange){0, place.size});
    }
    return region;
}

static void announce_change(const Memory *memory, const Region *region)
{
    if (memory->on_change) {
        memory->on_change(memory->listener, region);
    }
}

void memory_release(Memory *memory, Region *region)
{
    if (host_can_map(region->kind)) {
        size_t size = mapped_size(region->whole.size);
        munmap(region->pages.bytes, size);
        fallocate(memory->shared_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)region->whole.file_offset, (off_t)size);
    } else if (region->kind == REGION_RESERVED) {
        munmap(region->pages.bytes, mapped_size(region->whole.size));
    } else {
        if (region->pages.is_lent) {
            pool_drop(memory->pool, region->whole.file_offset);
        }
        pages_destroy(&region->pages);
    }
    if (!is_charged_by_page(memory, region->kind)) {
        memory->budget.used -= region->kind == REGION_RESERVED ? region->size : region->whole.size;
    }
    if (region->older) {
        region->older->newer = region->newer;
    }
    *(region->newer ? &region->newer->older : &memory->newest) = region->older;
    region->address = region->whole.address;
    region->size = 0;
    region->freed = true;
    computed_reset(&region->computed);
    announce_change(memory, region);
}

/* Fills, or else gives back, the pages of one window that are not in another. */
static void change_outside(const Memory *memory, char *start, char *end, char *other_start,
                           char *other_end, bool fill)
{
    char *parts[2][2] = {{start, MIN(end, other_start)}, {MAX(start, other_end), end}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t size = (size_t)MAX(parts[i][1] - parts[i][0], 0);
        if (fill) {
            memset(parts[i][0], memory->fill, size);
        } else {
            madvise(parts[i][0], size, MADV_DONTNEED);
            mprotect(parts[i][0], size, PROT_READ);
        }
    }
}

bool memory_set_window(Memory *memory, Region *region, uint64_t address, uint64_t size)
{
    char *old = region->bytes;
    char *new = region->pages.bytes + (address - region->whole.address);
    if (size > memory->budget.limit - memory->budget.used + region->size ||
        mprotect(new, size, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    change_outside(memory, new, new + size, old, old + region->size, true);
    change_outside(memory, old, old + region->size, new, new + size, false);
    memory->budget.used += size - region->size;
    region->address = address;
    region->size = size;
    region->bytes = new;
    return true;
}

bool memory_narrow(Memory *memory, Region *region, uint64_t address, uint64_t size)
{
    uint64_t offset = address - region->whole.address;
    if (region->freed || !range_holds(region->whole.size, offset, size)) {
        return false;
    }
    region->address = address;
    region->size = size;
    region->bytes = region->pages.bytes + offset;
    announce_change(memory, region);
    return true;
}

bool memory_is_wrap(const Memory *memory, uint64_t address)
{
    const Region *region = memory_region(memory, address);
    return region && !region->freed && address + SLOT_MARGIN < region->whole.address;
}

void memory_describe(const Memory *memory, uint64_t address, char *text, size_t size)
{
    const Region *region = memory_region(memory, address);
    if (!region) {
        text_format(text, size, "at address %#" PRIx64 ", which is not device memory", address);
    } else if (region->freed) {
        text_format(text, size, "in %s, which was freed", region->name);
    } else {
        text_format(text, size, "at byte %" PRId64 " of %s, which has %" PRIu64 " bytes",
                    (int64_t)(address - region->address), region->name, region->size);
    }
}

void memory_explain_full(const Memory *memory, const Region *region, Error *error)
{
    error_format(error, ERROR_LIMIT,
                 "the virtual GPU has no memory for more of %s, with %" PRIu64 " of its %" PRIu64
                 " bytes in use (see --memory)",
                 region->name, (uint64_t)memory->budget.used, memory->budget.limit);
}

void region_fill(Region *region, uint64_t offset, uint64_t size, uint32_t pattern)
{
    pages_cover(
        &region->pages,
        (Layer){.start = region_window(region).address + offset, .size = size, .pattern = pattern});
}
