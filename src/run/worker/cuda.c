/* The back end for CUDA. It is the same whether NVIDIA's runtime answers or the stand-in. */
#include "run/worker/cuda.h"

#include "base/arena.h"
#include "base/symbols.h"
#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* From the runtime's driver_types.h, where they are the same in CUDA 12 and 13. */
enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_INSUFFICIENT_DRIVER = 35,
    CUDA_DEVICE_BUSY = 46,
    MODE_EXCLUSIVE_PROCESS = 3,
    COPY_BY_ADDRESS = 4,
    NON_BLOCKING = 1,
    ATTRIBUTE_MULTIPROCESSORS = 16,
    ATTRIBUTE_COMPUTE_MODE = 20,
    ATTRIBUTE_L2_BYTES = 38,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_PERSISTING_BYTES = 108,
    PROPERTIES_BYTES = 4096, /* more than cudaDeviceProp, which begins with the name and the UUID */
    UUID_OFFSET = 256,
    UUID_BYTES = 16,
};

bool cuda_succeeded(const Cuda *cuda, int status, ErrorKind blame, const char *what, Error *error)
{
    bool is_passing = status == CUDA_OUT_OF_MEMORY || status == CUDA_DEVICE_BUSY;
    return status == 0 ||
           error_set(error, is_passing ? ERROR_RESOURCES : blame, "%s: %s (CUDA error %d)", what,
                     cuda->error_string(status), status);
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
    cuda->reset_persisting_lines = dlsym(library, "cudaCtxResetPersistingL2Cache");
    cuda->create_stream = dlsym(library, "cudaStreamCreateWithFlags");
    cuda->note_call = dlsym(library, "kernvetNoteCall");
    cuda->error_string = dlsym(library, "cudaGetErrorString");
    return cuda->get_properties && cuda->set_device && cuda->get_attribute && cuda->allocate &&
           cuda->release && cuda->copy && cuda->fill && cuda->synchronize && cuda->last_error &&
           cuda->reset_persisting_lines && cuda->error_string;
}

static void spell_uuid(const unsigned char *bytes, char *text, size_t size)
{
    text_copy(text, size, "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        bool begins_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text_append(text, size, "%s%02x", begins_group ? "-" : "", bytes[i]);
    }
}

/* 0 if it is not known, or there is no driver. */
static int ask_version(const char *function)
{
    int (*ask)(int *) = dlsym(RTLD_DEFAULT, function);
    int version = 0;
    return ask && ask(&version) == 0 ? version : 0;
}

/* The runtime has the same words for an old driver as for none. */
static bool explain_old_driver(const Cuda *cuda, const char *runtime, Error *error)
{
    int driver = ask_version("cudaDriverGetVersion");
    if (driver == 0) {
        return error_set(error, ERROR_TOOLCHAIN, "cannot use the GPU: no NVIDIA driver was found");
    }
    return error_set(
        error, ERROR_TOOLCHAIN,
        "the GPU's driver is for CUDA %d.%d, and too old for the runtime of CUDA %d.%d; "
        "update it, or use a toolkit and a PyTorch for CUDA %d instead of %s",
        driver / 1000, driver % 1000 / 10, cuda->version / 1000, cuda->version % 1000 / 10,
        driver / 1000, runtime);
}

static bool select_device(Cuda *cuda, const WorkerSetup *setup, WorkerReply *reply)
{
    int device = setup->device;
    int mode = 0;
    _Alignas(16) char properties[PROPERTIES_BYTES] = "";
    int major = 0;
    int minor = 0;
    int status = cuda->set_device(device);
    cuda->version = ask_version("cudaRuntimeGetVersion");
    if (status == CUDA_INSUFFICIENT_DRIVER) {
        return explain_old_driver(cuda, setup->runtime, &reply->error);
    }
    status = status ? status : cuda->get_attribute(&mode, ATTRIBUTE_COMPUTE_MODE, device);
    reply->is_exclusive = mode == MODE_EXCLUSIVE_PROCESS;
    status = status ? status : cuda->get_properties(properties, device);
    status = status ? status : cuda->get_attribute(&major, ATTRIBUTE_MAJOR, device);
    status = status ? status : cuda->get_attribute(&minor, ATTRIBUTE_MINOR, device);
    status = status ? status : cuda->get_attribute(&cuda->l2_bytes, ATTRIBUTE_L2_BYTES, device);
    status = status
                 ? status
                 : cuda->get_attribute(&cuda->persisting_bytes, ATTRIBUTE_PERSISTING_BYTES, device);
    status = status
                 ? status
                 : cuda->get_attribute(&cuda->multiprocessors, ATTRIBUTE_MULTIPROCESSORS, device);
    spell_uuid((const unsigned char *)properties + UUID_OFFSET, reply->device_uuid,
               sizeof reply->device_uuid);
    text_copy(reply->device_name, sizeof reply->device_name, properties);
    reply->architecture = 10 * major + minor;
    return cuda_succeeded(cuda, status, ERROR_TOOLCHAIN, "cannot use the GPU", &reply->error);
}

