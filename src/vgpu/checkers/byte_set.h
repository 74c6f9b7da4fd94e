/*
 * A set of the bytes of one allocation, with a bit for each. The bits lie in leaves that are made
 * when first wanted, so a set costs little more than an eighth of what is in it. Several host
 * threads may add to one set and ask it at once.
 */
#ifndef KERNVET_VGPU_CHECKERS_BYTE_SET_H
#define KERNVET_VGPU_CHECKERS_BYTE_SET_H

#include "contract/sample.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct ByteLeaf ByteLeaf;

typedef struct {
    _Atomic(ByteLeaf *) *leaves;
    size_t leaf_count;
} ByteSet;

/* An empty set, for offsets below `extent`. */
ByteSet byte_set_create(uint64_t extent);
void byte_set_free(ByteSet *set);

void byte_set_add(const ByteSet *set, uint64_t offset, uint64_t size);

/* The same, but returns how many are new. Of two threads that add one byte, only one counts it. */
uint64_t byte_set_claim(const ByteSet *set, uint64_t offset, uint64_t size);

bool byte_set_has_any(const ByteSet *set, uint64_t offset, uint64_t size);

/* For sets of the same extent. */
bool byte_sets_meet(const ByteSet *left, const ByteSet *right);

/* Steps `run`, which starts as all zeros, through the set's unbroken runs. False after the last. */
bool byte_set_next_run(const ByteSet *set, AddressRange *run);

#endif
