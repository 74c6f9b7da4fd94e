/*
 * Overwrites what kernels have written, as soon as each launch ends. If a program's outputs are the
 * same for all that, they owe nothing to its kernels. A copy, or a constant that is the same for
 * other inputs, is no work, and is left alone.
 */
#ifndef KERNVET_VGPU_CHECKERS_SPOIL_H
#define KERNVET_VGPU_CHECKERS_SPOIL_H

#include "base/arena.h"
#include "contract/device.h"
#include "vgpu/checkers/ledger.h"

enum { MAX_REHEARSED = 1024 };

/* Starts as all zeros. */
typedef struct {
    Arena arena;
    Digest *known; /* of whatever an allocation has held when a launch began */
    size_t known_count;
    Digest rehearsed[MAX_REHEARSED];
    DigestKey rehearsal_key; /* the digests outlast their call, and so must its key */
    size_t rehearsed_count;
} Spoiler;

void spoil_before_launch(Spoiler *spoiler, const Ledger *ledger, const DigestKey *key);

/* `has_read` says whether the launch read any global memory. */
void spoil_after_launch(Spoiler *spoiler, const Ledger *ledger, const DigestKey *key,
                        Spoiling spoiling, bool has_read);
void spoil_forget(Spoiler *spoiler);

#endif
