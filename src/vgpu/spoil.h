/*
 * Overwrites what kernels have written, as soon as each launch ends. If a program's outputs are the
 * same for all that, they owe nothing to its kernels.
 */
#ifndef KERNVET_VGPU_SPOIL_H
#define KERNVET_VGPU_SPOIL_H

#include "base/arena.h"
#include "vgpu/memory.h"
#include "vgpu/protocol.h"

/* Starts as all zeros. */
typedef struct {
    Arena arena;
    Digest *known; /* of whatever an allocation has held when a launch began */
    size_t known_count;
} Spoiler;

void spoil_before_launch(Spoiler *spoiler, const Memory *memory, const DigestKey *key);
void spoil_after_launch(const Spoiler *spoiler, const Memory *memory, const DigestKey *key,
                        Spoiling spoiling);
void spoil_forget(Spoiler *spoiler);

#endif
