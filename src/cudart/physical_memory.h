/*
 * The memory behind cuMemCreate's handles. While a reserved range gives access to it, its bytes lie
 * in that range; otherwise in an allocation of its own. Callers hold the context's lock.
 */
#ifndef KERNVET_CUDART_PHYSICAL_MEMORY_H
#define KERNVET_CUDART_PHYSICAL_MEMORY_H

#include "cudart/driver.h"

enum { PHYSICAL_GRANULARITY = 2 << 20 };

typedef struct PhysicalMemory {
    struct PhysicalMemory *next;
    CUmemAllocationProp properties;
    size_t size;
    size_t handles;
    size_t mappings;
    uint64_t store; /* its own allocation, or 0 */
    bool used;      /* it has been accessible, so its bytes matter */
} PhysicalMemory;

/* NULL unless the program holds that handle. */
PhysicalMemory *physical_find(CUmemGenericAllocationHandle handle);

/* Frees it if no handle or mapping is left. */
cudaError_t physical_collect(PhysicalMemory *memory);

/* A request that the host makes and awaits, and that neither waits for other work nor orders it. */
cudaError_t physical_call(RuntimeCall call, uint64_t first, uint64_t second, uint64_t third);

/* These move its bytes from and to an accessible address. */
cudaError_t physical_save(PhysicalMemory *memory, uint64_t address);
cudaError_t physical_restore(PhysicalMemory *memory, uint64_t address);

cudaError_t physical_drop_store(PhysicalMemory *memory);

/* Succeeds for the one device. */
cudaError_t physical_check_location(const CUmemLocation *location);

#endif
