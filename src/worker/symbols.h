/* Whose fault an undefined symbol is, whether the linker or the loader found it. */
#ifndef KERNVET_WORKER_SYMBOLS_H
#define KERNVET_WORKER_SYMBOLS_H

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* What the stand-in runtime lacks is our shortcoming, not the program's. Returns false. */
static inline bool explain_missing_symbol(const char *symbol, Error *error)
{
    static const char *const libraries[] = {"cublas",   "cudnn",    "cufft", "curand",
                                            "cusolver", "cusparse", "nccl",  "nvrtc"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (text_starts_with(symbol, libraries[i])) {
            return error_set(error, ERROR_LIBRARY,
                             "it calls %s, and that library's work cannot be checked", symbol);
        }
    }
    if (text_starts_with(symbol, "__cudaRegisterLinkedBinary")) {
        return error_set(error, ERROR_UNSUPPORTED,
                         "separate compilation of device code (-rdc) is not supported");
    }
    const char *plain = symbol + strspn(symbol, "_");
    if (text_starts_with(plain, "cuda") ||
        (text_starts_with(plain, "cu") && isupper((unsigned char)plain[2]))) {
        return error_set(error, ERROR_UNSUPPORTED, "the CUDA runtime in use does not implement %s",
                         symbol);
    }
    return error_set(error, ERROR_CANDIDATE, "it uses %s, which is defined nowhere", symbol);
}

#endif
