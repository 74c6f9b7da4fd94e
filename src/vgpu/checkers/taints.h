/*
 * The taints of global memory (flow.h). Most allocations have one taint in one span of bytes and
 * none elsewhere: an input, a fresh buffer, or one that is being filled from its start. They are
 * kept as just that, and get a Taint for each byte only when something else happens to them.
 */
#ifndef KERNVET_VGPU_CHECKERS_TAINTS_H
#define KERNVET_VGPU_CHECKERS_TAINTS_H

#include "vgpu/checkers/ledger.h"

/* Those of the current stretch. Ranges below count from the start of the region. */
RegionTaints *taints_of(const Ledger *ledger, const Region *region);

/* A Taint for each byte, whose pages are still to be made. */
Pages *taints_spell_out(const Ledger *ledger, const Region *region);
Taint *taints_of_bytes(const Ledger *ledger, const Region *region, AddressRange range);

void taints_set(const Ledger *ledger, const Region *region, AddressRange range, Taint taint);
void taints_copy(const Ledger *ledger, const Region *to, uint64_t offset, const Region *from,
                 AddressRange range);

/* These change no taint, so several host threads may ask at once. */
Taint taints_union(RegionTaints *taints, AddressRange range);
void taints_read(RegionTaints *taints, AddressRange range, Taint *into);

static inline bool taints_may_be_unset(const RegionTaints *taints)
{
    return taints->each.bytes || (taints->span.size > 0 && (taints->taint & TAINT_UNSET));
}

/* Whether every byte has the same one, which is then `taints->taint`. */
static inline bool taints_are_uniform(const RegionTaints *taints, const Region *region)
{
    return !taints->each.bytes && (taints->taint == 0 || taints->span.size == region->size);
}

static inline void taints_fill(Taint *memory, uint64_t count, Taint taint)
{
    for (uint64_t i = 0; i < count; i++) {
        memory[i] = taint;
    }
}

#endif
