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
enum { SLOT_MARGIN = 1 << 24, ALLOCATION_ALIGNMENT = 256 };

void memory_init(Memory *memory, uint64_t limit, int shared_file, uint64_t shared_file_used)
{
    *memory = (Memory){
        .slots = allocate_zeroed(SLOT_COUNT * sizeof(Region *)),
        .limit = limit,
        .fill = 0xff,
        .shared_file = shared_file,
        .shared_file_used = shared_file_used,
    };
}

static size_t slots_for(uint64_t size)
{
    return (size_t)((size + 2ULL * SLOT_MARGIN) >> SLOT_SHIFT) + 1;
}

/* Forgets the freed region that occupies a slot. */
static void clear_slot(Memory *memory, size_t slot)
{
    Region *region = memory->slots[slot];
    if (!region) {
        return;
    }
    size_t first = (size_t)((region->whole.address - DEVICE_ADDRESS_START) >> SLOT_SHIFT);
    memset(&memory->slots[first], 0, slots_for(region->whole.size) * sizeof(Region *));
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

static size_t mapped_size(uint64_t size)
{
    return roundup(size + MEMORY_PADDING, (size_t)getpagesize());
}

static char *obtain_bytes(Memory *memory, RegionKind kind, uint64_t size)
{
    if (kind == REGION_RESERVED) {
        void *pages = mmap(NULL, mapped_size(size), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return pages == MAP_FAILED ? NULL : pages;
    }
    if (!host_can_map(kind)) {
        return aligned_alloc(ALLOCATION_ALIGNMENT,
                             roundup(size + MEMORY_PADDING, ALLOCATION_ALIGNMENT));
    }
    void *bytes = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED,
                       memory->shared_file, (off_t)memory->shared_file_used);
    memory->shared_file_used += mapped_size(size);
    return bytes == MAP_FAILED ? NULL : bytes;
}

Region *memory_allocate(Memory *memory, RegionKind kind, uint64_t size, const char *name)
{
    size_t first = 0;
    uint64_t backed = kind == REGION_RESERVED ? 0 : size;
    if (backed > memory->limit - memory->used || size > DEVICE_ADDRESS_END ||
        !find_slots(memory, slots_for(size), &first)) {
        return NULL;
    }
    uint64_t file_offset = memory->shared_file_used;
    char *bytes = obtain_bytes(memory, kind, size);
    if (!bytes) {
        return NULL;
    }
    memset(bytes, memory->fill, backed);
    memory->used += backed;
    memory->has_mapped |= host_can_map(kind);
    uint64_t address = DEVICE_ADDRESS_START + ((uint64_t)first << SLOT_SHIFT) + SLOT_MARGIN;
    Region *region = allocate_zeroed(sizeof *region);
    *region = (Region){
        .kind = kind, .born_in = memory->stretch, .whole = {address, size, bytes, file_offset}};
    text_copy(region->name, sizeof region->name, name);
    region_narrow(region, address, backed);
    for (size_t slot = first; slot < first + slots_for(size); slot++) {
        clear_slot(memory, slot);
        memory->slots[slot] = region;
    }
    return region;
}

void memory_release(Memory *memory, Region *region)
{
    if (host_can_map(region->kind)) {
        size_t size = mapped_size(region->whole.size);
        munmap(region->whole.bytes, size);
        fallocate(memory->shared_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)region->whole.file_offset, (off_t)size);
    } else if (region->kind == REGION_RESERVED) {
        munmap(region->whole.bytes, mapped_size(region->whole.size));
    } else {
        free(region->whole.bytes);
    }
    memory->used -= region->kind == REGION_RESERVED ? region->size : region->whole.size;
    region_narrow(region, region->whole.address, 0);
    region->freed = true;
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
    char *new = region->whole.bytes + (address - region->whole.address);
    if (size > memory->limit - memory->used + region->size ||
        mprotect(new, size, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    change_outside(memory, new, new + size, old, old + region->size, true);
    change_outside(memory, old, old + region->size, new, new + size, false);
    memory->used += size - region->size;
    return region_narrow(region, address, size);
}

bool region_narrow(Region *region, uint64_t address, uint64_t size)
{
    uint64_t offset = address - region->whole.address;
    if (region->freed || !range_holds(region->whole.size, offset, size)) {
        return false;
    }
    region->address = address;
    region->size = size;
    region->bytes = region->whole.bytes + offset;
    free(region->touches);
    free(region->taints);
    region->touches = NULL;
    region->taints = NULL;
    shadow_free(&region->shadow);
    return true;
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
