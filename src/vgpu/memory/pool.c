#include "vgpu/memory/pool.h"

#include "base/arena.h"
#include "base/huge.h"
#include "vgpu/memory/pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    BLOCK_ALIGNMENT = 4096,
    AGE_SECONDS = 60, /* a page goes once it has been idle for one whole age */
};

typedef enum { PAGE_ABSENT, PAGE_IDLE, PAGE_USED } PageState;

typedef struct Block Block;

struct Block {
    Block *next;    /* by rising start */
    uint64_t start; /* in the pool */
    uint64_t size;
    size_t users;
};

struct Pool {
    char *bytes;
    Block *blocks;
    uint64_t limit;
    uint64_t present; /* bytes of the pages that are not absent */
    uint64_t extent;  /* how many pages have ever been used */
    double age_start;
    uint8_t pages[VGPU_POOL_BYTES / HUGE_PAGE_BYTES]; /* a PageState for each */
};

Pool *pool_create(int shared_file, uint64_t limit)
{
    char *bytes = huge_map(shared_file, VGPU_POOL_START, VGPU_POOL_BYTES);
    if (!bytes) {
        return NULL;
    }
    Pool *pool = allocate_zeroed(sizeof *pool);
    pool->bytes = bytes;
    pool->limit = limit;
    return pool;
}

void pool_destroy(Pool *pool)
{
    if (!pool) {
        return;
    }
    for (Block *next = NULL; pool->blocks; pool->blocks = next) {
        next = pool->blocks->next;
        free(pool->blocks);
    }
    munmap(pool->bytes, VGPU_POOL_BYTES);
    free(pool);
}

static void use_pages(Pool *pool, const Block *block)
{
    uint64_t end = howmany(block->start + block->size, HUGE_PAGE_BYTES);
    for (uint64_t page = block->start / HUGE_PAGE_BYTES; page < end; page++) {
        if (pool->pages[page] == PAGE_ABSENT) {
            huge_make(pool->bytes + page * HUGE_PAGE_BYTES);
            pool->present += HUGE_PAGE_BYTES;
        }
        pool->pages[page] = PAGE_USED;
    }
    pool->extent = MAX(pool->extent, end);
}

static uint64_t count_absent(const Pool *pool, const Block *block)
{
    uint64_t bytes = 0;
    uint64_t end = howmany(block->start + block->size, HUGE_PAGE_BYTES);
    for (uint64_t page = block->start / HUGE_PAGE_BYTES; page < end; page++) {
        bytes += pool->pages[page] == PAGE_ABSENT ? HUGE_PAGE_BYTES : 0;
    }
    return bytes;
}

static void age_pages(Pool *pool, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page++) {
        if (pool->pages[page] == PAGE_IDLE) {
            madvise(pool->bytes + page * HUGE_PAGE_BYTES, HUGE_PAGE_BYTES, MADV_REMOVE);
            pool->present -= HUGE_PAGE_BYTES;
        }
        pool->pages[page] = pool->pages[page] == PAGE_USED ? PAGE_IDLE : PAGE_ABSENT;
    }
}

static void age_gaps(Pool *pool)
{
    uint64_t first = 0;
    for (const Block *block = pool->blocks; block; block = block->next) {
        age_pages(pool, first, block->start / HUGE_PAGE_BYTES);
        first = howmany(block->start + block->size, HUGE_PAGE_BYTES);
    }
    age_pages(pool, first, pool->extent);
}

void pool_age(Pool *pool, double now)
{
    if (now >= pool->age_start + AGE_SECONDS) {
        pool->age_start = now;
        age_gaps(pool);
    }
}

/* The lowest gap that fits is the likeliest to have its pages still. */
uint64_t pool_take(Pool *pool, uint64_t size)
{
    size = roundup(MIN(size, VGPU_POOL_BYTES) + MEMORY_PADDING, BLOCK_ALIGNMENT);
    uint64_t start = 0;
    Block **link = &pool->blocks;
    for (; *link && (*link)->start - start < size; link = &(*link)->next) {
        start = (*link)->start + (*link)->size;
    }
    if (size > pool->limit || !range_holds(VGPU_POOL_BYTES, start, size)) {
        return 0;
    }
    Block *block = allocate_zeroed(sizeof *block);
    *block = (Block){*link, start, size, 1};
    *link = block;
    uint64_t absent = count_absent(pool, block);
    if (absent > 0 && pool->present + absent > pool->limit) {
        age_gaps(pool); /* twice, so that none of them keeps its pages */
        age_gaps(pool);
    }
    use_pages(pool, block);
    return VGPU_POOL_START + start;
}

static Block *find_block(const Pool *pool, AddressRange range)
{
    Block *block = pool ? pool->blocks : NULL;
    while (block &&
           !range_holds(block->size, range.address - VGPU_POOL_START - block->start, range.size)) {
        block = block->next;
    }
    return block;
}

char *pool_bytes(const Pool *pool, AddressRange range)
{
    return find_block(pool, range) ? pool->bytes + (range.address - VGPU_POOL_START) : NULL;
}

void pool_hold(Pool *pool, uint64_t offset)
{
    Block *block = find_block(pool, (AddressRange){offset, 1});
    if (block) {
        block->users++;
    }
}

void pool_drop(Pool *pool, uint64_t offset)
{
    Block *block = find_block(pool, (AddressRange){offset, 1});
    if (!block || --block->users > 0) {
        return;
    }
    Block **link = &pool->blocks;
    while (*link != block) {
        link = &(*link)->next;
    }
    *link = block->next;
    free(block);
}
