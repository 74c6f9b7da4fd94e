/*
 * What the checkers know of each allocation. Global memory itself holds none of it. A record is
 * made when it is first wanted, and its arrays cost only as much as is touched of them.
 */
#ifndef KERNVET_VGPU_CHECKERS_LEDGER_H
#define KERNVET_VGPU_CHECKERS_LEDGER_H

#include "vgpu/checkers/shadow.h"
#include "vgpu/memory/memory.h"

/* In PyTorch's allocator: see recycling.h. */
typedef struct {
    uint64_t stream;
    uint64_t serial;   /* 0 if it can have replaced no other tensor */
    uint64_t recorded; /* a bit for each stream's clock */
} CachedTensor;

/* See taints.h. */
typedef struct {
    uint64_t stretch;  /* in which they were followed; 0 for none */
    AddressRange span; /* whose bytes have `taint`, while the others have none */
    Taint taint;
    Pages each; /* if it has bytes, a Taint for each byte instead */
} RegionTaints;

static inline void ledger_forget_taints(RegionTaints *taints)
{
    pages_destroy(&taints->each);
    taints->stretch = 0;
}

/* The arrays are for the part of the region that may be touched, and go when that changes. */
typedef struct {
    Shadow shadow;
    Pages touches; /* TOUCH_ flags for each byte, if it is watched; else it has no bytes */
    RegionTaints taints;
    uint64_t digested_in; /* the stretch in which a Spoiler last saw it; 0 once it has changed */
    CachedTensor cached;
} Record;

typedef struct {
    Memory *memory;
    Record **records; /* by the first slot of the region */
    uint64_t largest_followed;
} Ledger;

/* If not, all its bytes count as initialised, and a copy that follows all other work is not noted.
 */
static inline bool ledger_follows(const Ledger *ledger, const Region *region)
{
    return region->size <= ledger->largest_followed;
}

/* Listens to the memory, which must be destroyed first. */
void ledger_init(Ledger *ledger, Memory *memory);
void ledger_destroy(Ledger *ledger);

Record *ledger_add(const Ledger *ledger, const Region *region);

static inline Record *ledger_record(const Ledger *ledger, const Region *region)
{
    Record *record = ledger->records[region->slot];
    return record ? record : ledger_add(ledger, region);
}

/* Makes an array with `size` bytes, paged as the region is. Ends the process without memory. */
void ledger_create_array(const Ledger *ledger, Pages *array, const Region *region, uint64_t size,
                         uint32_t pattern);

#endif
