#include "cudart/allocation.h"

#include "cudart/capture.h"
#include "cudart/guard.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

struct Allocation {
    Allocation *next;
    void *pointer;      /* NULL once a reset has taken it from a graph */
    size_t nodes;       /* that refer to it */
    size_t graph_bytes; /* its size, if a graph made it */
    bool live;
};

static Allocation *allocations; /* the latest first */

static cudaError_t allocate(void **pointer, size_t size, RegionKind kind, uint64_t place,
                            Allocation **record)
{
    uint64_t results[3] = {0};
    cudaError_t error = size ? CALL(CALL_ALLOCATE, 0, results, kind, size, place) : cudaSuccess;
    if (!error && size && kind != REGION_DEVICE) {
        error = context_map(results[0], size, results[1]);
    }
    *pointer = error ? NULL : as_pointer(results[0]);
    if (*pointer) {
        *record = allocate_zeroed(sizeof **record);
        context_lock();
        **record = (Allocation){.next = allocations, .pointer = *pointer, .live = true};
        allocations = *record;
        context_unlock();
    }
    return error;
}

static cudaError_t allocate_now(void **pointer, size_t size, RegionKind kind)
{
    Allocation *record = NULL;
    cudaError_t error = context_require(pointer, cudaErrorInvalidValue);
    error = error ? error : capture_forbid(HAZARD_ALLOCATION);
    return error ? error : allocate(pointer, size, kind, 0, &record);
}

cudaError_t allocation_adopt(void **pointer, size_t size, uint64_t place)
{
    Allocation *record = NULL;
    return allocate(pointer, size, REGION_DEVICE, place, &record);
}

static Allocation **find(const void *pointer)
{
    Allocation **link = &allocations;
    while (*link && (*link)->pointer != pointer) {
        link = &(*link)->next;
    }
    return link;
}

/* A pointer that we do not know goes to the device too, which says what is wrong with it. */
static cudaError_t release(void *pointer, uint64_t stream)
{
    uint64_t results[3] = {0};
    cudaError_t error = CALL(CALL_FREE, stream, results, (uintptr_t)pointer);
    if (!error && results[1] != REGION_DEVICE) {
        guard_release();
        munmap(pointer, results[0]);
    }
    return error;
}

static cudaError_t free_in(void *pointer, uint64_t stream)
{
    context_lock();
    Allocation **link = find(pointer);
    Allocation *record = *link;
    bool held = record && record->nodes > 0;
    if (held) {
        record->live = false;
    } else if (record) {
        *link = record->next;
        free(record);
    }
    context_unlock();
    return held ? allocation_note_kept() : release(pointer, stream);
}

cudaError_t allocation_describe(void **pointer, size_t size, Work *work)
{
    *work = (Work){.kind = WORK_ALLOCATE};
    cudaError_t error = allocate(pointer, MAX(size, 1), REGION_DEVICE, 0, &work->allocation);
    if (work->allocation) {
        work->allocation->live = false;
        work->allocation->graph_bytes = size;
    }
    return error;
}

cudaError_t allocation_describe_free(void *pointer, Work *work)
{
    context_lock();
    *work = (Work){WORK_FREE, .allocation = *find(pointer)};
    context_unlock();
    return context_require(work->allocation, cudaErrorInvalidValue);
}

void allocation_hold(Allocation *allocation)
{
    context_lock();
    allocation->nodes++;
    context_unlock();
}

/* On a GPU a graph may be destroyed while it runs, so its memory goes after all work so far. */
void allocation_drop(Allocation *allocation)
{
    context_lock();
    if (--allocation->nodes == 0 && !allocation->pointer) {
        free(allocation);
    } else if (allocation->nodes == 0 && !allocation->live) {
        host_wait(CALL_HOST_WAITS_FOR_ALL, 0, 0, false);
        free_in(allocation->pointer, 0);
    }
    context_unlock();
}

cudaError_t allocation_note_kept(void)
{
    return CALL(CALL_NOTE_UNCHECKED, 0, NULL, UNCHECKED_FREED_MEMORY);
}

void allocation_set_live(Allocation *allocation, bool live)
{
    allocation->live = live;
    if (!live) {
        allocation_note_kept();
    }
}

void allocation_free_all(void)
{
    context_lock();
    while (allocations) {
        Allocation *record = allocations;
        allocations = record->next;
        release(record->pointer, 0);
        record->pointer = NULL;
        if (record->nodes == 0) {
            free(record);
        }
    }
    context_unlock();
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value)
{
    if (attribute != cudaGraphMemAttrUsedMemCurrent &&
        attribute != cudaGraphMemAttrReservedMemCurrent) {
        return context_unsupported("the high-water marks of graphs' memory");
    }
    uint64_t bytes = 0;
    context_lock();
    for (const Allocation *record = allocations; record; record = record->next) {
        bytes += record->graph_bytes;
    }
    context_unlock();
    *(uint64_t *)value = bytes;
    return cudaSetDevice(device);
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    return allocate_now(pointer, size, REGION_DEVICE);
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t handle)
{
    Stream *stream = NULL;
    Work work = {0};
    cudaError_t error = stream_use(handle, &stream);
    if (error || !stream->capture) {
        return error ? error : allocate(pointer, size, REGION_DEVICE, 0, &work.allocation);
    }
    error = allocation_describe(pointer, size, &work);
    return error ? error : capture_add(stream, &work);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    enum { PITCH_ALIGNMENT = 512 };
    size_t size = 0;
    *pitch = roundup(width, PITCH_ALIGNMENT);
    return cudaMalloc(pointer, __builtin_mul_overflow(*pitch, height, &size) ? SIZE_MAX : size);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *box, struct cudaExtent extent)
{
    *box = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&box->ptr, &box->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
    return allocate_now(pointer, size, REGION_PINNED);
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return allocate_now(pointer, size, REGION_PINNED);
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    return allocate_now(pointer, size, REGION_MANAGED);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t handle)
{
    Stream *stream = NULL;
    Work work;
    cudaError_t error = stream_use(handle, &stream);
    if (error || !pointer || !stream->capture) {
        return error || !pointer ? error : free_in(pointer, stream->number);
    }
    error = allocation_describe_free(pointer, &work);
    return error ? error : capture_add(stream, &work);
}

cudaError_t cudaFree(void *pointer)
{
    if (!pointer) {
        return CALL(CALL_DESCRIBE_DEVICE, 0, NULL, 0);
    }
    cudaError_t error = capture_forbid(HAZARD_ALLOCATION);
    error = error ? error : host_wait(CALL_HOST_WAITS_FOR_ALL, 0, 0, false);
    return error ? error : free_in(pointer, 0);
}

cudaError_t cudaFreeHost(void *pointer)
{
    return cudaFree(pointer);
}
