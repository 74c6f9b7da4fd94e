/*
 * An array of bytes that costs only as much as is touched of it. It is contiguous in the host's
 * address space, so code that has made its pages uses plain pointers. Until a page is made, what it
 * holds is only described, by a list of layers that are applied to it in order. An array that is
 * not paged is one page, of whatever size.
 */
#ifndef KERNVET_VGPU_MEMORY_PAGES_H
#define KERNVET_VGPU_MEMORY_PAGES_H

#include "base/arena.h"
#include "contract/device.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    PAGE_SHIFT = 12,
    LARGE_RANGE = 1 << 20, /* anything smaller is not worth describing instead of making */
    MEMORY_PADDING = 256,  /* vector loads may read this far past the bytes that they want */
};

typedef struct {
    uint64_t limit;
    _Atomic uint64_t used;
} Budget;

/* A change to a range: it gets `contents`, or else each byte becomes (byte & kept) | pattern. */
typedef struct {
    uint64_t start;
    uint64_t size;
    uint32_t pattern; /* repeats from `start` */
    uint8_t kept;
    const Contents *contents; /* this and the store must last until the pages are made or reset */
    const char *store;
} Layer;

/* With only `bytes` and `size` set, it stands for memory that is all there, and owns nothing. */
typedef struct {
    _Atomic uint64_t unmade; /* how many pages */
    char *bytes;
    uint64_t size;
    unsigned shift; /* of an offset, to its page */
    bool is_lent;   /* the bytes are another's to free */
    uint8_t *made;  /* 1 for each page that is */
    Layer *layers;
    size_t layer_count;
    Arena repeated;       /* what pages_repeat keeps */
    Budget *budget;       /* that is charged for each page; or NULL */
    pthread_mutex_t lock; /* blocks on several host threads may make pages at once */
} Pages;

/* The bytes start as `pattern`. False if the host has no addresses for them. */
bool pages_create(Pages *pages, uint64_t size, bool paged, uint32_t pattern, Budget *budget);
void pages_destroy(Pages *pages);

/* One page, in bytes that are lent to it, with MEMORY_PADDING after them. */
void pages_create_in(Pages *pages, char *bytes, uint64_t size, uint32_t pattern);

/* Makes lent bytes, but for a range that is being written, which keeps what it holds. */
void pages_make_around(Pages *pages, AddressRange written);

/* Unmakes every page, and forgets every layer but the first pattern. */
void pages_reset(Pages *pages);

static inline bool pages_are_paged(const Pages *pages)
{
    return pages->shift == PAGE_SHIFT;
}

static inline bool pages_are_all_made(const Pages *pages)
{
    return atomic_load_explicit(&pages->unmade, memory_order_acquire) == 0;
}

/* False, with nothing made, if the budget does not allow it. */
bool pages_make(Pages *pages, uint64_t offset, uint64_t size);

static inline bool pages_reach(Pages *pages, uint64_t offset, uint64_t size)
{
    return pages_are_all_made(pages) || pages_make(pages, offset, size);
}

/* Applies a layer. If it is large, the pages that are not made yet stay so. */
void pages_cover(Pages *pages, Layer layer);

/* Fills a range with its own first `period` bytes. False if those cannot be made. */
bool pages_repeat(Pages *pages, AddressRange range, uint64_t period);

/*
 * Steps `part`, which starts as all zeros, through the made stretches of a range. Its address
 * counts from the start of that range. False when there are no more.
 */
bool pages_next_part(const Pages *pages, AddressRange range, AddressRange *part);

/* Zeros, which the host backs with memory only where they are written. NULL without addresses. */
void *zeros_reserve(uint64_t size);

/* The same for a caller that writes each byte before it reads it. */
void *bytes_reserve(uint64_t size);

/* For either. */
void zeros_release(void *zeros, uint64_t size);

#endif
