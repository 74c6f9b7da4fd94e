#include "check.cuh"

static void hand_over_by_event(bool waits)
{
    int *x = device_ints(), *y = device_ints();
    cudaStream_t producer = side_stream(), consumer = side_stream();
    cudaEvent_t ready;
    OK(cudaEventCreate(&ready));
    set<<<BLOCKS, THREADS, 0, producer>>>(x, 2);
    OK(cudaEventRecord(ready, producer));
    set<<<BLOCKS, THREADS, 0, consumer>>>(y, 3);
    if (waits) {
        OK(cudaStreamWaitEvent(consumer, ready));
    }
    add<<<BLOCKS, THREADS, 0, consumer>>>(y, x);
    EXPECT(all_equal(y, 5));
}

// Only the legacy default stream orders these, and not the per-thread one.
static void hand_over_by_default_stream()
{
    int *x = device_ints();
    cudaStream_t blocking;
    OK(cudaStreamCreate(&blocking));
    set<<<BLOCKS, THREADS, 0, blocking>>>(x, 2);
    add<<<BLOCKS, THREADS>>>(x, x);
    EXPECT(all_equal(x, 4));
    OK(cudaStreamDestroy(blocking));
    EXPECT(cudaStreamSynchronize(blocking) == cudaErrorInvalidResourceHandle);
    EXPECT(cudaGetLastError() == cudaErrorInvalidResourceHandle);
    OK(cudaGetLastError());
}

static void read_back(bool waits)
{
    int *x = device_ints(), *pinned;
    cudaStream_t stream = side_stream();
    OK(cudaMallocHost(&pinned, sizeof(int)));
    set<<<BLOCKS, THREADS, 0, stream>>>(x, 7);
    OK(cudaMemcpyAsync(pinned, x, sizeof(int), cudaMemcpyDeviceToHost, stream));
    if (waits) {
        OK(cudaStreamSynchronize(stream));
    }
    EXPECT(*pinned == 7);
    OK(cudaFreeHost(pinned));
}

// The host may use one part of a buffer while a copy fills another.
static void read_beside_a_copy()
{
    int *x = device_ints(), *pinned;
    cudaStream_t stream = side_stream();
    OK(cudaMallocHost(&pinned, 2 * BYTES));
    OK(cudaMemsetAsync(x, 0, BYTES, stream));
    OK(cudaMemcpyAsync(pinned + 1, x, BYTES, cudaMemcpyDeviceToHost, stream));
    pinned[0] = pinned[COUNT + 1] = 1;
    OK(cudaLaunchHostFunc(
        stream, [](void *data) { ((int *)data)[COUNT / 2] += 5; }, pinned));
    OK(cudaStreamSynchronize(stream));
    EXPECT(pinned[0] + pinned[COUNT / 2] + pinned[COUNT + 1] == 7);
}

// Two slots on one page take turns. Each is awaited in one of the ways that there are.
static void reuse_slots(char **arguments)
{
    int *x = device_ints(), *slots;
    cudaStream_t stream = side_stream(), other = side_stream();
    cudaEvent_t done[2];
    OK(cudaMallocHost(&slots, 2 * sizeof(int)));
    for (int turn = 0; turn < 6; turn++) {
        int slot = turn % 2;
        if (turn < 2) {
            OK(cudaEventCreate(&done[slot]));
        } else if (asked(arguments, "early-change")) {
            OK(cudaStreamSynchronize(other));
        } else if (turn < 4) {
            OK(cudaEventSynchronize(done[slot]));
        } else {
            while (cudaEventQuery(done[slot]) && !asked(arguments, "ignored-query")) {
            }
        }
        slots[slot] = turn;
        OK(cudaMemcpyAsync(x + turn, slots + slot, sizeof(int), cudaMemcpyHostToDevice, stream));
        OK(cudaEventRecord(done[slot], stream));
    }
    // The device's own changes, in the stream's order, are none of the host's.
    OK(cudaMemcpyAsync(slots, x, sizeof(int), cudaMemcpyDeviceToHost, stream));
    set<<<1, 1, 0, stream>>>(slots + 1, 9);
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
    }
    OK(cudaGetLastError());
    OK(cudaMemcpyAsync(slots + 1, x + 3, sizeof(int), cudaMemcpyDeviceToHost, stream));
    OK(cudaEventSynchronize(done[1]));
    OK(cudaStreamSynchronize(asked(arguments, "wrong-wait") ? other : stream));
    EXPECT(slots[1] == 3);
}

static void share_with_a_kernel(char **arguments)
{
    int *x = device_ints(), *managed;
    OK(cudaMallocManaged(&managed, BYTES));
    set<<<BLOCKS, THREADS>>>(x, 1);
    set<<<BLOCKS, THREADS>>>(managed, 4);
    if (!asked(arguments, "early-managed")) {
        OK(cudaDeviceSynchronize());
    }
    EXPECT(managed[5] == 4);
    add<<<BLOCKS, THREADS>>>(x, managed);
    if (asked(arguments, "early-argument")) {
        managed[5] = 0;
    }
    EXPECT(managed[6] == 4 && all_equal(x, 5));
}

static void free_in_stream_order(bool same_stream)
{
    int *x;
    cudaStream_t stream = side_stream();
    OK(cudaMallocAsync(&x, BYTES, stream));
    set<<<BLOCKS, THREADS, 0, stream>>>(x, 1);
    OK(cudaFreeAsync(x, same_stream ? stream : side_stream()));
    OK(cudaDeviceSynchronize());
}

static void cache_policy()
{
    cudaDeviceProp device;
    size_t set_aside = 0;
    OK(cudaGetDeviceProperties(&device, 0));
    EXPECT(0 < device.persistingL2CacheMaxSize &&
           device.persistingL2CacheMaxSize < device.l2CacheSize);
    OK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, device.l2CacheSize));
    OK(cudaDeviceGetLimit(&set_aside, cudaLimitPersistingL2CacheSize));
    EXPECT(set_aside == (size_t)device.persistingL2CacheMaxSize);

    cudaStream_t stream = side_stream();
    const cudaStreamAttrID name = cudaStreamAttributeAccessPolicyWindow;
    cudaStreamAttrValue good, bad, found;
    good.accessPolicyWindow = {device_ints(), BYTES, 0.5f, cudaAccessPropertyPersisting,
                               cudaAccessPropertyStreaming};
    OK(cudaStreamSetAttribute(stream, name, &good));
    bad = good;
    bad.accessPolicyWindow.num_bytes = device.accessPolicyMaxWindowSize + 1;
    EXPECT(cudaStreamSetAttribute(stream, name, &bad) == cudaErrorInvalidValue);
    bad = good;
    bad.accessPolicyWindow.missProp = cudaAccessPropertyPersisting;
    EXPECT(cudaStreamSetAttribute(stream, name, &bad) == cudaErrorInvalidValue);
    EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
    OK(cudaStreamGetAttribute(stream, name, &found));
    EXPECT(found.accessPolicyWindow.num_bytes == BYTES &&
           found.accessPolicyWindow.missProp == cudaAccessPropertyStreaming);
}

int main(int, char **arguments)
{
    cache_policy();
    hand_over_by_event(!asked(arguments, "missing-wait"));
    hand_over_by_default_stream();
    read_back(!asked(arguments, "early-read"));
    read_beside_a_copy();
    reuse_slots(arguments);
    share_with_a_kernel(arguments);
    free_in_stream_order(!asked(arguments, "early-free"));
    if (asked(arguments, "host-crash")) {
        return *(volatile int *)device_ints();
    }
}
