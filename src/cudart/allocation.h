/*
 * Device, pinned and managed memory. What a graph allocates has the same address at each launch,
 * so the device keeps it for as long as any node refers to it.
 */
#ifndef KERNVET_CUDART_ALLOCATION_H
#define KERNVET_CUDART_ALLOCATION_H

#include "cudart/work.h"

/* Device memory that is made of a place in the pool. */
cudaError_t allocation_adopt(void **pointer, size_t size, uint64_t place);

/* The work of a graph's nodes. */
cudaError_t allocation_describe(void **pointer, size_t size, Work *work);
cudaError_t allocation_describe_free(void *pointer, Work *work);

/* A node begins or ceases to refer to it. */
void allocation_hold(Allocation *allocation);
void allocation_drop(Allocation *allocation);

/* A node that allocates or frees it has run. */
void allocation_set_live(Allocation *allocation, bool live);

void allocation_free_all(void);

/* Memory that the program has freed stays valid here, so a later use of it would not show. */
cudaError_t allocation_note_kept(void);

#endif
