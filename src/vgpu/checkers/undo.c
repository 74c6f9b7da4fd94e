#include "vgpu/checkers/undo.h"

#include <string.h>
#include <sys/param.h>

typedef struct {
    char *place;
    size_t size;
    char bytes[];
} SavedPage;

/* Returns the page's copy, which becomes `offered` if there is none. That may be NULL. */
static SavedPage *share_page(Saver *saver, const char *place, SavedPage *offered)
{
    Undo *undo = saver->undo;
    pthread_mutex_lock(&undo->lock);
    SavedPage *page = map_get(&undo->pages, (uintptr_t)place);
    if (!page && offered) {
        page = offered;
        map_put(saver->arena, &undo->pages, (uintptr_t)place, page);
    }
    pthread_mutex_unlock(&undo->lock);
    return page;
}

/*
 * The bytes are copied outside the lock. No thread writes to the page before a copy is shared, so
 * the first to be shared is whole.
 */
static SavedPage *save_page(Saver *saver, Region *region, uint64_t start)
{
    char *place = region->bytes + start;
    size_t size = MIN(UNDO_PAGE_BYTES, region->size - start);
    SavedPage *page = share_page(saver, place, NULL);
    /* These bytes may lie in a page that the write itself does not need. */
    if (page || !region_reach(region, start, size)) {
        return page;
    }
    page = arena_allocate(saver->arena, sizeof *page + size);
    *page = (SavedPage){place, size};
    memcpy(page->bytes, place, size);
    return share_page(saver, place, page);
}

bool undo_save_pages(Saver *saver, Region *region, uint64_t offset, uint64_t size)
{
    for (uint64_t start = offset - offset % UNDO_PAGE_BYTES; start < offset + size;
         start += UNDO_PAGE_BYTES) {
        const char *place = region->bytes + start;
        if (!map_get(&saver->known, (uintptr_t)place)) {
            SavedPage *page = save_page(saver, region, start);
            if (!page) {
                return false;
            }
            map_put(saver->arena, &saver->known, (uintptr_t)place, page);
        }
        saver->recent = place;
    }
    return true;
}

void undo_restore(const Undo *undo)
{
    for (size_t i = 0; i < undo->pages.capacity; i++) {
        const SavedPage *page = undo->pages.entries[i].value;
        if (page) {
            memcpy(page->place, page->bytes, page->size);
        }
    }
}
