#include "base/huge.h"

#include <stddef.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1 */
#endif

char *huge_map(int file, uint64_t offset, uint64_t size)
{
    char *room = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) {
        return NULL;
    }
    size_t before = -(uintptr_t)room % HUGE_PAGE_BYTES;
    char *bytes = room + before;
    if (mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, (off_t)offset) ==
        MAP_FAILED) {
        munmap(room, size + HUGE_PAGE_BYTES);
        return NULL;
    }
    munmap(room, before);
    munmap(bytes + size, HUGE_PAGE_BYTES - before);
    madvise(bytes, size, MADV_DONTDUMP);
    return bytes;
}

/* Few systems give a shared file huge pages unasked, and a mere hole is not collapsed. */
void huge_make(char *page)
{
    *page = 0;
    madvise(page, HUGE_PAGE_BYTES, MADV_COLLAPSE);
}
