/* The waivers that a device has been given, and which of them have been needed. */
#ifndef KERNVET_VGPU_EXEC_WAIVERS_H
#define KERNVET_VGPU_EXEC_WAIVERS_H

#include "contract/waiver.h"
#include "vgpu/ir/program.h"

#include <stdatomic.h>

typedef struct Waivers {
    Waiver items[MAX_WAIVERS];
    atomic_bool used[MAX_WAIVERS];
    size_t count;
} Waivers;

/* Whether such a finding there is to be passed over. Either pointer may be NULL. */
static inline bool waivers_excuse(Waivers *waivers, FindingKind kind,
                                  const Instruction *instruction)
{
    const PtxLocation *location = instruction ? instruction->source->location : NULL;
    for (size_t i = 0; waivers && location && location->file && i < waivers->count; i++) {
        if (waiver_covers(&waivers->items[i], kind, location->file, location->line)) {
            atomic_store_explicit(&waivers->used[i], true, memory_order_relaxed);
            return true;
        }
    }
    return false;
}

#endif
