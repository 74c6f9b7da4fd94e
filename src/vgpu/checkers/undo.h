/*
 * What global memory held before a launch, so that the launch can run again. A page is copied
 * before the first write to it. Each host thread has a Saver of its own, and they share one Undo.
 */
#ifndef KERNVET_VGPU_CHECKERS_UNDO_H
#define KERNVET_VGPU_CHECKERS_UNDO_H

#include "vgpu/checkers/map.h"
#include "vgpu/memory/memory.h"

enum { UNDO_PAGE_BYTES = 4096 };

/* Starts as all zeros. */
typedef struct {
    pthread_mutex_t lock;
    Map pages; /* by host address */
} Undo;

/* Starts as all zeros but for `undo`, which lasts no longer than any of its savers' arenas. */
typedef struct {
    Undo *undo;
    Arena *arena;
    Map known;          /* the pages that this thread has seen saved */
    const char *recent; /* and the last of them */
} Saver;

bool undo_save_pages(Saver *saver, Region *region, uint64_t offset, uint64_t size);

/* Before a write. False if the region's pages cannot be made. */
static inline bool undo_save(Saver *saver, Region *region, uint64_t offset, uint64_t size)
{
    uint64_t within = offset % UNDO_PAGE_BYTES;
    return (region->bytes + offset - within == saver->recent && within + size <= UNDO_PAGE_BYTES) ||
           undo_save_pages(saver, region, offset, size);
}

void undo_restore(const Undo *undo);

#endif
