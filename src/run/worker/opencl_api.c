#include "run/worker/opencl_api.h"

#include <dlfcn.h>
#include <sys/param.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64, CL_CONTEXT_PLATFORM = 0x1084 };

#define CL_DEVICE_TYPE_ALL 0xFFFFFFFFULL

static const char *describe(int status)
{
    switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY: return "out of memory";
    case CL_INVALID_BUFFER_SIZE: return "larger than the device allows";
    case -5: return "out of resources";
    case -14: return "it ended abnormally";
    case -42: return "not a valid binary";
    case -51: return "an argument has another size than its parameter";
    case -54:
    case -55: return "the device or the kernel does not allow this local size";
    case -63: return "the device does not allow this global size";
    default: return "refused";
    }
}

bool opencl_succeeded(int status, ErrorKind blame, const char *what, Error *error)
{
    bool exhausted = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                     status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
    return status == 0 || error_set(error, exhausted ? ERROR_RESOURCES : blame,
                                    "%s: %s (OpenCL status %d)", what, describe(status), status);
}

uint64_t opencl_device_number(const OpenclApi *api, unsigned property)
{
    uint64_t value = 0; /* a narrower one fills its low bytes */
    api->clGetDeviceInfo(api->device, property, sizeof value, &value, NULL);
    return value;
}

static bool find_functions(OpenclApi *api, Error *error)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    bool found = library != NULL;
#define AS_SEARCH(Result, name, ...) found = found && (api->name = dlsym(library, #name));
    OPENCL_FUNCTIONS(AS_SEARCH)
#undef AS_SEARCH
    return found || error_set(error, ERROR_TOOLCHAIN,
                              "cannot load OpenCL 1.2 (%s); install ocl-icd-libopencl1, and your "
                              "device's driver or pocl-opencl-icd",
                              dlerror());
}

/* Counts the devices of one sort in `seen`, and stops at the one that is wanted. */
static bool search(OpenclApi *api, bool cpus, int wanted, int *seen)
{
    void *platforms[MAX_PLATFORMS];
    unsigned platform_count = 0;
    api->clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (unsigned i = 0; i < MIN(platform_count, MAX_PLATFORMS); i++) {
        void *devices[MAX_DEVICES];
        unsigned count = 0;
        api->platform = platforms[i];
        api->clGetDeviceIDs(api->platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count);
        for (unsigned j = 0; j < MIN(count, MAX_DEVICES); j++) {
            api->device = devices[j];
            bool is_cpu = opencl_device_number(api, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
            if (is_cpu == cpus && (*seen)++ == wanted) {
                return true;
            }
        }
    }
    return false;
}

bool opencl_connect(OpenclApi *api, int device, Error *error)
{
    int seen = 0;
    if (!find_functions(api, error)) {
        return false;
    }
    if (!search(api, false, device, &seen) && !search(api, true, device, &seen)) {
        return seen ? error_set(error, ERROR_TOOLCHAIN,
                                "there is no OpenCL device %d; the last is opencl:%d", device,
                                seen - 1)
                    : error_set(error, ERROR_TOOLCHAIN,
                                "there is no OpenCL device; install your device's driver, or "
                                "pocl-opencl-icd for the CPU");
    }
    int status = 0;
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)api->platform, 0};
    api->context = api->clCreateContext(properties, 1, &api->device, NULL, NULL, &status);
    return opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot use the OpenCL device", error);
}
