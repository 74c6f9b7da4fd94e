/*
 * Memory for a session's large tensors, which the program's process maps too. PyTorch's operators
 * are computed there, and would otherwise spend most of their time on copying operands and results,
 * and on having the system clear fresh pages. So they work on the pool's blocks where those lie,
 * and tell the device afterwards. A candidate is not trusted with that, and its device has no pool.
 *
 * A block is named by its offset in the shared file, which is never 0. It lasts while it has users:
 * one allocation at most, and any number of the host's tensors. Its pages then serve the next
 * block, with what they hold, until they have long been idle.
 */
#ifndef KERNVET_VGPU_MEMORY_POOL_H
#define KERNVET_VGPU_MEMORY_POOL_H

#include "contract/device.h"

typedef struct Pool Pool;

/* It keeps idle pages only as far as `limit` bytes in all. NULL if the host has no addresses. */
Pool *pool_create(int shared_file, uint64_t limit);
void pool_destroy(Pool *pool);

/* A block with one user, and with MEMORY_PADDING beyond `size`. 0 if there is no room. */
uint64_t pool_take(Pool *pool, uint64_t size);

/* The bytes of a range of the shared file. NULL unless there is a pool, and one block has them. */
char *pool_bytes(const Pool *pool, AddressRange range);

/* These count a user of the block that holds the offset, if one does. */
void pool_hold(Pool *pool, uint64_t offset);
void pool_drop(Pool *pool, uint64_t offset);

/* Gives back to the system the pages that have long been idle, as of a time in seconds. */
void pool_age(Pool *pool, double now);

#endif
