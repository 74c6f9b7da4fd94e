#include "vgpu/checkers/byte_set.h"

#include "base/arena.h"

#include <stdlib.h>
#include <sys/param.h>

enum { WORD_BITS = 64, LEAF_WORDS = 256, LEAF_BITS = WORD_BITS * LEAF_WORDS };

struct ByteLeaf {
    _Atomic uint64_t words[LEAF_WORDS];
};

ByteSet byte_set_create(uint64_t extent)
{
    size_t count = howmany(extent, LEAF_BITS);
    return (ByteSet){allocate_zeroed(count * sizeof(ByteLeaf *)), count};
}

void byte_set_free(ByteSet *set)
{
    for (size_t i = 0; i < set->leaf_count; i++) {
        free(set->leaves[i]);
    }
    free(set->leaves);
    *set = (ByteSet){0};
}

static ByteLeaf *leaf_at(const ByteSet *set, uint64_t offset)
{
    return atomic_load_explicit(&set->leaves[offset / LEAF_BITS], memory_order_acquire);
}

static __attribute__((noinline)) ByteLeaf *make_leaf(const ByteSet *set, uint64_t offset)
{
    ByteLeaf *leaf = allocate_zeroed(sizeof *leaf);
    ByteLeaf *other = NULL;
    if (atomic_compare_exchange_strong(&set->leaves[offset / LEAF_BITS], &other, leaf)) {
        return leaf;
    }
    free(leaf);
    return other;
}

static uint64_t word_at(const ByteLeaf *leaf, uint64_t offset)
{
    return atomic_load_explicit(&leaf->words[offset / WORD_BITS % LEAF_WORDS],
                                memory_order_relaxed);
}

/* The bits from `offset` up to `end`, or to the end of the word that has the first of them. */
static uint64_t bits_between(uint64_t offset, uint64_t end)
{
    uint64_t count = MIN(end - offset, WORD_BITS);
    return UINT64_MAX >> (WORD_BITS - count) << offset % WORD_BITS;
}

static uint64_t next_word(uint64_t offset)
{
    return (offset | (WORD_BITS - 1)) + 1;
}

static inline uint64_t add_bytes(const ByteSet *set, uint64_t offset, uint64_t end, bool counts)
{
    uint64_t added = 0;
    while (offset < end) {
        ByteLeaf *leaf = leaf_at(set, offset);
        leaf = leaf ? leaf : make_leaf(set, offset);
        for (uint64_t stop = MIN(end, (offset | (LEAF_BITS - 1)) + 1); offset < stop;
             offset = next_word(offset)) {
            _Atomic uint64_t *word = &leaf->words[offset / WORD_BITS % LEAF_WORDS];
            uint64_t bits = bits_between(offset, stop);
            /* Reading first keeps the cache line shared among host threads. */
            if (!(bits & ~word_at(leaf, offset))) {
                continue;
            }
            if (counts) {
                uint64_t old = atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
                added += (uint64_t)__builtin_popcountll(bits & ~old);
            } else if (bits == UINT64_MAX) {
                atomic_store_explicit(word, bits, memory_order_relaxed);
            } else {
                atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
            }
        }
    }
    return added;
}

void byte_set_add(const ByteSet *set, uint64_t offset, uint64_t size)
{
    add_bytes(set, offset, offset + size, false);
}

uint64_t byte_set_claim(const ByteSet *set, uint64_t offset, uint64_t size)
{
    return add_bytes(set, offset, offset + size, true);
}

bool byte_set_has_any(const ByteSet *set, uint64_t offset, uint64_t size)
{
    for (uint64_t end = offset + size; offset < end;) {
        const ByteLeaf *leaf = leaf_at(set, offset);
        if (leaf && (word_at(leaf, offset) & bits_between(offset, end))) {
            return true;
        }
        offset = next_word(leaf ? offset : offset | (LEAF_BITS - 1));
    }
    return false;
}

bool byte_sets_meet(const ByteSet *left, const ByteSet *right)
{
    uint64_t common = 0;
    for (uint64_t start = 0; start < left->leaf_count * LEAF_BITS && !common; start += LEAF_BITS) {
        const ByteLeaf *one = leaf_at(left, start);
        const ByteLeaf *other = leaf_at(right, start);
        for (uint64_t offset = 0; one && other && offset < LEAF_BITS; offset += WORD_BITS) {
            common |= word_at(one, offset) & word_at(other, offset);
        }
    }
    return common != 0;
}

/* The first offset from this one on that is in the set, or is not; at most the end of its leaves.
 */
static uint64_t find_byte(const ByteSet *set, uint64_t offset, bool inside)
{
    uint64_t end = set->leaf_count * LEAF_BITS;
    while (offset < end) {
        const ByteLeaf *leaf = leaf_at(set, offset);
        uint64_t word = leaf ? word_at(leaf, offset) : 0;
        uint64_t found = (inside ? word : ~word) >> offset % WORD_BITS;
        if (found) {
            return offset + (uint64_t)__builtin_ctzll(found);
        }
        offset = next_word(leaf ? offset : offset | (LEAF_BITS - 1));
    }
    return end;
}

bool byte_set_next_run(const ByteSet *set, AddressRange *run)
{
    run->address = find_byte(set, run->address + run->size, true);
    run->size = find_byte(set, run->address, false) - run->address;
    return run->size > 0;
}
