/* A libFuzzer target: any text may be refused, but must not crash or hang the parser or linker. */
#include "vgpu/link/link.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void link_kernels(const PtxModule *module)
{
    uint64_t *addresses = allocate_zeroed((module->variables.count + 1) * sizeof *addresses);
    for (size_t i = 0; i < module->function_count; i++) {
        const PtxFunction *function = module->functions[i];
        if (function->is_kernel && function->defined) {
            Error error = {0};
            program_free(program_link(module, addresses, NULL, function, &error));
        }
    }
    free(addresses);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PtxModule module;
    Error error = {0};
    if (ptx_parse(&module, (const char *)data, size, &error)) {
        link_kernels(&module);
    }
    ptx_free(&module);
    ptx_parse_readable(&module, (const char *)data, size);
    ptx_free(&module);
    return 0;
}
