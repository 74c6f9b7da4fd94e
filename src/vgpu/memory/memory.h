/*
 * Global memory. Every allocation has a slot of the address space to itself, so an address leads
 * to its allocation in one step, and an overrun lands in nothing rather than in a neighbour.
 */
#ifndef KERNVET_VGPU_MEMORY_MEMORY_H
#define KERNVET_VGPU_MEMORY_MEMORY_H

#include "contract/gpu_model.h"
#include "contract/observations.h"
#include "vgpu/checkers/shadow.h"

#include <stdatomic.h>

enum {
    SLOT_SHIFT = 28,
    SLOT_COUNT = (DEVICE_ADDRESS_END - DEVICE_ADDRESS_START) >> SLOT_SHIFT,
    MEMORY_PADDING = 256, /* vector loads may read this far past the bytes that they want */
};

typedef enum {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_MANAGED,
    REGION_VARIABLE,
    REGION_CONSTANT,
    REGION_RESERVED, /* addresses only, until memory_set_window puts memory behind some */
} RegionKind;

typedef struct Instruction Instruction;

typedef struct {
    /* What may be touched: the whole allocation, or the buffer that is being watched inside it. */
    uint64_t address;
    uint64_t size;
    char *bytes;
    bool watched; /* one of the judge's buffers, during a call */
    bool read_only;
    bool freed;
    bool on_heap; /* from a kernel's malloc */
    RegionKind kind;
    struct {
        uint64_t address;
        uint64_t size;
        char *bytes;
        uint64_t file_offset; /* in the shared file, if the host can map it */
    } whole;
    struct { /* in PyTorch's allocator: see checkers/recycling.h */
        uint64_t stream;
        uint64_t serial;   /* 0 if it can have replaced no other tensor */
        uint64_t recorded; /* a bit for each stream's clock */
    } cached;
    char name[64];
    _Atomic(const Instruction *) last_store;
    uint8_t *touches; /* TOUCH_ flags for each byte, or NULL */
    Shadow shadow;
    Taint *taints; /* for each byte, as of the stretch `traced_in`; or NULL */
    uint64_t traced_in;
    uint64_t born_in;
    uint64_t digested_in; /* the stretch in which a Spoiler last saw it; 0 once it has changed */
} Region;

typedef struct {
    Region **slots;
    size_t next_slot;
    uint64_t used;
    uint64_t limit;
    uint8_t fill;    /* what fresh memory holds */
    bool has_mapped; /* some region is, or was, pinned or managed */
    int shared_file; /* backs pinned and managed memory */
    uint64_t shared_file_used;
    uint64_t stretch; /* changes whenever the judge starts or stops watching */
} Memory;

void memory_init(Memory *memory, uint64_t limit, int shared_file, uint64_t shared_file_used);
void memory_destroy(Memory *memory);

/* The memory owns the region. NULL when it is full. */
Region *memory_allocate(Memory *memory, RegionKind kind, uint64_t size, const char *name);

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

static inline bool range_holds(uint64_t range_size, uint64_t offset, uint64_t size)
{
    return offset <= range_size && size <= range_size - offset;
}

static inline bool region_holds(const Region *region, uint64_t address, uint64_t size)
{
    return region && range_holds(region->size, address - region->address, size);
}

/* Restricts accesses to a part of the allocation. False if that part is not inside it. */
bool region_narrow(Region *region, uint64_t address, uint64_t size);

/* "at byte 1028 of y, which has 1028 bytes" */
void memory_describe(const Memory *memory, uint64_t address, char *text, size_t size);

#endif
