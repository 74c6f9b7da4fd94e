#include "vgpu/checkers/readers.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LINKS_PER_BYTE = 2,
    LEAST_BUDGET = 1 << 19,
    MOST_LINKS = 1 << 30,
    NEAR_LINKS = 64, /* how far to look for a read that a new one replaces */
};

static void link_release(Links *links, uint32_t index)
{
    links->items[index].next = links->spare;
    links->spare = index;
    links->used--;
}

/* 0 without memory. Moves the links. */
static uint32_t link_allocate(Links *links)
{
    uint32_t index = links->spare;
    if (index) {
        links->spare = links->items[index].next;
        links->used++;
        return index;
    }
    if (links->used + 1 >= links->capacity) {
        uint32_t capacity = MAX(1024, 2 * links->capacity);
        Readers *grown =
            capacity <= MOST_LINKS ? realloc(links->items, capacity * sizeof *grown) : NULL;
        if (!grown) {
            return 0;
        }
        links->items = grown;
        links->capacity = capacity;
    }
    return ++links->used;
}

void readers_release_links(Shadow *shadow, Readers *chain)
{
    while (chain->next) {
        uint32_t index = chain->next;
        chain->next = shadow->links.items[index].next;
        link_release(&shadow->links, index);
    }
}

void readers_unshare(Shadow *shadow, Readers *chain)
{
    Links *links = &shadow->links;
    for (uint32_t last = 0, original = chain->next; original;) {
        uint32_t copy = link_allocate(links);
        (last ? &links->items[last] : chain)->next = copy;
        if (!copy) {
            chain->stamp.site |= STAMP_INCOMPLETE;
            return;
        }
        links->items[copy] = links->items[original];
        original = links->items[copy].next;
        last = copy;
    }
}

static bool is_replaced(const Readers *earlier, Stamp stamp, uint32_t launch_start)
{
    return earlier->stamp.thread == stamp.thread && earlier->stamp.time >= launch_start &&
           ((earlier->stamp.site ^ stamp.site) & STAMP_MANNER) == 0;
}

/* Whatever follows a thread's read follows its earlier ones, so polling adds nothing. */
static void drop_replaced(Shadow *shadow, Readers *chain, Stamp stamp, uint32_t lanes)
{
    Readers *before = chain;
    for (int i = 0; i < NEAR_LINKS && before->next; i++) {
        uint32_t index = before->next;
        Readers *link = &shadow->links.items[index];
        if (!is_replaced(link, stamp, shadow->launch_start)) {
            before = link;
            continue;
        }
        link->lanes &= ~lanes;
        if (!link->lanes) {
            before->next = link->next;
            link_release(&shadow->links, index);
        }
        return;
    }
}

/* 0 for the same warp, then the same block, and another block. */
static int remoteness(Stamp left, Stamp right)
{
    uint32_t difference = left.thread ^ right.thread;
    return (difference > 0) + (difference >= MAX_BLOCK_THREADS);
}

/* Moves the first link back, to make room. False if some readers had to go instead. */
static bool make_room(Shadow *shadow, Readers *chain, Stamp stamp)
{
    bool affordable = shadow->links.used < MAX(LEAST_BUDGET, LINKS_PER_BYTE * shadow->extent);
    uint32_t index = affordable || !chain->next ? link_allocate(&shadow->links) : 0;
    if (index) {
        shadow->links.items[index] = *chain;
        chain->next = index;
        return true;
    }
    Readers *second = readers_next(shadow, chain);
    if (second && remoteness(chain->stamp, stamp) >= remoteness(second->stamp, stamp)) {
        second->stamp = chain->stamp;
        second->lanes = chain->lanes;
    }
    return false;
}

void readers_push(Shadow *shadow, Readers *chain, Stamp stamp, uint32_t lanes)
{
    uint32_t summary = chain->stamp.site & STAMP_SUMMARY;
    summary |= stamp_is_atomic(chain->stamp) ? 0 : STAMP_MIXED;
    summary |= make_room(shadow, chain, stamp) ? 0 : STAMP_INCOMPLETE;
    chain->stamp = stamp;
    chain->stamp.site |= summary;
    chain->lanes = lanes;
    if (!(stamp.site & STAMP_PLAIN_LOAD)) {
        drop_replaced(shadow, chain, stamp, lanes);
    }
}
