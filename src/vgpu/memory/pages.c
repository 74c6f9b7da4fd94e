#include "vgpu/memory/pages.h"

#include "base/arena.h"
#include "base/huge.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    WHOLE_SHIFT = 62,
    ALIGNMENT = 256,
    LARGEST_ON_HEAP = 32 << 20, /* the C library maps anything larger itself, but may refuse to */
};

static void *map_zeros(uint64_t size)
{
    void *zeros = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return zeros == MAP_FAILED ? NULL : zeros;
}

void *zeros_reserve(uint64_t size)
{
    return size > LARGEST_ON_HEAP ? map_zeros(size) : calloc(size, 1);
}

void *bytes_reserve(uint64_t size)
{
    return size > LARGEST_ON_HEAP ? map_zeros(size) : malloc(size);
}

void zeros_release(void *zeros, uint64_t size)
{
    if (zeros && size > LARGEST_ON_HEAP) {
        munmap(zeros, size);
    } else {
        free(zeros);
    }
}

static uint64_t page_count(const Pages *pages)
{
    return pages->size ? ((pages->size - 1) >> pages->shift) + 1 : 0;
}

static uint64_t page_bytes(const Pages *pages, uint64_t page)
{
    return MIN(pages->size - (page << pages->shift), 1ULL << pages->shift);
}

static uint64_t padded_size(const Pages *pages)
{
    return roundup(pages->size + MEMORY_PADDING, ALIGNMENT);
}

static void add_layer(Pages *pages, Layer layer)
{
    Layer *layers = allocate_zeroed((pages->layer_count + 1) * sizeof *layers);
    if (pages->layers) {
        memcpy(layers, pages->layers, pages->layer_count * sizeof *layers);
        free(pages->layers);
    }
    layers[pages->layer_count++] = layer;
    pages->layers = layers;
}

/* Most of the time for a large array would go to the faults of its small pages. */
static void *allocate_whole(uint64_t size)
{
    if (size <= LARGEST_ON_HEAP) {
        return aligned_alloc(ALIGNMENT, size);
    }
    void *bytes = aligned_alloc(HUGE_PAGE_BYTES, roundup(size, HUGE_PAGE_BYTES));
    if (bytes) {
        madvise(bytes, size, MADV_HUGEPAGE);
    }
    return bytes;
}

