/*
 * Traffic through pinned and managed memory, which the host reads and writes without any call.
 * Comparing that memory before and after each piece of device work shows who changed it.
 */
#ifndef KERNVET_VGPU_CHECKERS_MAPPED_H
#define KERNVET_VGPU_CHECKERS_MAPPED_H

#include "base/arena.h"
#include "vgpu/memory/memory.h"

typedef struct {
    uint64_t address;
    uint64_t size;
    char *bytes;
} Snapshot;

/* Starts as all zeros. */
typedef struct {
    Snapshot *snapshots; /* in the arena; their bytes are not */
    size_t count;
    Arena arena;
} MappedMemory;

/* The bytes, in whole words, that have changed since the last look. A new region has none. */
uint64_t mapped_look(MappedMemory *mapped, const Memory *memory);
void mapped_forget(MappedMemory *mapped);

#endif
