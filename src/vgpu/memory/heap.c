#include "vgpu/memory/heap.h"

#include "base/arena.h"

#include <stdlib.h>
#include <sys/param.h>

enum { HEAP_ALIGNMENT = 16 };

void heap_begin_launch(Heap *heap, size_t seat_count)
{
    heap->seat_count = seat_count;
    heap->has_refused = false;
}

void heap_end_launch(Heap *heap)
{
    for (size_t i = 0; heap->seats && i < heap->seat_count; i++) {
        heap->taken -= heap->seats[i];
    }
    free(heap->seats);
    heap->seats = NULL;
}

static uint64_t *seat_of(Heap *heap, uint64_t warp)
{
    if (!heap->seats) {
        heap->seats = allocate_zeroed(heap->seat_count * sizeof *heap->seats);
    }
    return &heap->seats[warp % heap->seat_count];
}

bool heap_take(Heap *heap, uint64_t warp, uint64_t size)
{
    uint64_t *seat = seat_of(heap, warp);
    uint64_t bytes = size > heap->size ? size : roundup(size, HEAP_ALIGNMENT);
    uint64_t reused = MIN(*seat, bytes);
    heap->is_in_use = true;
    if (bytes - reused > heap->size - heap->taken) {
        heap->has_refused = true;
        heap_end_launch(heap); /* a warp that tries again finds that the others have gone on */
        return false;
    }
    *seat -= reused;
    heap->taken += bytes - reused;
    return true;
}

void heap_give_back(Heap *heap, uint64_t warp, uint64_t size)
{
    *seat_of(heap, warp) += roundup(size, HEAP_ALIGNMENT);
}