bool pages_create(Pages *pages, uint64_t size, bool paged, uint32_t pattern, Budget *budget)
{
    *pages = (Pages){.size = size,
                     .shift = paged ? PAGE_SHIFT : WHOLE_SHIFT,
                     .budget = budget,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    pages->unmade = page_count(pages);
    pages->bytes = paged ? map_zeros(padded_size(pages)) : allocate_whole(padded_size(pages));
    pages->made = zeros_reserve(page_count(pages) + 1);
    if (!pages->bytes || !pages->made) {
        pages_destroy(pages);
        return false;
    }
    add_layer(pages, (Layer){.size = size, .pattern = pattern});
    return true;
}

void pages_create_in(Pages *pages, char *bytes, uint64_t size, uint32_t pattern)
{
    *pages = (Pages){.unmade = 1,
                     .size = size,
                     .shift = WHOLE_SHIFT,
                     .is_lent = true,
                     .made = allocate_zeroed(2),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    pages->bytes = bytes;
    add_layer(pages, (Layer){.size = size, .pattern = pattern});
}

static void unmake_all(Pages *pages)
{
    AddressRange all = {0, pages->size};
    for (AddressRange part = {0}; pages_next_part(pages, all, &part);) {
        memset(pages->made + (part.address >> pages->shift), 0,
               ((part.size - 1) >> pages->shift) + 1);
        if (pages->budget) {
            pages->budget->used -= part.size;
        }
    }
    pages->unmade = page_count(pages);
}

void pages_destroy(Pages *pages)
{
    if (pages->budget) {
        unmake_all(pages);
    }
    if (pages->bytes && pages_are_paged(pages)) {
        munmap(pages->bytes, padded_size(pages));
    } else if (!pages->is_lent) {
        free(pages->bytes);
    }
    zeros_release(pages->made, page_count(pages) + 1);
    free(pages->layers);
    arena_free(&pages->repeated);
    *pages = (Pages){0};
}

void pages_reset(Pages *pages)
{
    unmake_all(pages);
    pages->layer_count = 1;
    arena_free(&pages->repeated);
    if (pages_are_paged(pages)) {
        madvise(pages->bytes, pages->size, MADV_DONTNEED);
    }
}

static void paint(char *bytes, uint64_t size, uint32_t pattern, uint8_t kept)
{
    if (!kept && pattern == (pattern & UINT8_MAX) * 0x01010101U) {
        memset(bytes, (uint8_t)pattern, size);
        return;
    }
    uint64_t done = 0;
    for (; size - done >= sizeof pattern; done += sizeof pattern) {
        uint32_t word = 0;
        memcpy(&word, bytes + done, sizeof word);
        word = (word & kept * 0x01010101U) | pattern;
        memcpy(bytes + done, &word, sizeof word);
    }
    for (; done < size; done++, pattern >>= 8) {
        bytes[done] = (char)((bytes[done] & kept) | pattern);
    }
}

/* To as much of the layer's range as lies between `start` and `end`. */
static void apply(const Pages *pages, const Layer *layer, uint64_t start, uint64_t end)
{
    start = MAX(start, layer->start);
    end = MIN(end, layer->start + layer->size);
    if (start >= end) {
        return;
    }
    uint64_t skipped = start - layer->start;
    if (layer->contents) {
        contents_make(layer->contents, layer->store, skipped, end - start, pages->bytes + start);
        return;
    }
    uint64_t twice = layer->pattern * 0x100000001ULL;
    paint(pages->bytes + start, end - start, (uint32_t)(twice >> skipped % 4 * 8), layer->kept);
}

static bool is_made(const Pages *pages, uint64_t page)
{
    return __atomic_load_n(&pages->made[page], __ATOMIC_ACQUIRE);
}

static void make_page(Pages *pages, uint64_t page)
{
    uint64_t start = page << pages->shift;
    for (size_t i = 0; i < pages->layer_count; i++) {
        apply(pages, &pages->layers[i], start, start + page_bytes(pages, page));
    }
    __atomic_store_n(&pages->made[page], 1, __ATOMIC_RELEASE);
    pages->unmade--;
}

void pages_make_around(Pages *pages, AddressRange written)
{
    if (!pages->is_lent || pages_are_all_made(pages)) {
        return;
    }
    for (size_t i = 0; i < pages->layer_count; i++) {
        apply(pages, &pages->layers[i], 0, written.address);
        apply(pages, &pages->layers[i], written.address + written.size, pages->size);
    }
    pages->made[0] = 1;
    pages->unmade = 0;
}

static uint64_t missing_bytes(const Pages *pages, uint64_t first, uint64_t last)
{
    uint64_t missing = 0;
    for (uint64_t page = first; page <= last; page++) {
        missing += is_made(pages, page) ? 0 : page_bytes(pages, page);
    }
    return missing;
}

static bool charge(Budget *budget, uint64_t bytes)
{
    if (budget && atomic_fetch_add(&budget->used, bytes) + bytes > budget->limit) {
        budget->used -= bytes;
        return false;
    }
    return true;
}

bool pages_make(Pages *pages, uint64_t offset, uint64_t size)
{
    uint64_t first = offset >> pages->shift;
    uint64_t last = (offset + size - 1) >> pages->shift;
    if (size == 0 || missing_bytes(pages, first, last) == 0) {
        return true;
    }
    pthread_mutex_lock(&pages->lock);
    bool allowed = charge(pages->budget, missing_bytes(pages, first, last));
    for (uint64_t page = first; allowed && page <= last; page++) {
        if (!is_made(pages, page)) {
            make_page(pages, page);
        }
    }
    pthread_mutex_unlock(&pages->lock);
    return allowed;
}

void pages_cover(Pages *pages, Layer layer)
{
    if (layer.size < LARGE_RANGE) {
        pages_reach(pages, layer.start, layer.size);
    }
    uint64_t covered = 0;
    AddressRange range = {layer.start, layer.size};
    for (AddressRange part = {0}; pages_next_part(pages, range, &part); covered += part.size) {
        apply(pages, &layer, layer.start + part.address, layer.start + part.address + part.size);
    }
    if (covered < layer.size) {
        add_layer(pages, layer);
    }
}

/* The first offset from `start` on whose page is made, or is not; `end` if there is none. */
static uint64_t find_page(const Pages *pages, uint64_t start, uint64_t end, bool made)
{
    uint64_t first = start >> pages->shift;
    const uint8_t *found =
        memchr(pages->made + first, made, ((end - 1) >> pages->shift) - first + 1);
    return found ? MAX(start, (uint64_t)(found - pages->made) << pages->shift) : end;
}

bool pages_repeat(Pages *pages, AddressRange range, uint64_t period)
{
    if (!pages_reach(pages, range.address, period)) {
        return false;
    }
    Contents *contents = ARENA_NEW(&pages->repeated, Contents, 1);
    *contents = (Contents){
        .kind = CONTENTS_STORED,
        .layout = {.type = TYPE_U8, .rank = 1, .extent = {range.size}, .count = range.size},
        .tile_extent = {period}};
    char *store =
        memcpy(ARENA_NEW(&pages->repeated, char, period), pages->bytes + range.address, period);
    pages_cover(
        pages,
        (Layer){.start = range.address, .size = range.size, .contents = contents, .store = store});
    return true;
}

bool pages_next_part(const Pages *pages, AddressRange range, AddressRange *part)
{
    uint64_t start = range.address + part->address + part->size;
    uint64_t end = range.address + range.size;
    if (start < end && !pages_are_all_made(pages)) {
        start = pages->unmade == page_count(pages) ? end : find_page(pages, start, end, true);
        end = start < end ? find_page(pages, start, end, false) : end;
    }
    *part = (AddressRange){start - range.address, end - start};
    return start < end;
}
