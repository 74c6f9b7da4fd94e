#include "run/worker/probe.h"

#include <dlfcn.h>

enum { ANSWER = 42 };

static const char kernel[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                             ".visible .entry probe(.param .u64 out, .param .u32 answer) {\n"
                             "  .reg .b64 %address;\n"
                             "  .reg .b32 %value;\n"
                             "  ld.param.u64 %address, [out];\n"
                             "  ld.param.u32 %value, [answer];\n"
                             "  st.global.u32 [%address], %value;\n"
                             "  ret;\n"
                             "}\n";

/* Through the driver's calls, since they take PTX and so need no compiler. */
static bool launch(void *out, Error *error)
{
    int (*load)(void **, const void *) = dlsym(RTLD_DEFAULT, "cuModuleLoadData");
    int (*find)(void **, void *, const char *) = dlsym(RTLD_DEFAULT, "cuModuleGetFunction");
    int (*run)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
               void **, void **) = dlsym(RTLD_DEFAULT, "cuLaunchKernel");
    if (!load || !find || !run) {
        return error_set(error, ERROR_TOOLCHAIN, "the CUDA driver is not loaded");
    }
    void *module = NULL;
    void *function = NULL;
    uint32_t answer = ANSWER;
    int status = load(&module, kernel);
    status = status ? status : find(&function, module, "probe");
    status =
        status ? status : run(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, &answer}, NULL);
    return status == 0 || error_set(error, ERROR_TOOLCHAIN, "CUDA error %d", status);
}

bool probe_cuda(void *device, Error *error)
{
    uint32_t value = 0;
    void *out = cuda_backend.allocate(device, sizeof value, error);
    if (out && cuda_backend.copy(device, out, &value, sizeof value, error) && launch(out, error) &&
        cuda_backend.wait(device, error) &&
        cuda_backend.copy(device, &value, out, sizeof value, error) && value == ANSWER) {
        return true;
    }
    return error_set(error, ERROR_TOOLCHAIN, "a probe kernel fails: %s",
                     error->kind == ERROR_NONE ? "it wrote nothing" : error->message);
}
