/*
 * Starts a virtual GPU for whichever worker loads this library in place of NVIDIA's runtime. The
 * stand-in runtime answers most calls; those below add what only a real device has.
 *
 * A file with this library's name and ".settings" may hold the architecture to report, the CUDA
 * version of the driver, and whether the device takes only one process: see mocks.py.
 */
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "contract/device.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define VISIBLE __attribute__((visibility("default")))
#define SPELLING(name) #name
#define STAND_IN(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, SPELLING(name)))

/* A small device, so that it is quick to flush and to measure. */
enum { L2_BYTES = 1 << 16, MULTIPROCESSORS = 1 };

static int architecture = 89;
static int driver_version = CUDART_VERSION;
static int is_exclusive;
static bool is_taken; /* by another process */
static bool lines_persist;
static bool cache_is_cold;
static unsigned pending_microseconds;

static const char *file_of(void *function)
{
    Dl_info found;
    return dladdr(function, &found) ? found.dli_fname : "";
}

/* The file stays open, and locked if the device is exclusive. */
static void read_settings(Arena *arena)
{
    FILE *file = fopen(arena_format(arena, "%s.settings", file_of(read_settings)), "re");
    char line[64];
    char *rest = file ? fgets(line, sizeof line, file) : NULL;
    if (rest) {
        architecture = (int)strtol(rest, &rest, 10);
        driver_version = (int)strtol(rest, &rest, 10);
        is_exclusive = (int)strtol(rest, &rest, 10);
        is_taken = is_exclusive && flock(fileno(file), LOCK_EX | LOCK_NB) != 0;
    }
}

__attribute__((constructor)) static void start_device(void)
{
    Arena arena = {0};
    read_settings(&arena);
    const char *components = path_folder(&arena, file_of(STAND_IN(cudaMalloc)));
    Error error;
    int control[2];
    int runtime[2];
    int file = shared_file_create("device", VGPU_SHARED_FILE_BYTES, &error);
    if (file < 0 || !channel_create(control, &error) || !channel_create(runtime, &error)) {
        abort();
    }
    ProcessOptions options = {
        .arguments = (const char *const[]){path_join(&arena, components, "kernvet-vgpu"), NULL},
        .passed = {control[1], runtime[1], file},
        .passed_count = 3,
        .foreground = true};
    Process device;
    if (!process_start(&device, &options, &error)) {
        abort();
    }
    ControlRequest settings = {
        .architecture = 89, .memory_limit = 1 << 30, .library = true, .budget = UINT64_MAX};
    channel_send(control[0], &settings, sizeof settings, NO_DEADLINE);
    setenv(VGPU_DESCRIPTORS_VARIABLE, arena_format(&arena, "%d,%d", runtime[0], file), 1);
    arena_free(&arena);
}

VISIBLE cudaError_t cudaDriverGetVersion(int *version)
{
    *version = driver_version;
    return cudaSuccess;
}

VISIBLE cudaError_t cudaSetDevice(int device)
{
    if (driver_version / 1000 < CUDART_VERSION / 1000) {
        return cudaErrorInsufficientDriver;
    }
    return is_taken ? cudaErrorDevicesUnavailable : STAND_IN(cudaSetDevice)(device);
}

VISIBLE cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    cudaError_t error = STAND_IN(cudaGetDeviceProperties)(properties, device);
    for (size_t i = 0; i < sizeof properties->uuid.bytes; i++) {
        properties->uuid.bytes[i] = (char)(0x11 * i);
    }
    properties->l2CacheSize = L2_BYTES;
    properties->multiProcessorCount = MULTIPROCESSORS;
    return error;
}

VISIBLE cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    cudaError_t error = STAND_IN(cudaDeviceGetAttribute)(value, attribute, device);
    switch (attribute) {
    case cudaDevAttrMaxPersistingL2CacheSize: *value = L2_BYTES / 2; break;
    case cudaDevAttrL2CacheSize: *value = L2_BYTES; break;
    case cudaDevAttrMultiProcessorCount: *value = MULTIPROCESSORS; break;
    case cudaDevAttrComputeCapabilityMajor: *value = architecture / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = architecture % 10; break;
    case cudaDevAttrComputeMode: *value = is_exclusive ? cudaComputeModeExclusiveProcess : 0; break;
    default: break;
    }
    return error;
}

/* As if every copy left its data in the L2, marked as persisting. */
VISIBLE cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    lines_persist = true;
    cache_is_cold = false;
    return STAND_IN(cudaMemcpy)(to, from, size, kind);
}

VISIBLE cudaError_t cudaCtxResetPersistingL2Cache(void)
{
    lines_persist = false;
    return cudaSuccess;
}

VISIBLE cudaError_t cudaMemset(void *memory, int byte, size_t size)
{
    cache_is_cold |= size >= L2_BYTES && !lines_persist;
    return STAND_IN(cudaMemset)(memory, byte, size);
}

VISIBLE cudaError_t cudaDeviceSynchronize(void)
{
    if (pending_microseconds) {
        usleep(pending_microseconds);
    }
    pending_microseconds = 0;
    void *cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
    void (*record)(void) = cupti ? dlsym(cupti, "mock_cupti_record") : NULL;
    if (record) {
        record();
    }
    return STAND_IN(cudaDeviceSynchronize)();
}

VISIBLE int cuCtxRecordEvent(void *context, cudaEvent_t event)
{
    (void)context;
    cudaError_t error = cudaDeviceSynchronize();
    return (int)(error ? error : cudaEventRecord(event, NULL));
}

/* For the tests' candidates. */
VISIBLE bool mock_gpu_cache_is_cold(void)
{
    return cache_is_cold;
}

/* Work on a non-blocking stream, which only a wait for the whole context waits for. */
VISIBLE void mock_gpu_work_aside(unsigned microseconds)
{
    pending_microseconds += microseconds;
}
