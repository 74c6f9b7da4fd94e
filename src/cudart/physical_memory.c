#include "cudart/physical_memory.h"

#include "base/arena.h"
#include "cudart/streams.h"

#include <stdlib.h>

static PhysicalMemory *memories;
static Stream *host;

cudaError_t physical_call(RuntimeCall call, uint64_t first, uint64_t second, uint64_t third)
{
    cudaError_t error = stream_obtain_private(&host);
    error = error ? error : CALL(call, host->number, NULL, first, second, third);
    return error ? error : CALL(CALL_HOST_WAITS_FOR_STREAM, host->number, NULL, 0);
}

PhysicalMemory *physical_find(CUmemGenericAllocationHandle handle)
{
    PhysicalMemory *memory = memories;
    while (memory && ((uintptr_t)memory != handle || memory->handles == 0)) {
        memory = memory->next;
    }
    return memory;
}

static cudaError_t obtain_store(PhysicalMemory *memory)
{
    uint64_t results[3] = {0};
    cudaError_t error = CALL(CALL_ALLOCATE, 0, results, REGION_DEVICE, memory->size);
    memory->store = results[0];
    return error;
}

cudaError_t physical_drop_store(PhysicalMemory *memory)
{
    uint64_t store = memory->store;
    memory->store = 0;
    return store ? physical_call(CALL_FREE, store, 0, 0) : cudaSuccess;
}

cudaError_t physical_collect(PhysicalMemory *memory)
{
    if (memory->handles > 0 || memory->mappings > 0) {
        return cudaSuccess;
    }
    PhysicalMemory **link = &memories;
    while (*link != memory) {
        link = &(*link)->next;
    }
    *link = memory->next;
    cudaError_t error = physical_drop_store(memory);
    free(memory);
    return error;
}

cudaError_t physical_save(PhysicalMemory *memory, uint64_t address)
{
    cudaError_t error = obtain_store(memory);
    return error ? error : physical_call(CALL_COPY, memory->store, address, memory->size);
}

cudaError_t physical_restore(PhysicalMemory *memory, uint64_t address)
{
    cudaError_t error = memory->store
                            ? physical_call(CALL_COPY, address, memory->store, memory->size)
                            : cudaSuccess;
    memory->used = true;
    return error ? error : physical_drop_store(memory);
}

cudaError_t physical_check_location(const CUmemLocation *location)
{
    if (location->type == CU_MEM_LOCATION_TYPE_INVALID) {
        return cudaErrorInvalidValue;
    }
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE
               ? cudaSetDevice(location->id)
               : context_unsupported("virtual memory management for the host");
}

/* Compression changes no value, so it is only remembered. */
static cudaError_t check_properties(const CUmemAllocationProp *properties)
{
    if (!properties || properties->type == CU_MEM_ALLOCATION_TYPE_INVALID) {
        return cudaErrorInvalidValue;
    }
    return properties->type != CU_MEM_ALLOCATION_TYPE_PINNED || properties->allocFlags.usage
               ? context_unsupported("cuMemCreate for anything but plain device memory")
               : physical_check_location(&properties->location);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    if (!granularity || option > CU_MEM_ALLOC_GRANULARITY_RECOMMENDED) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *granularity = PHYSICAL_GRANULARITY;
    return AS_DRIVER(check_properties(properties));
}

static cudaError_t create(CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *properties)
{
    PhysicalMemory made = {.next = memories, .size = size, .handles = 1};
    cudaError_t error = check_properties(properties);
    error = error ? error : obtain_store(&made);
    if (!error) {
        made.properties = *properties;
        memories = allocate_zeroed(sizeof made);
        *memories = made;
        *handle = (uintptr_t)memories;
    }
    return error;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    if (!handle || size == 0 || size % PHYSICAL_GRANULARITY || flags) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return AS_LOCKED_DRIVER(create(handle, size, properties));
}

static cudaError_t release(PhysicalMemory *memory)
{
    if (!memory) {
        return cudaErrorInvalidValue;
    }
    memory->handles--;
    return physical_collect(memory);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return AS_LOCKED_DRIVER(release(physical_find(handle)));
}

static cudaError_t get_properties(CUmemAllocationProp *properties, const PhysicalMemory *memory)
{
    if (!properties || !memory) {
        return cudaErrorInvalidValue;
    }
    *properties = memory->properties;
    return cudaSuccess;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    return AS_LOCKED_DRIVER(get_properties(properties, physical_find(handle)));
}
