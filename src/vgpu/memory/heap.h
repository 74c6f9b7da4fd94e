/*
 * The heap that a kernel's malloc draws on has a fixed size, and gives NULL beyond it.
 *
 * Warps take turns here, but on a GPU all that are resident hold their memory at once. So what a
 * warp frees stays in its seat, for itself and for the warps of later blocks that take its place,
 * until the launch ends or another warp has been refused.
 */
#ifndef KERNVET_VGPU_MEMORY_HEAP_H
#define KERNVET_VGPU_MEMORY_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as all zeros but for its size. */
typedef struct {
    uint64_t size;
    uint64_t taken; /* with what the seats hold */
    uint64_t *seats;
    size_t seat_count;
    bool is_in_use;   /* so its size is settled */
    bool has_refused; /* in the latest launch */
} Heap;

/* `seat_count` is how many warps can be resident. */
void heap_begin_launch(Heap *heap, size_t seat_count);
void heap_end_launch(Heap *heap);

/* `warp` is its number in the whole grid. */
bool heap_take(Heap *heap, uint64_t warp, uint64_t size);
void heap_give_back(Heap *heap, uint64_t warp, uint64_t size);

#endif
