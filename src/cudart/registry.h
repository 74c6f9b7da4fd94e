/* The kernels and variables that nvcc's start-up code registers, found by their host addresses. */
#ifndef KERNVET_CUDART_REGISTRY_H
#define KERNVET_CUDART_REGISTRY_H

#include "cudart/context.h"

typedef struct {
    uint64_t number;
    KernelDescription *description;
} Kernel;

/* Each loads its module on first use. A kernel lives as long as the process. */
cudaError_t registry_kernel(const void *host_function, const Kernel **kernel);
cudaError_t registry_variable(const void *host_variable, uint64_t *address, uint64_t *size);

#endif
