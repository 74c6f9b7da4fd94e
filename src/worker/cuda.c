/* The back end for CUDA. It is the same whether NVIDIA's runtime answers or the stand-in. */
#include "worker/backend.h"

#include "base/arena.h"
#include "base/text.h"

#include <dlfcn.h>
#include <stdlib.h>

/* From the runtime's driver_types.h, where they are the same in CUDA 12 and 13. */
enum {
    CUDA_OUT_OF_MEMORY = 2,
    COPY_BY_ADDRESS = 4,
    ATTRIBUTE_L2_BYTES = 38,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    PROPERTIES_BYTES = 4096, /* more than cudaDeviceProp, which begins with the name */
};

typedef struct {
    int (*set_device)(int);
    int (*get_properties)(void *, int);
    int (*get_attribute)(int *, int, int);
    int (*allocate)(void **, size_t);
    int (*release)(void *);
    int (*copy)(void *, const void *, size_t, int);
    int (*fill)(void *, int, size_t);
    int (*synchronize)(void);
    int (*last_error)(void);
    const char *(*error_string)(int);
    int l2_bytes;
    void *cache_filler;
} Cuda;

static bool succeeded(const Cuda *cuda, int status, ErrorKind blame, const char *what, Error *error)
{
    return status == 0 ||
           error_set(error, status == CUDA_OUT_OF_MEMORY ? ERROR_RESOURCES : blame,
                     "%s: %s (CUDA error %d)", what, cuda->error_string(status), status);
}

static bool find_functions(Cuda *cuda, void *library)
{
    void *second_version = dlsym(library, "cudaGetDeviceProperties_v2");
    cuda->get_properties =
        second_version ? second_version : dlsym(library, "cudaGetDeviceProperties");
    cuda->set_device = dlsym(library, "cudaSetDevice");
    cuda->get_attribute = dlsym(library, "cudaDeviceGetAttribute");
    cuda->allocate = dlsym(library, "cudaMalloc");
    cuda->release = dlsym(library, "cudaFree");
    cuda->copy = dlsym(library, "cudaMemcpy");
    cuda->fill = dlsym(library, "cudaMemset");
    cuda->synchronize = dlsym(library, "cudaDeviceSynchronize");
    cuda->last_error = dlsym(library, "cudaGetLastError");
    cuda->error_string = dlsym(library, "cudaGetErrorString");
    return cuda->get_properties && cuda->set_device && cuda->get_attribute && cuda->allocate &&
           cuda->release && cuda->copy && cuda->fill && cuda->synchronize && cuda->last_error &&
           cuda->error_string;
}

static bool select_device(Cuda *cuda, int device, WorkerReply *reply)
{
    _Alignas(16) char properties[PROPERTIES_BYTES] = "";
    int major = 0;
    int minor = 0;
    int status = cuda->set_device(device);
    status = status ? status : cuda->get_properties(properties, device);
    status = status ? status : cuda->get_attribute(&major, ATTRIBUTE_MAJOR, device);
    status = status ? status : cuda->get_attribute(&minor, ATTRIBUTE_MINOR, device);
    status = status ? status : cuda->get_attribute(&cuda->l2_bytes, ATTRIBUTE_L2_BYTES, device);
    text_copy(reply->device_name, sizeof reply->device_name, properties);
    reply->architecture = 10 * major + minor;
    return succeeded(cuda, status, ERROR_TOOLCHAIN, "cannot use the GPU", &reply->error);
}

/* Loaded globally, so that the candidate's calls of the runtime bind to the same library. */
static void *cuda_open(const WorkerSetup *setup, WorkerReply *reply)
{
    void *library = dlopen(setup->runtime, RTLD_NOW | RTLD_GLOBAL);
    Cuda *cuda = allocate_zeroed(sizeof *cuda);
    if (!library || !find_functions(cuda, library)) {
        error_format(&reply->error, ERROR_TOOLCHAIN, "cannot load the CUDA runtime: %s", dlerror());
    } else if (select_device(cuda, setup->device, reply)) {
        /* For a candidate that calls the driver itself. The stand-in has those calls already. */
        if (!dlsym(library, "cuInit")) {
            dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
        }
        return cuda;
    }
    free(cuda);
    return NULL;
}

static void *cuda_allocate(void *state, size_t size, Error *error)
{
    const Cuda *cuda = state;
    void *memory = NULL;
    return succeeded(cuda, cuda->allocate(&memory, size), ERROR_CANDIDATE,
                     "cannot allocate a buffer", error)
               ? memory
               : NULL;
}

static void cuda_release(void *state, void *memory, size_t size)
{
    (void)size;
    ((const Cuda *)state)->release(memory);
}

static bool cuda_copy(void *state, void *to, const void *from, size_t size, Error *error)
{
    const Cuda *cuda = state;
    return succeeded(cuda, cuda->copy(to, from, size, COPY_BY_ADDRESS), ERROR_CANDIDATE,
                     "cannot copy a buffer", error);
}

static bool cuda_wait(void *state, Error *error)
{
    const Cuda *cuda = state;
    int status = cuda->synchronize();
    int unnoticed = cuda->last_error();
    return succeeded(cuda, status, ERROR_CANDIDATE, "a kernel fails", error) &&
           succeeded(cuda, unnoticed, ERROR_CANDIDATE, "a launch or another CUDA call fails",
                     error);
}

static bool cuda_empty_cache(void *state, Error *error)
{
    Cuda *cuda = state;
    size_t size = 2 * (size_t)cuda->l2_bytes;
    cuda->cache_filler = cuda->cache_filler ? cuda->cache_filler : cuda_allocate(cuda, size, error);
    return cuda->cache_filler && succeeded(cuda, cuda->fill(cuda->cache_filler, 0, size),
                                           ERROR_CANDIDATE, "cannot empty the cache", error);
}

const Backend cuda_backend = {cuda_open, cuda_allocate, cuda_release,
                              cuda_copy, cuda_wait,     cuda_empty_cache};
