#include "check.cuh"

#include <cuda.h>

using Handle = CUmemGenericAllocationHandle;

constexpr size_t RESERVED = 64ULL << 30;

static CUmemAllocationProp properties;
static size_t piece;

static CUdeviceptr reserve()
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, RESERVED, piece, 0, 0));
    return address;
}

static Handle create()
{
    Handle handle;
    OK(cuMemCreate(&handle, piece, &properties, 0));
    return handle;
}

static CUresult allow(CUdeviceptr address, size_t size,
                      CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
{
    CUmemAccessDesc access = {properties.location, flags};
    return cuMemSetAccess(address, size, &access, 1);
}

static Handle back(CUdeviceptr address, Handle handle = create())
{
    OK(cuMemMap(address, piece, 0, handle, 0));
    OK(allow(address, piece));
    return handle;
}

static size_t free_bytes()
{
    size_t available, total;
    OK(cuMemGetInfo(&available, &total));
    return available;
}

static void growing_buffer()
{
    size_t before = free_bytes();
    CUdeviceptr old = reserve(), moved = reserve();
    Handle first = back(old);
    set<<<BLOCKS, THREADS>>>((int *)old, 3);
    Handle second = back(old + piece);
    EXPECT(free_bytes() == before - 2 * piece);
    size_t seam = piece - BYTES / 2;
    set<<<BLOCKS, THREADS>>>((int *)(old + seam), 4);
    add<<<BLOCKS, THREADS>>>((int *)(old + seam), (int *)old);
    EXPECT(all_equal((int *)(old + seam), 7));

    OK(cuMemUnmap(old, 2 * piece));
    OK(cuMemAddressFree(old, RESERVED));
    OK(cuMemRelease(back(moved + piece, second)));
    OK(cuMemRelease(back(moved, first)));
    EXPECT(all_equal((int *)moved, 3) && all_equal((int *)(moved + seam), 7));

    unsigned long long flags;
    OK(allow(moved, piece, CU_MEM_ACCESS_FLAGS_PROT_NONE));
    OK(cuMemGetAccess(&flags, &properties.location, moved));
    EXPECT(flags == CU_MEM_ACCESS_FLAGS_PROT_NONE);
    OK(allow(moved, 2 * piece));
    OK(cuMemUnmap(moved + piece, piece));
    EXPECT(all_equal((int *)moved, 3) && free_bytes() == before - piece);
    OK(cuMemUnmap(moved, piece));
    OK(cuMemAddressFree(moved, RESERVED));
    EXPECT(free_bytes() == before);
}

#define REFUSED(call) EXPECT((call) == CUDA_ERROR_INVALID_VALUE)

static void refusals()
{
    CUdeviceptr address = reserve(), other;
    Handle handle = back(address), found;
    REFUSED(cuMemCreate(&found, piece / 2, &properties, 0));
    REFUSED(cuMemAddressReserve(&other, piece, 3, 0, 0));
    REFUSED(cuMemMap(address, piece, 0, handle, 0));
    REFUSED(cuMemMap(address + RESERVED, piece, 0, handle, 0));
    REFUSED(cuMemMap(address + piece, 2 * piece, 0, handle, 0));
    REFUSED(allow(address, 2 * piece));
    REFUSED(cuMemUnmap(address, piece / 2));
    REFUSED(cuMemAddressFree(address, piece));
    OK(cuMemRelease(handle));
    REFUSED(cuMemRelease(handle));
    OK(cuMemRetainAllocationHandle(&found, (char *)address + 5));
    CUmemAllocationProp kept;
    OK(cuMemGetAllocationPropertiesFromHandle(&kept, found));
    EXPECT(found == handle && kept.allocFlags.compressionType == CU_MEM_ALLOCATION_COMP_GENERIC);
    OK(cudaGetLastError());
}

static void make_mistake(char **arguments)
{
    CUdeviceptr address = reserve(), next = address + piece;
    Handle handle = back(address);
    set<<<BLOCKS, THREADS, 0, side_stream()>>>((int *)address, 1);
    if (asked(arguments, "no-access")) {
        OK(cuMemMap(next, piece, 0, create(), 0));
        set<<<BLOCKS, THREADS>>>((int *)next, 2);
    } else if (asked(arguments, "unmapped")) {
        OK(cudaDeviceSynchronize());
        OK(cuMemUnmap(address, piece));
        set<<<BLOCKS, THREADS>>>((int *)address, 2);
    } else if (asked(arguments, "missing-wait")) {
        back(next);
        set<<<BLOCKS, THREADS>>>((int *)address, 2);
    } else if (asked(arguments, "unset")) {
        back(next);
        OK(cudaDeviceSynchronize());
        add<<<BLOCKS, THREADS>>>((int *)address, (int *)next);
        all_equal((int *)address, 1);
    } else if (asked(arguments, "gap")) {
        back(next + piece);
    } else if (asked(arguments, "alias")) {
        back(next, handle);
    } else if (asked(arguments, "read-only")) {
        allow(address, piece, CU_MEM_ACCESS_FLAGS_PROT_READ);
    } else if (asked(arguments, "early-unmap")) {
        cuMemUnmap(address, piece);
    } else if (asked(arguments, "too-much")) {
        for (int i = 0; i < 8; i++) {
            back(next + i * piece);
        }
    }
}

int main(int, char **arguments)
{
    int supported = 0;
    OK(cuInit(0));
    OK(cudaFree(nullptr));
    OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                            0));
    EXPECT(supported);
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_GENERIC;
    OK(cuMemGetAllocationGranularity(&piece, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    if (arguments[1]) {
        make_mistake(arguments);
    } else {
        growing_buffer();
        refusals();
    }
}
