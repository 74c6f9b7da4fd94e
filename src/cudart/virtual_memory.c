/*
 * Reserved address ranges, and the mapping of physical memory into them. The device gives access to
 * one unbroken part of each range, its window, and checks bounds against that.
 */
#include "base/arena.h"
#include "cudart/physical_memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

typedef struct {
    uint64_t start;
    uint64_t size;
} Range;

typedef struct Mapping {
    struct Mapping *next;
    Range range;
    PhysicalMemory *memory;
    bool accessible;
} Mapping;

typedef struct Reservation {
    struct Reservation *next;
    Range range;
    Range window;
    Mapping *mappings;
} Reservation;

typedef enum { CHANGE_GRANT, CHANGE_REVOKE, CHANGE_UNMAP } Change;

static Reservation *reservations;

static bool holds(Range outer, Range inner)
{
    return range_holds(outer.size, inner.start - outer.start, inner.size);
}

static bool overlap(Range first, Range second)
{
    return first.start < second.start + second.size && second.start < first.start + first.size;
}

static Reservation **find_reservation(Range range)
{
    Reservation **link = &reservations;
    while (*link && !holds((*link)->range, range)) {
        link = &(*link)->next;
    }
    return link;
}

/* Any mapping that overlaps the range, which must lie in one reservation. */
static Mapping *find_mapping(Range range)
{
    const Reservation *reservation = *find_reservation(range);
    Mapping *mapping = reservation ? reservation->mappings : NULL;
    while (mapping && !overlap(mapping->range, range)) {
        mapping = mapping->next;
    }
    return mapping;
}

static cudaError_t reserve(CUdeviceptr *address, size_t size, size_t alignment)
{
    uint64_t results[3] = {0};
    cudaError_t error = CALL(CALL_ALLOCATE, 0, results, REGION_RESERVED, size);
    if (error || (alignment && results[0] % alignment)) {
        return error ? error
                     : context_unsupported("cuMemAddressReserve with so large an alignment");
    }
    Reservation *reservation = allocate_zeroed(sizeof *reservation);
    *reservation = (Reservation){.next = reservations, .range = {results[0], size}};
    reservations = reservation;
    *address = results[0];
    return cudaSuccess;
}

/* The wanted address is a hint, which is never taken. */
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags)
{
    if (!address || size == 0 || (size | wanted) % (size_t)getpagesize() || !powerof2(alignment) ||
        flags) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return AS_LOCKED_DRIVER(reserve(address, size, alignment));
}

static cudaError_t unreserve(Range range)
{
    Reservation **link = find_reservation(range);
    Reservation *reservation = *link;
    if (!reservation || reservation->range.size != range.size) {
        return cudaErrorInvalidValue;
    }
    if (reservation->mappings) {
        return context_unsupported("cuMemAddressFree of a range that is still mapped");
    }
    *link = reservation->next;
    free(reservation);
    return physical_call(CALL_FREE, range.start, true, 0);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    return AS_LOCKED_DRIVER(unreserve((Range){address, size}));
}

static cudaError_t map(Range range, size_t offset, PhysicalMemory *memory)
{
    Reservation *reservation = *find_reservation(range);
    if (!reservation || !memory || !range_holds(memory->size, offset, range.size) ||
        find_mapping(range)) {
        return cudaErrorInvalidValue;
    }
    if (range.size != memory->size) {
        return context_unsupported("cuMemMap of a part of a handle's memory");
    }
    Mapping *mapping = allocate_zeroed(sizeof *mapping);
    *mapping = (Mapping){.next = reservation->mappings, .range = range, .memory = memory};
    reservation->mappings = mapping;
    memory->mappings++;
    return cudaSuccess;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    if (size == 0 || (address | size | offset) % PHYSICAL_GRANULARITY || flags) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return AS_LOCKED_DRIVER(map((Range){address, size}, offset, physical_find(handle)));
}

/* The reservation, if whole mappings make up the range; or NULL. */
static Reservation *find_mapped(Range range)
{
    Reservation *reservation = range.size ? *find_reservation(range) : NULL;
    uint64_t mapped = 0;
    for (const Mapping *each = reservation ? reservation->mappings : NULL; each;
         each = each->next) {
        mapped += holds(range, each->range) ? each->range.size : 0;
    }
    return mapped == range.size ? reservation : NULL;
}

/* The window as it will be after the change. */
static cudaError_t plan_window(const Reservation *reservation, Range range, Change change,
                               Range *window)
{
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    uint64_t size = 0;
    for (const Mapping *each = reservation->mappings; each; each = each->next) {
        if (holds(range, each->range) ? change == CHANGE_GRANT : each->accessible) {
            start = MIN(start, each->range.start);
            end = MAX(end, each->range.start + each->range.size);
            size += each->range.size;
        }
    }
    *window = (Range){size ? start : reservation->range.start, size};
    return size == 0 || size == end - start
               ? cudaSuccess
               : context_unsupported("a gap between the accessible parts of a reserved range");
}

