/*
 * Finding the driver by name. Programs open "libcuda.so.1" and look calls up in it, or ask
 * cuGetProcAddress for them. So this library brings along two empty ones that bear the driver's
 * names. Each depends on this one, and then on one that has a function for every other call in
 * cuda.h, which makes the run undecided only if it is called: see CMakeLists.txt.
 */
#include "cudart/driver.h"

#include "base/text.h"

#include <dlfcn.h>

static void *lacking; /* the library of the calls that are not implemented */

/* Once loaded, a name means that library, even on a machine that has NVIDIA's. */
__attribute__((constructor)) static void take_drivers_names(void)
{
    context_open_beside("libkernvet-driver-1.so");
    context_open_beside("libkernvet-driver.so");
    lacking = context_open_beside("libkernvet-lacking.so");
}

/* A call's later versions have a suffix. One that differs by version is offered only as today's. */
static void *find_implemented(const char *name, unsigned version, unsigned long long flags)
{
    bool needs_twin =
        (flags & cudaEnablePerThreadDefaultStream) && !text_starts_with(name, "cuTensorMap");
    if (needs_twin || text_equal(name, "cuGetProcAddress")) {
        return NULL;
    }
    if (text_equal(name, "cuCtxCreate")) {
        return CUDA_VERSION >= 13000 && version >= 12050 ? (void *)cuCtxCreate : NULL;
    }
    Dl_info self;
    void *library = dladdr(&lacking, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!library) {
        return NULL;
    }
    char versioned[128];
    text_format(versioned, sizeof versioned, "%s_v2", name);
    void *function = dlsym(library, versioned);
    function = function ? function : dlsym(library, name);
    dlclose(library);
    return function;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status)
{
    *function = find_implemented(name, version, flags);
    if (status) {
        *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    }
    return *function ? cudaSuccess : context_unsupported(name);
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

EXPORTED cudaError_t cudaGetDriverEntryPointByVersion_ptsz(
    const char *name, void **function, unsigned version, unsigned long long flags,
    enum cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion(
        name, function, version, flags ? flags : cudaEnablePerThreadDefaultStream, status);
}

EXPORTED cudaError_t cudaGetDriverEntryPoint_ptsz(const char *name, void **function,
                                                  unsigned long long flags,
                                                  enum cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion_ptsz(name, function, CUDART_VERSION, flags, status);
}

/* Bindings ask for every call that they know, so asking is no use of it. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    *function = find_implemented(name, (unsigned)version, flags);
    if (!*function && lacking) {
        *function = dlsym(lacking, name);
    }
    if (status) {
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    return CUDA_SUCCESS;
}

/* The body of each call that this library lacks. */
EXPORTED CUresult kernvetUnsupported(const char *name)
{
    return AS_DRIVER(context_unsupported(name));
}
