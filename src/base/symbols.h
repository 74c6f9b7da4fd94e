/* Whose fault an undefined symbol is, whether the linker or the loader found it. */
#ifndef KERNVET_BASE_SYMBOLS_H
#define KERNVET_BASE_SYMBOLS_H

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* The entry around a recipe's call. It has its own name, so that a source may have any other. */
#define GENERATED_ENTRY "kernvet_entry"

/* A variable beside it, if the call names `stream`. The worker puts the caller's there. */
#define GENERATED_STREAM "kernvet_stream"

/* With -rdc, each source registers its device code through a function whose name begins so. */
#define UNIT_REGISTRATION "__cudaRegisterLinkedBinary"

#define UNLINKED_MARKER "undefined reference to `"

/* Where NVIDIA's libraries are sought, from the runtime's folder: a toolkit's and wheels' places.
 */
#define VENDOR_FOLDERS                                                                             \
    {                                                                                              \
        ".", "../extras/CUPTI/lib64", "../../cuda_cupti/lib"                                       \
    }

/* NVIDIA's library, without its "lib", that a function's or a library's name belongs to; or NULL.
 */
static inline const char *vendor_library_of(const char *name)
{
    static const char *const libraries[] = {"cublas",   "cudnn",    "cufft", "curand",
                                            "cusolver", "cusparse", "nccl",  "nvrtc"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (text_starts_with(name, libraries[i])) {
            return libraries[i];
        }
    }
    return NULL;
}

static inline bool is_vendor_name(const char *name)
{
    return vendor_library_of(name) != NULL;
}

static inline bool explain_library_call(const char *symbol, Error *error)
{
    return error_set(error, ERROR_LIBRARY,
                     "it calls %.200s, and that library's work cannot be checked", symbol);
}

/* As cudaMalloc, __cudaRegisterVar or cuLaunchKernel. */
static inline bool is_runtime_name(const char *name)
{
    name += strspn(name, "_");
    size_t prefix = text_starts_with(name, "cuda") ? strlen("cuda") : strlen("cu");
    return text_starts_with(name, "cu") && isupper((unsigned char)name[prefix]);
}

/* What the stand-in runtime lacks is our shortcoming, not the program's. Returns false. */
static inline bool explain_missing_symbol(const char *symbol, Error *error)
{
    /* NVIDIA's functions have C linkage, so a name with a list of parameters is none of them. */
    bool is_c = !strchr(symbol, '(');
    if (is_c && is_vendor_name(symbol)) {
        return explain_library_call(symbol, error);
    }
    if (text_starts_with(symbol, UNIT_REGISTRATION)) {
        return error_set(error, ERROR_UNSUPPORTED,
                         "separate compilation of device code (-rdc) is not supported here");
    }
    if (is_c && is_runtime_name(symbol)) {
        return error_set(error, ERROR_UNSUPPORTED, "the CUDA runtime in use does not implement %s",
                         symbol);
    }
    return error_set(error, ERROR_CANDIDATE, "it uses %s, which is defined nowhere", symbol);
}

#endif
