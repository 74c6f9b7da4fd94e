/*
 * Global memory. The device's address space is cut into slots, and every allocation, a Region, has
 * one or more to itself. So an address leads to its allocation in one step, and an overrun lands in
 * nothing rather than in a neighbour.
 *
 * An allocation only reserves addresses. Its bytes are made when they are first touched (pages.h):
 * all at once, or page by page if the memory is sparse and the allocation is large. So whoever uses
 * `bytes` calls region_reach first.
 */
#ifndef KERNVET_VGPU_MEMORY_MEMORY_H
#define KERNVET_VGPU_MEMORY_MEMORY_H

#include "contract/gpu_model.h"
#include "vgpu/memory/computed.h"
#include "vgpu/memory/pages.h"
#include "vgpu/memory/pool.h"

enum {
    SLOT_SHIFT = 28,
    SLOT_COUNT = (DEVICE_ADDRESS_END - DEVICE_ADDRESS_START) >> SLOT_SHIFT,

};

typedef struct Instruction Instruction;

typedef struct Region Region;

struct Region {
    /* What may be touched: the whole allocation, or the buffer that is being watched inside it. */
    uint64_t address;
    uint64_t size;
    char *bytes;
    bool watched; /* one of the judge's buffers, during a call */
    bool read_only;
    bool freed;
    bool on_heap; /* from a kernel's malloc */
    RegionKind kind;
    uint32_t slot; /* its first */
    Pages pages;   /* of the whole allocation */
    struct {
        uint64_t address;
        uint64_t size;
        uint64_t file_offset; /* in the shared file, if the host can map it or it is pooled */
    } whole;
    char name[64];
    uint64_t born_in; /* a stretch */
    Computed computed;
    Region *older; /* among those that are not freed */
    Region *newer;
    _Atomic(const Instruction *)
        last_store; /* host threads write it, so it lies far from `bytes` */
};

typedef struct {
    Region **slots;
    size_t next_slot;
    Region *newest;
    Budget budget;
    bool sparse;     /* the budget is charged for pages as they are made, not for allocations */
    uint8_t fill;    /* what fresh memory holds */
    bool has_mapped; /* some region is, or was, pinned or managed */
    int shared_file; /* backs pinned and managed memory */
    uint64_t shared_file_used;
    Pool *pool;       /* or NULL */
    uint64_t stretch; /* changes whenever the judge starts or stops watching */
    /* Hears that a region was narrowed or freed, so that what it knows of the bytes is void. */
    void (*on_change)(void *listener, const Region *region);
    void *listener;
} Memory;

void memory_init(Memory *memory, uint64_t limit, bool sparse, int shared_file);
void memory_destroy(Memory *memory);

/* Before any allocation. Large ones of device memory then lie in a pool, if one can be made. */
void memory_add_pool(Memory *memory);

/* The memory owns the region. NULL when it is full. */
Region *memory_allocate(Memory *memory, RegionKind kind, uint64_t size, const char *name);

/* Likewise an allocation, of what a range of the pool holds. NULL also if no block has that. */
Region *memory_adopt(Memory *memory, AddressRange place, const char *name);

/* The region stays, with no size, to explain a later use, until its slot comes round again. */
void memory_release(Memory *memory, Region *region);

/* Of a reserved range. Bytes that stay accessible keep their values. False when memory is full. */
bool memory_set_window(Memory *memory, Region *region, uint64_t address, uint64_t size);

/* The region that an address is in or near, or NULL. */
static inline Region *memory_region(const Memory *memory, uint64_t address)
{
    uint64_t slot = (address - DEVICE_ADDRESS_START) >> SLOT_SHIFT;
    return slot < SLOT_COUNT ? memory->slots[slot] : NULL;
}

/* Whether the host has it in its own address space. */
static inline bool region_is_mapped(const Region *region)
{
    return region && (region->kind == REGION_PINNED || region->kind == REGION_MANAGED);
}

static inline bool region_holds(const Region *region, uint64_t address, uint64_t size)
{
    return region && range_holds(region->size, address - region->address, size);
}

/* Where the part that may be touched lies among the pages. */
static inline AddressRange region_window(const Region *region)
{
    return (AddressRange){region->address - region->whole.address, region->size};
}

/* Makes the pages of some bytes that the region holds. False when memory is full. */
static inline bool region_reach(Region *region, uint64_t offset, uint64_t size)
{
    return pages_are_all_made(&region->pages) ||
           pages_make(&region->pages, region_window(region).address + offset, size);
}

/* Says why region_reach has failed. */
void memory_explain_full(const Memory *memory, const Region *region, Error *error);

/* Sets bytes to a pattern of four, without making the pages of a large range. */
void region_fill(Region *region, uint64_t offset, uint64_t size, uint32_t pattern);

/* Restricts accesses to a part of the allocation. False if that part is not inside it. */
bool memory_narrow(Memory *memory, Region *region, uint64_t address, uint64_t size);

/* Whether an address lies so far before a huge region as only a signed 32-bit wrap explains. */
bool memory_is_wrap(const Memory *memory, uint64_t address);

/* "at byte 1028 of y, which has 1028 bytes" */
void memory_describe(const Memory *memory, uint64_t address, char *text, size_t size);

#endif
