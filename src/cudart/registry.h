/* The kernels and variables that nvcc's start-up code registers, found by their host addresses. */
#ifndef KERNVET_CUDART_REGISTRY_H
#define KERNVET_CUDART_REGISTRY_H

#include "cudart/context.h"

typedef struct {
    uint64_t number;
    KernelDescription *description;
    uint32_t cluster[3]; /* as required by cudaFuncSetAttribute, or zeros */
} Kernel;

/* Each loads its module on first use. A kernel lives as long as the process. */
cudaError_t registry_kernel(const void *host_function, Kernel **kernel);
cudaError_t registry_variable(const void *host_variable, uint64_t *address, uint64_t *size);

/* The driver's way in. An image is PTX text or a fat binary, and is not needed afterwards. */
typedef struct CUmod_st Module;
cudaError_t registry_load(const void *image, Module **module);

/* Yields a handle that stands in for the host address of the kernel or variable of that name. */
const void *registry_handle(Module *module, const char *name);

/* Makes modules load afresh, with their variables' initial values. */
void registry_reset(void);

#endif