/* Loaded globally, so that the candidate's calls of the runtime bind to the same library. */
static void *cuda_open(const WorkerSetup *setup, WorkerReply *reply)
{
    void *library = dlopen(setup->runtime, RTLD_NOW | RTLD_GLOBAL);
    Cuda *cuda = allocate_zeroed(sizeof *cuda);
    if (!library || !find_functions(cuda, library)) {
        error_format(&reply->error, ERROR_TOOLCHAIN, "cannot load the CUDA runtime: %s", dlerror());
    } else if (select_device(cuda, setup, reply)) {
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
    return cuda_succeeded(cuda, cuda->allocate(&memory, size), ERROR_CANDIDATE,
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
    return cuda_succeeded(cuda, cuda->copy(to, from, size, COPY_BY_ADDRESS), ERROR_CANDIDATE,
                          "cannot copy a buffer", error);
}

static bool cuda_wait(void *state, Error *error)
{
    const Cuda *cuda = state;
    int status = cuda->synchronize();
    int unnoticed = cuda->last_error();
    return cuda_succeeded(cuda, status, ERROR_CANDIDATE, "a kernel fails", error) &&
           cuda_succeeded(cuda, unnoticed, ERROR_CANDIDATE, "a launch or another CUDA call fails",
                          error);
}

/* Lines that an access policy window marked as persisting would outlast the filling. */
static bool cuda_empty_cache(void *state, Error *error)
{
    Cuda *cuda = state;
    size_t size = 2 * (size_t)cuda->l2_bytes;
    cuda->cache_filler = cuda->cache_filler ? cuda->cache_filler : cuda_allocate(cuda, size, error);
    if (!cuda->cache_filler) {
        return false;
    }
    int status = cuda->persisting_bytes > 0 ? cuda->reset_persisting_lines() : 0;
    status = status ? status : cuda->fill(cuda->cache_filler, 0, size);
    return cuda_succeeded(cuda, status, ERROR_CANDIDATE, "cannot empty the cache", error);
}

void *cuda_open_library(const Cuda *cuda, const char *file, int flags)
{
    static const char *const folders[] = VENDOR_FOLDERS;
    void *library = dlopen(file, flags | RTLD_NOLOAD);
    Dl_info runtime;
    const char *slash =
        dladdr(cuda->get_properties, &runtime) ? strrchr(runtime.dli_fname, '/') : NULL;
    for (size_t i = 0; !library && slash && i < COUNT_OF(folders); i++) {
        char path[PATH_MAX];
        text_format(path, sizeof path, "%.*s/%s/%s", (int)(slash - runtime.dli_fname),
                    runtime.dli_fname, folders[i], file);
        library = dlopen(path, flags);
    }
    return library;
}

/* The name without a version goes with the headers that the code was compiled by. Wheels lack it.
 */
static bool open_any_version(const Cuda *cuda, const char *name, bool is_near)
{
    enum { HIGHEST_VERSION = 16, FLAGS = RTLD_NOW | RTLD_GLOBAL };
    for (int version = HIGHEST_VERSION + 1; version > 0; version--) {
        char file[64];
        text_format(file, sizeof file, "lib%s.so", name);
        if (version <= HIGHEST_VERSION) {
            text_append(file, sizeof file, ".%d", version);
        }
        if (is_near ? cuda_open_library(cuda, file, FLAGS) : dlopen(file, FLAGS)) {
            return true;
        }
    }
    return false;
}

/* As PyTorch's are, the side stream is not ordered with the default one. */
static bool cuda_enter_stream(void *state, CallerStream which, void **stream, Error *error)
{
    Cuda *cuda = state;
    int status = 0;
    if (which == STREAM_SIDE && !cuda->side_stream) {
        status = cuda->create_stream(&cuda->side_stream, NON_BLOCKING);
    }
    *stream = which == STREAM_SIDE ? cuda->side_stream : NULL;
    status = status ? status : cuda->note_call(*stream, false);
    return cuda_succeeded(cuda, status, ERROR_CANDIDATE, "cannot use the caller's stream", error);
}

/* If this fails, so does the wait that follows. */
static void cuda_leave_stream(void *state, void *stream)
{
    ((const Cuda *)state)->note_call(stream, true);
}

/* cuDNN is seldom in the toolkit. For the virtual GPU nothing is missing: its builds have stubs. */
static bool cuda_supply(void *state, const char *symbol)
{
    const char *name = vendor_library_of(symbol);
    return name && (open_any_version(state, name, true) || open_any_version(state, name, false));
}

const Backend cuda_backend = {
    .open = cuda_open,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .copy = cuda_copy,
    .wait = cuda_wait,
    .empty_cache = cuda_empty_cache,
    .start_timer = cuda_start_timer,
    .stop_timer = cuda_stop_timer,
    .begin_trace = cuda_begin_trace,
    .end_trace = cuda_end_trace,
    .try_trace = cuda_try_trace,
    .measure = cuda_measure,
    .supply = cuda_supply,
    .enter_stream = cuda_enter_stream,
    .leave_stream = cuda_leave_stream,
};
