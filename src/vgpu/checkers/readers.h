/*
 * Everyone who has read some bytes since it was last written. A later write must be ordered after
 * each of them, so all are kept, in a chain that begins in their cell with the newest.
 *
 * Chains stay short because one link holds all the lanes of a warp that read together, and because
 * a barrier or a write that follows them all drops the whole chain. If the links of one allocation
 * still outgrow their budget, a chain keeps the readers that are farthest apart and is marked
 * STAMP_INCOMPLETE, so that a write there is never passed as checked.
 */
#ifndef KERNVET_VGPU_CHECKERS_READERS_H
#define KERNVET_VGPU_CHECKERS_READERS_H

#include "vgpu/checkers/shadow.h"

#include <stddef.h>

static inline Readers *readers_next(const Shadow *shadow, const Readers *readers)
{
    return readers->next ? &shadow->links.items[readers->next] : NULL;
}

void readers_release_links(Shadow *shadow, Readers *chain);

static inline void readers_clear(Shadow *shadow, Readers *chain)
{
    if (chain->next) {
        readers_release_links(shadow, chain);
    }
    *chain = (Readers){0};
}

/* Gives a copy of a chain's first link links of its own. */
void readers_unshare(Shadow *shadow, Readers *chain);

void readers_push(Shadow *shadow, Readers *chain, Stamp stamp, uint32_t lanes);

/* `stamp` is lane 0's. This read stands for those before `harmless_before`, which precede it. */
static inline void readers_add(Shadow *shadow, Readers *chain, Stamp stamp, uint32_t lanes,
                               uint32_t harmless_before)
{
    if (chain->stamp.time < harmless_before) {
        readers_clear(shadow, chain);
        chain->stamp = stamp;
        chain->lanes = lanes;
    } else if (chain->stamp.time == stamp.time && chain->stamp.thread == stamp.thread &&
               (chain->stamp.site & ~STAMP_SUMMARY) == stamp.site) {
        chain->lanes |= lanes;
    } else {
        readers_push(shadow, chain, stamp, lanes);
    }
}

#endif