static cudaError_t set_window(Reservation *reservation, Range window)
{
    cudaError_t error = physical_call(CALL_SET_WINDOW, window.start, window.size, 0);
    reservation->window = error ? reservation->window : window;
    return error;
}

static cudaError_t grant(Reservation *reservation, Range range, Range window)
{
    cudaError_t error = cudaSuccess;
    for (Mapping *each = reservation->mappings; each && !error; each = each->next) {
        /* The window takes over its share of the device's memory. */
        if (holds(range, each->range) && !each->memory->used) {
            error = physical_drop_store(each->memory);
        }
    }
    if (!error && window.size != reservation->window.size) {
        error = set_window(reservation, window);
    }
    for (Mapping *each = reservation->mappings; each && !error; each = each->next) {
        if (holds(range, each->range) && !each->accessible) {
            each->accessible = true;
            error = each->memory->used && !each->memory->store
                        ? context_unsupported("access to one handle's memory at two addresses")
                        : physical_restore(each->memory, each->range.start);
        }
    }
    return error;
}

static cudaError_t withdraw(Reservation *reservation, Range range, Range window, Change change)
{
    if (window.size == reservation->window.size) {
        return cudaSuccess;
    }
    /* Setting the same window finds unfinished work, which would otherwise race with the saving. */
    cudaError_t error = set_window(reservation, reservation->window);
    for (Mapping *each = reservation->mappings; each && !error; each = each->next) {
        if (holds(range, each->range) && each->accessible) {
            bool lives_on =
                change == CHANGE_REVOKE || each->memory->handles > 0 || each->memory->mappings > 1;
            error = lives_on ? physical_save(each->memory, each->range.start) : cudaSuccess;
            each->accessible = false;
        }
    }
    return error ? error : set_window(reservation, window);
}

static cudaError_t change_access(Reservation *reservation, Range range, Change change)
{
    Range window;
    cudaError_t error = plan_window(reservation, range, change, &window);
    if (error) {
        return error;
    }
    return change == CHANGE_GRANT ? grant(reservation, range, window)
                                  : withdraw(reservation, range, window, change);
}

static cudaError_t set_access(Range range, const CUmemAccessDesc *access)
{
    Reservation *reservation = find_mapped(range);
    cudaError_t error = physical_check_location(&access->location);
    if (error) {
        return error;
    }
    if (!reservation) {
        const Mapping *first = find_mapping((Range){range.start, 1});
        const Mapping *last = find_mapping((Range){range.start + range.size - 1, 1});
        return first && last && !(holds(range, first->range) && holds(range, last->range))
                   ? context_unsupported("cuMemSetAccess for a part of a mapping")
                   : cudaErrorInvalidValue;
    }
    switch (access->flags) {
    case CU_MEM_ACCESS_FLAGS_PROT_READWRITE: return change_access(reservation, range, CHANGE_GRANT);
    case CU_MEM_ACCESS_FLAGS_PROT_NONE: return change_access(reservation, range, CHANGE_REVOKE);
    case CU_MEM_ACCESS_FLAGS_PROT_READ: return context_unsupported("read-only mappings");
    default: return cudaErrorInvalidValue;
    }
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *accesses,
                        size_t count)
{
    CUresult result = size && accesses && count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count && !result; i++) {
        result = AS_LOCKED_DRIVER(set_access((Range){address, size}, &accesses[i]));
    }
    return result;
}

static cudaError_t unmap(Range range)
{
    Reservation *reservation = find_mapped(range);
    if (!reservation) {
        return cudaErrorInvalidValue;
    }
    cudaError_t error = change_access(reservation, range, CHANGE_UNMAP);
    for (Mapping **link = &reservation->mappings; *link && !error;) {
        Mapping *mapping = *link;
        if (holds(range, mapping->range)) {
            *link = mapping->next;
            mapping->memory->mappings--;
            error = physical_collect(mapping->memory);
            free(mapping);
        } else {
            link = &mapping->next;
        }
    }
    return error;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    return AS_LOCKED_DRIVER(unmap((Range){address, size}));
}

static cudaError_t get_access(unsigned long long *flags, const CUmemLocation *location,
                              const Mapping *mapping)
{
    if (!flags || !location || !mapping) {
        return cudaErrorInvalidValue;
    }
    *flags =
        mapping->accessible ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return physical_check_location(location);
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    return AS_LOCKED_DRIVER(get_access(flags, location, find_mapping((Range){address, 1})));
}

static cudaError_t retain(CUmemGenericAllocationHandle *handle, const Mapping *mapping)
{
    if (!handle || !mapping) {
        return cudaErrorInvalidValue;
    }
    mapping->memory->handles++;
    *handle = (uintptr_t)mapping->memory;
    return cudaSuccess;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    return AS_LOCKED_DRIVER(retain(handle, find_mapping((Range){(uintptr_t)address, 1})));
}
